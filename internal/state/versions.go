package state

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// keptVersions is how many closed states are kept, the present one included.
const keptVersions = 10

var versionName = regexp.MustCompile(`^\d{8}\.json$`)

func (s *Store) listMatching(ctx context.Context, dir string, pattern *regexp.Regexp) ([]string, error) {
	names, err := s.backend.list(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", s.backend.locate(dir), err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) }), nil
}

// versions lists the kept versions, oldest first.
func (s *Store) versions(ctx context.Context) ([]string, error) {
	return s.listMatching(ctx, versionsDir, versionName)
}

// readVersion returns nil for a version that is damaged, or that the keys do not open.
func (s *Store) readVersion(ctx context.Context, name string) (*document, error) {
	content, err := s.backend.get(ctx, versionsDir+"/"+name)
	if err != nil {
		return nil, err
	}
	if doc, err := decode(content, s.cipher); err == nil {
		return doc, nil
	}
	return nil, nil
}

// lastGoodVersion returns where the newest readable version is, or "".
func (s *Store) lastGoodVersion(ctx context.Context) string {
	names, _ := s.versions(ctx)
	for _, name := range slices.Backward(names) {
		if doc, _ := s.readVersion(ctx, name); doc != nil {
			return s.backend.locate(versionsDir + "/" + name)
		}
	}
	return ""
}

// keepVersion adds a version, and drops the oldest.
func (s *Store) keepVersion(ctx context.Context, content []byte) error {
	names, err := s.versions(ctx)
	if err != nil {
		return err
	}
	last := 0
	if len(names) > 0 {
		if last, err = strconv.Atoi(strings.TrimSuffix(names[len(names)-1], ".json")); err != nil {
			return err
		}
	}
	if err := s.backend.put(ctx, fmt.Sprintf("%s/%08d.json", versionsDir, last+1), content); err != nil {
		return err
	}
	return s.removeAll(ctx, versionsDir, names[:max(0, len(names)+1-keptVersions)])
}

func (s *Store) removeAll(ctx context.Context, dir string, names []string) error {
	for _, name := range names {
		if err := s.backend.remove(ctx, dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// tidy ends a session that wrote. Nothing is deleted until compacting has shown
// that the lock is still held.
func (s *Session) tidy(ctx context.Context) error {
	keys, err := s.store.sourceKeys(ctx)
	if err != nil {
		return err
	}
	expired := s.ageSources(keys)
	content, err := s.compact(ctx)
	if err != nil {
		return err
	}
	if err := s.store.keepVersion(ctx, content); err != nil {
		return err
	}
	return s.store.removeAll(ctx, sourcesDir, expired)
}

// ageSources returns the sources that have been unused for so long that no kept
// version refers to them.
func (s *Session) ageSources(keys []string) (expired []string) {
	used := map[string]bool{}
	for _, key := range s.sources {
		used[key] = true
	}
	unused := map[string]int{}
	for _, key := range keys {
		switch age := s.doc.Unused[key] + 1; {
		case used[key]:
		case age < keptVersions:
			unused[key] = age
		default:
			expired = append(expired, key)
		}
	}
	s.doc.Unused = unused
	return expired
}

// reseal brings the whole store in line with state.encryption. The state file
// has the keys, so it is written before the rest is encrypted and after the rest
// is decrypted. Its Resealing mark makes the next session finish after a crash.
func (s *Session) reseal(ctx context.Context) error {
	if s.doc.Lineage == "" || s.ring == s.doc.ring && !s.doc.Resealing {
		return nil
	}
	if s.ring != nil {
		s.doc.Resealing = true
		if _, err := s.compact(ctx); err != nil {
			return err
		}
	}
	if err := s.resealSources(ctx, s.store); err != nil {
		return err
	}
	if err := s.resealRuns(ctx, s.store); err != nil {
		return err
	}
	if err := s.resealVersions(ctx); err != nil {
		return err
	}
	s.doc.Resealing = false
	_, err := s.compact(ctx)
	return err
}

func (s *Session) resealVersions(ctx context.Context) error {
	names, err := s.store.versions(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := s.resealedVersion(ctx, s.store, name)
		if content != nil {
			err = s.store.backend.put(ctx, versionsDir+"/"+name, content)
		} else if err == nil {
			err = s.store.backend.remove(ctx, versionsDir+"/"+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resealedVersion returns a version with the session's encryption, or nil if it is unreadable.
func (s *Session) resealedVersion(ctx context.Context, from *Store, name string) ([]byte, error) {
	doc, err := from.readVersion(ctx, name)
	if doc == nil {
		return nil, err
	}
	return doc.encode(s.ring)
}
