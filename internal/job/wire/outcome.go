package wire

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/orchestrate/orchestrate/internal/data"
)

// Version is that of an Outcome, and of these messages. A later release that changes either
// must still be able to read an Outcome of this one.
const Version = 1

// An Outcome is what a worker leaves for the next run, in case its command is lost. It is a line
// of the pod's log, sealed for a key that only the state has.
type Outcome struct {
	Version int             `json:"version"`
	Memo    json.RawMessage `json:"memo,omitempty"`
	// Secrets are what the driver has concealed, and Log is what it has logged with no command attached.
	Secrets []string `json:"secrets,omitempty"`
	Log     []byte   `json:"log,omitempty"`
	// Result is nil until the write has ended.
	Result *Result `json:"result,omitempty"`
}

const outcomePrefix = "sealed outcome: "

// Seal returns the line.
func (o Outcome) Seal(recipient string) (string, error) {
	key, err := age.ParseX25519Recipient(recipient)
	if err != nil {
		return "", err
	}
	var sealed bytes.Buffer
	encrypted, err := age.Encrypt(&sealed, key)
	if err != nil {
		return "", err
	}
	o.Version = Version
	zipped := gzip.NewWriter(encrypted)
	err = errors.Join(json.NewEncoder(zipped).Encode(o), zipped.Close(), encrypted.Close())
	return outcomePrefix + base64.StdEncoding.EncodeToString(sealed.Bytes()), err
}

// FindOutcome returns the last whole one in a log, or nil.
func FindOutcome(log, identity string) (*Outcome, error) {
	key, err := age.ParseX25519Identity(identity)
	if err != nil {
		return nil, errors.New("its recorded key is malformed")
	}
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		encoded, isOutcome := strings.CutPrefix(line, outcomePrefix)
		if !isOutcome {
			continue
		}
		text, err := unseal(encoded, key)
		var outcome Outcome
		if err != nil || data.Unmarshal(text, &outcome) != nil {
			continue // The pod ended while it wrote this one.
		}
		if outcome.Version > Version {
			return nil, fmt.Errorf("its outcome has format version %d, and this release reads up to %d; upgrade orchestrate", outcome.Version, Version)
		}
		return &outcome, nil
	}
	return nil, nil
}

func unseal(encoded string, key age.Identity) ([]byte, error) {
	decrypted, err := age.Decrypt(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)), key)
	if err != nil {
		return nil, err
	}
	zipped, err := gzip.NewReader(decrypted)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(zipped)
}
