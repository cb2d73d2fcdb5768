package state

import (
	"context"
	"errors"
	"fmt"
	"regexp"
)

var sourceKey = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Source returns the archive that Session.PutSource stored under key.
func (s *Store) Source(ctx context.Context, key string) ([]byte, error) {
	if !sourceKey.MatchString(key) {
		return nil, fmt.Errorf("%q is not the key of a recorded source", key)
	}
	name := sourcesDir + "/" + key
	content, err := s.backend.get(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the recorded source: %w", err)
	}
	if digest(content) == key {
		return content, nil
	}
	if s.cipher.latestRing() == nil {
		// The keys are in the state file.
		if _, err := s.read(ctx, nil); err != nil {
			return nil, err
		}
	}
	if ring := s.cipher.latestRing(); ring != nil {
		if plain, err := ring.decrypt(content); err == nil && digest(plain) == key {
			return plain, nil
		}
	}
	return nil, damage("the recorded source %s is damaged; delete it, put the node and its files back, and run `orchestrate up`", s.backend.locate(name))
}

// PutSource durably stores an archive, unless it is there already, and returns
// the key for Record.Source.
func (s *Session) PutSource(ctx context.Context, archive []byte) (key string, err error) {
	if len(archive) > maxSourceSize {
		return "", fmt.Errorf("the node's files take %d MiB, and at most %d MiB can be recorded", len(archive)>>20, maxSourceSize>>20)
	}
	if err := s.usable(); err != nil {
		return "", err
	}
	key = digest(archive)
	if err := s.ensureSource(context.WithoutCancel(ctx), key, archive); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		return "", s.fail(err)
	}
	return key, nil
}

func (s *Session) usable() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return s.failure
}

func (s *Session) ensureSource(ctx context.Context, key string, archive []byte) error {
	s.sourceMu.Lock()
	defer s.sourceMu.Unlock()
	if s.stored == nil {
		keys, err := s.store.sourceKeys(ctx)
		if err != nil {
			return err
		}
		s.stored = map[string]bool{}
		for _, key := range keys {
			// A killed first run may have encrypted a source with keys that it
			// never recorded, so only one that a record uses is trusted.
			s.stored[key] = false
		}
		for _, record := range s.atLock.Records {
			if _, present := s.stored[record.Source]; present {
				s.stored[record.Source] = true
			}
		}
	}
	if s.stored[key] {
		return nil
	}
	err := s.writeSource(ctx, key, archive)
	s.stored[key] = err == nil
	return err
}

func (s *Session) writeSource(ctx context.Context, key string, content []byte) (err error) {
	if s.ring != nil {
		if content, err = s.ring.encrypt(content); err != nil {
			return err
		}
	}
	return s.store.backend.put(ctx, sourcesDir+"/"+key, content)
}

func (s *Store) sourceKeys(ctx context.Context) ([]string, error) {
	return s.listMatching(ctx, sourcesDir, sourceKey)
}

// resealSources gives every readable source the session's encryption.
func (s *Session) resealSources(ctx context.Context, from *Store) error {
	keys, err := from.sourceKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range keys {
		archive, err := from.Source(ctx, key)
		if _, damaged := errors.AsType[*damageError](err); damaged {
			err = from.backend.remove(ctx, sourcesDir+"/"+key)
		} else if err == nil {
			err = s.writeSource(ctx, key, archive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
