package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// formatVersion is the newest format that this release reads, and the one it writes.
const formatVersion = 1

// Limits. Whatever may be written stays well within what may be read.
const (
	maxFileSize   = 1 << 30
	maxStateSize  = 256 << 20
	maxRecordSize = 32 << 20
	maxSourceSize = 256 << 20
	maxRecords    = 100_000
	maxDepth      = 1000
)

// A frame is one line of the state file. The first holds a snapshot, and each
// later one a batch of changes.
type frame struct {
	Version int `json:"version,omitempty"`
	// MovedTo is all that `state move` leaves of a local state.
	MovedTo string `json:"movedTo,omitempty"`
	Sum     string `json:"sha256,omitempty"`
	// Keys is a wrapped keyring, and KeysFor says for whom it was wrapped.
	Keys    []byte `json:"keys,omitempty"`
	KeysFor string `json:"keysFor,omitempty"`
	// The payload is Data, or Sealed if it is encrypted.
	Data   json.RawMessage `json:"data,omitempty"`
	Sealed []byte          `json:"sealed,omitempty"`
}

func (f *frame) checksum() string { return digest(f.Keys, []byte(f.KeysFor), f.Data, f.Sealed) }

type snapshot struct {
	Name    string `json:"name"`
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	// Origin identifies the local state that `state move` brought here.
	Origin string `json:"origin,omitempty"`
	// Resealing is set until sources and versions have the snapshot's encryption.
	Resealing bool `json:"resealing,omitempty"`
	// Unused counts the versions kept since each source was last referred to.
	Unused map[string]int `json:"unused,omitempty"`
	// Records stay encoded, so that compacting them is a copy.
	Records    map[string]json.RawMessage `json:"records"`
	Tombstones map[string]Tombstone       `json:"tombstones,omitempty"`
}

// A change stores a record, or without one removes it.
type change struct {
	Serial uint64          `json:"serial"`
	ID     string          `json:"id"`
	Record json.RawMessage `json:"record,omitempty"`
	// Forgotten, on a removal, is the name for the tombstone that it leaves.
	Forgotten *string `json:"forgotten,omitempty"`
}

func (s *snapshot) apply(c change) {
	s.Serial = c.Serial
	delete(s.Tombstones, c.ID)
	if c.Forgotten != nil {
		if s.Tombstones == nil {
			s.Tombstones = map[string]Tombstone{}
		}
		s.Tombstones[c.ID] = Tombstone{Name: *c.Forgotten, Serial: c.Serial}
	}
	if c.Record == nil {
		delete(s.Records, c.ID)
	} else {
		s.Records[c.ID] = c.Record
	}
}

// A document is a decoded state file, with its journal applied.
type document struct {
	snapshot
	state *State
	ring  *keyring
	// compact is set if the file is one whole line, to which more may be added.
	compact bool
	size    int
	digest  string
}

func emptyDocument() *document {
	return &document{
		snapshot: snapshot{Records: map[string]json.RawMessage{}},
		state:    &State{Records: map[string]*Record{}},
	}
}

// A damageError means that a file is not as it was written.
type damageError struct{ reason string }

func (e *damageError) Error() string { return e.reason }

func damage(format string, args ...any) error {
	return &damageError{fmt.Sprintf(format, args...)}
}

// A movedError means that the local state was taken elsewhere.
type movedError struct{ to string }

func (e *movedError) Error() string {
	return fmt.Sprintf("it was moved to %s; set state.url to use it there, or delete this file to start afresh", e.to)
}

// marshal returns one line of JSON, with raw messages left as they are.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// encodeFrame completes f with a JSON payload, which is encrypted if there is a ring.
func encodeFrame(f frame, payload any, ring *keyring) ([]byte, error) {
	plain, err := marshal(payload)
	if err != nil {
		return nil, err
	}
	if ring == nil {
		f.Data = bytes.TrimSpace(plain)
	} else if f.Sealed, err = ring.encrypt(plain); err != nil {
		return nil, err
	}
	f.Sum = f.checksum()
	return marshal(f)
}

func firstFrame(ring *keyring) frame {
	if ring == nil {
		return frame{Version: formatVersion}
	}
	return frame{Version: formatVersion, Keys: ring.wrapped, KeysFor: ring.audience}
}

func (s *snapshot) encode(ring *keyring) ([]byte, error) {
	return encodeFrame(firstFrame(ring), s, ring)
}

// checkVersion refuses a newer format. All that it assumes of one is that it
// begins with a JSON object that has a version.
func checkVersion(content []byte) error {
	if bytes.HasPrefix(content, fmt.Appendf(nil, `{"version":%d,`, formatVersion)) {
		return nil
	}
	var start struct{ Version int }
	if json.NewDecoder(bytes.NewReader(content)).Decode(&start) != nil || start.Version < 1 {
		return damage("it does not begin with a format version")
	}
	if start.Version > formatVersion {
		return fmt.Errorf("it has format version %d, which is newer than the %d that this release reads; upgrade orchestrate", start.Version, formatVersion)
	}
	return nil
}

// decode reads a state file. Its errors quote nothing from the file's records.
func decode(content []byte, c *cipher) (*document, error) {
	if err := checkVersion(content); err != nil {
		return nil, err
	}
	first, journal, whole := bytes.Cut(content, []byte("\n"))
	doc := &document{compact: whole && len(journal) == 0, size: len(content), digest: digest(content)}
	if err := doc.readSnapshot(first, c); err != nil {
		return nil, err
	}
	for number := 2; len(journal) > 0; number++ {
		var line []byte
		line, journal, whole = bytes.Cut(journal, []byte("\n"))
		f, ok := parseFrame(line)
		// A write that a crash cut short was never acknowledged. After a power
		// cut, its missing blocks read as zeros.
		if !ok && len(journal) == 0 && (!whole || bytes.IndexByte(line, 0) >= 0) {
			break
		}
		if !ok || !doc.replay(f) {
			return nil, damage("line %d is not as it was written (the lines before it are intact)", number)
		}
	}
	return doc, doc.decodeRecords()
}

func parseFrame(line []byte) (f frame, ok bool) {
	ok = json.Unmarshal(line, &f) == nil && f.Sum == f.checksum()
	return f, ok
}

func (d *document) readSnapshot(line []byte, c *cipher) (err error) {
	f, ok := parseFrame(line)
	if f.MovedTo != "" {
		return &movedError{f.MovedTo}
	}
	if !ok {
		return damage("the snapshot on line 1 is cut short or fails its checksum")
	}
	if f.Keys != nil {
		if d.ring, err = c.unwrap(f.Keys, f.KeysFor); err != nil {
			return err
		}
	}
	if f.open(d.ring, &d.snapshot) != nil || d.Records == nil || d.Lineage == "" {
		return damage("line 1 is not a snapshot")
	}
	return nil
}

func (f *frame) open(ring *keyring, into any) error {
	if ring == nil {
		return json.Unmarshal(f.Data, into)
	}
	plain, err := ring.decrypt(f.Sealed)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}

// replay applies a batch, and reports whether it follows on from the last.
func (d *document) replay(f frame) bool {
	var batch []change
	if f.open(d.ring, &batch) != nil {
		return false
	}
	for _, c := range batch {
		if c.Serial != d.Serial+1 {
			return false
		}
		d.apply(c)
	}
	return true
}

func (d *document) decodeRecords() error {
	if len(d.Records) > maxRecords {
		return fmt.Errorf("it has %d records, and the limit is %d", len(d.Records), maxRecords)
	}
	d.state = &State{
		Lineage: d.Lineage, Serial: d.Serial,
		Records: make(map[string]*Record, len(d.Records)), Tombstones: maps.Clone(d.Tombstones),
	}
	for id, encoded := range d.Records {
		record := new(Record)
		if json.Unmarshal(encoded, record) != nil || record.ID != id || id == "" {
			return damage("one of its records is malformed")
		}
		d.state.Records[id] = record
	}
	return nil
}

// encodeRecord refuses a record that could not be read back.
func encodeRecord(record *Record) (json.RawMessage, error) {
	if record.ID == "" {
		return nil, errors.New("the record has no ID")
	}
	encoded, err := marshal(record)
	switch {
	case err != nil:
		return nil, err
	case len(encoded) > maxRecordSize:
		return nil, fmt.Errorf("its inputs and outputs take %d MiB, and the limit is %d MiB; split the node", len(encoded)>>20, maxRecordSize>>20)
	case depth(encoded) > maxDepth:
		return nil, fmt.Errorf("its values are nested more than %d deep", maxDepth)
	}
	return bytes.TrimSpace(encoded), nil
}

// depth measures the nesting of valid JSON.
func depth(text []byte) (deepest int) {
	level, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}' || c == ']':
			level--
		}
	}
	return deepest
}
