package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"filippo.io/age"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/planfile"
	"github.com/orchestrate/orchestrate/internal/secret"
)

// A keyring holds the random age keys that encrypt the data, newest first. The
// user's passphrase or recipients encrypt only the keyring, so that scrypt runs
// once however much is written. A change of recipients adds a key.
type keyring struct {
	text       string
	identities []age.Identity
	recipient  age.Recipient
	// wrapped is text, encrypted for audience.
	wrapped  []byte
	audience string
}

func parseKeyring(text string, wrapped []byte, audience string) (*keyring, error) {
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err == nil {
		if newest, ok := identities[0].(*age.X25519Identity); ok {
			return &keyring{text, identities, newest.Recipient(), wrapped, audience}, nil
		}
	}
	return nil, damage("its keyring is malformed")
}

func (k *keyring) encrypt(plain []byte) ([]byte, error)  { return encrypt(plain, k.recipient) }
func (k *keyring) decrypt(sealed []byte) ([]byte, error) { return decrypt(sealed, k.identities...) }

func encrypt(plain []byte, recipients ...age.Recipient) ([]byte, error) {
	r, err := age.EncryptReader(bytes.NewReader(plain), recipients...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func decrypt(sealed []byte, identities ...age.Identity) ([]byte, error) {
	r, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// A cipher holds the user's keys, and the keyrings that they have opened.
type cipher struct {
	recipients []age.Recipient
	identities []age.Identity
	// audience identifies the recipients. It is empty if encryption is off.
	audience string

	mu     sync.Mutex
	opened map[string]*keyring
	// latest is the ring of the state that was last read or written.
	latest *keyring
}

const passphraseAudience = "passphrase"

// newCipher reads with every key that it is given, and writes to the recipients
// if there are any. That is the way from one kind of key to another.
func newCipher(dir string, config graph.Encryption) (*cipher, error) {
	c := &cipher{opened: map[string]*keyring{}}
	if config.Passphrase != nil {
		if err := c.usePassphrase(dir, *config.Passphrase); err != nil {
			return nil, &graph.Error{Pos: config.Passphrase.Pos, Message: "state.encryption.passphrase: " + err.Error()}
		}
	}
	if config.Identity != nil {
		if err := c.useIdentity(dir, *config.Identity); err != nil {
			return nil, &graph.Error{Pos: config.Identity.Pos, Message: "state.encryption.identity: " + err.Error()}
		}
	}
	if len(config.Recipients) > 0 {
		if config.Identity == nil {
			return nil, errors.New("state.encryption has recipients and no identity, so the state could not be read back; add identity: {env: VAR} or {file: PATH}")
		}
		return c, c.useRecipients(config.Recipients)
	}
	return c, nil
}

func (c *cipher) usePassphrase(dir string, source graph.Secret) error {
	passphrase, err := secret.ReadLocal(dir, source)
	if err != nil {
		return err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return err
	}
	// The work factor comes from the file. This one allows 1 GiB of memory.
	identity.SetMaxWorkFactor(20)
	c.recipients, c.identities, c.audience = []age.Recipient{recipient}, []age.Identity{identity}, passphraseAudience
	return nil
}

func (c *cipher) useIdentity(dir string, source graph.Secret) error {
	text, err := secret.ReadLocal(dir, source)
	if err != nil {
		return err
	}
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		// The library's message may quote the key.
		return errors.New("it is not an age private key, such as age-keygen writes")
	}
	c.identities = append(c.identities, identities...)
	return nil
}

func (c *cipher) useRecipients(keys []string) error {
	c.recipients = nil
	for i, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(key))
		if err != nil {
			return fmt.Errorf("state.encryption.recipients[%d] is not an age public key (age1…)", i)
		}
		c.recipients = append(c.recipients, parsed...)
	}
	c.audience = digest([]byte(strings.Join(data.Union(keys), "\n")))
	return nil
}

// unwrap opens a keyring with the user's keys.
func (c *cipher) unwrap(wrapped []byte, audience string) (*keyring, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ring := c.opened[string(wrapped)]; ring != nil {
		return ring, nil
	}
	key := "identity"
	if audience == passphraseAudience {
		key = "passphrase"
	}
	if len(c.identities) == 0 {
		return nil, fmt.Errorf("it is encrypted; set state.encryption.%s", key)
	}
	text, err := decrypt(wrapped, c.identities...)
	if err != nil {
		return nil, fmt.Errorf("it is encrypted with another key; set state.encryption.%s to the one that it was written for", key)
	}
	ring, err := parseKeyring(string(text), wrapped, audience)
	if err == nil {
		c.opened[string(wrapped)] = ring
	}
	return ring, err
}

// adopt notes the ring of a state that was read.
func (c *cipher) adopt(ring *keyring) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ring != nil {
		c.latest = ring
	}
}

func (c *cipher) latestRing() *keyring {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// ringFor returns the ring to write with, which holds every key of old, or nil
// if encryption is off.
func (c *cipher) ringFor(old *keyring) (*keyring, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.audience == "" {
		return nil, nil
	}
	if old == nil {
		old = c.latest
	}
	if old != nil && old.audience == c.audience {
		return old, nil
	}
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	text := key.String() + "\n"
	if old != nil {
		text += old.text
	}
	wrapped, err := encrypt([]byte(text), c.recipients...)
	if err != nil {
		return nil, fmt.Errorf("state.encryption: %w", err)
	}
	if c.audience != passphraseAudience {
		if _, err := decrypt(wrapped, c.identities...); err != nil {
			return nil, errors.New("state.encryption.identity matches none of the recipients, so the state could not be read back; add its public key to them")
		}
	}
	c.latest, err = parseKeyring(text, wrapped, c.audience)
	if err == nil {
		c.opened[string(wrapped)] = c.latest
	}
	return c.latest, err
}

// Seal encrypts a saved plan if state.encryption is set, and otherwise returns it as it is.
func (s *Store) Seal(plain []byte) ([]byte, error) {
	ring, err := s.cipher.ringFor(nil)
	if err != nil || ring == nil {
		return plain, err
	}
	line, err := encodeFrame(firstFrame(ring), plain, ring)
	return append([]byte(planfile.SealedMark), line...), err
}

// Unseal undoes Seal. What is not encrypted is returned as it is.
func (s *Store) Unseal(content []byte) ([]byte, error) {
	line, sealed := bytes.CutPrefix(content, []byte(planfile.SealedMark))
	if !sealed {
		return content, nil
	}
	if err := checkVersion(line); err != nil {
		return nil, err
	}
	f, ok := parseFrame(line)
	if !ok {
		return nil, damage("it is cut short or fails its checksum")
	}
	ring, err := s.cipher.unwrap(f.Keys, f.KeysFor)
	if err != nil {
		return nil, err
	}
	if s.cipher.latestRing() == nil {
		s.cipher.adopt(ring)
	}
	var plain []byte
	if f.open(ring, &plain) != nil {
		return nil, damage("it cannot be decrypted")
	}
	return plain, nil
}

// Encrypts reports whether state.encryption is on.
func (s *Store) Encrypts() bool { return s.cipher.audience != "" }
