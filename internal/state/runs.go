package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
)

// The history's files lie in runsDir, each named for the revision that stored it. An
// entry, 00000007.json, is one frame. An archive, 00000007.sources, is a frame without
// a payload and then the content, which would grow by a third in JSON. Each file has its
// own copy of the keyring, since a first run stores one before there is a state.

// Entry is the RunFile.Part of a run's entry. Any other names an archive.
const Entry = "json"

// A RunFile names a file of the history.
type RunFile struct {
	Revision int
	Part     string
}

func (f RunFile) name() string { return fmt.Sprintf("%s/%08d.%s", runsDir, f.Revision, f.Part) }

var runFileName = regexp.MustCompile(`^(\d{8})\.([a-z]+)$`)

// RunFiles lists the history's files, oldest first.
func (s *Store) RunFiles(ctx context.Context) ([]RunFile, error) {
	names, err := s.listMatching(ctx, runsDir, runFileName)
	files := make([]RunFile, len(names))
	for i, name := range names {
		parts := runFileName.FindStringSubmatch(name)
		files[i].Part = parts[2]
		files[i].Revision, _ = strconv.Atoi(parts[1]) // It is eight digits.
	}
	return files, err
}

// An UnreadableError is for a file of the history that is damaged, has a newer format or
// needs another key.
type UnreadableError struct {
	Where string
	Cause error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("%s cannot be read, and is left as it is: %v", e.Where, e.Cause)
}

// ReadRunFile returns what Session.PutRunFile stored. A missing file gives fs.ErrNotExist.
func (s *Store) ReadRunFile(ctx context.Context, file RunFile) ([]byte, error) {
	content, err := s.backend.get(ctx, file.name())
	if err != nil {
		return nil, err
	}
	plain, err := s.openRunFile(file, content)
	if err != nil {
		return nil, s.Unreadable(file, err)
	}
	return plain, nil
}

// Unreadable returns the UnreadableError for a file.
func (s *Store) Unreadable(file RunFile, cause error) error {
	return &UnreadableError{Where: s.backend.locate(file.name()), Cause: cause}
}

func (s *Store) openRunFile(file RunFile, content []byte) ([]byte, error) {
	if err := checkVersion(content); err != nil {
		return nil, fmt.Errorf("%w%s", err, ifDamage(err, ", so it is damaged"))
	}
	f, ok := parseFrame(content)
	if file.Part != Entry {
		f, ok = parseArchive(content)
	}
	switch {
	case !ok:
		return nil, damage("it is damaged: cut short, or failing its checksum")
	case f.Keys == nil:
		return f.Data, nil
	}
	// The state's ring has every earlier key, which the user may no longer have.
	if ring := s.cipher.latestRing(); ring != nil {
		if plain, err := ring.decrypt(f.Sealed); err == nil {
			return plain, nil
		}
	}
	ring, err := s.cipher.unwrap(f.Keys, f.KeysFor)
	if err != nil {
		return nil, err
	}
	return ring.decrypt(f.Sealed)
}

func ifDamage(err error, text string) string {
	if _, damaged := errors.AsType[*damageError](err); damaged {
		return text
	}
	return ""
}

func parseArchive(content []byte) (frame, bool) {
	line, body, _ := bytes.Cut(content, []byte("\n"))
	f, _ := parseFrame(line)
	if f.Data = body; f.Keys != nil {
		f.Data, f.Sealed = nil, body
	}
	return f, f.Sum == f.checksum()
}

func sealRunFile(file RunFile, plain []byte, ring *keyring) (content []byte, err error) {
	f := firstFrame(ring)
	if f.Data = plain; ring != nil {
		if f.Sealed, err = ring.encrypt(plain); err != nil {
			return nil, err
		}
		f.Data = nil
	}
	if f.Sum = f.checksum(); file.Part == Entry {
		return marshal(f)
	}
	body := slices.Concat(f.Data, f.Sealed)
	f.Data, f.Sealed = nil, nil
	line, err := marshal(f)
	return append(line, body...), err
}

// PutRunFile durably stores a file, encrypted as the state is. An entry must be JSON on one line.
func (s *Session) PutRunFile(ctx context.Context, file RunFile, plain []byte) error {
	content, err := sealRunFile(file, plain, s.ring)
	if err == nil {
		err = s.store.backend.put(ctx, file.name(), content)
	}
	if err != nil {
		return fmt.Errorf("cannot write the history in state %s: %w%s", s.store, err, remedy(err))
	}
	return nil
}

// RemoveRunFile drops a file.
func (s *Session) RemoveRunFile(ctx context.Context, file RunFile) error {
	return s.store.backend.remove(ctx, file.name())
}

// resealRuns gives every readable file of a history the session's encryption. The others
// stay, or are copied, as they are.
func (s *Session) resealRuns(ctx context.Context, from *Store) error {
	files, err := from.RunFiles(ctx)
	for _, file := range files {
		content, err := from.backend.get(ctx, file.name())
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if plain, unreadable := from.openRunFile(file, content); unreadable == nil {
			err = s.PutRunFile(ctx, file, plain)
		} else if from != s.store {
			err = s.store.backend.put(ctx, file.name(), content)
		}
		if err != nil {
			return err
		}
	}
	return err
}
