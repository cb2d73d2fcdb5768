// Package state keeps what is recorded about an environment, on disk or on S3.
//
// A Store is the place. Anyone may Read it at any time. Writing takes a Session,
// which holds the lock. The state file is a snapshot followed by a journal, so
// that a write costs one Record; closing the Session folds the two together.
package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Names in an environment's area of the store.
const (
	stateFile   = "state.json"
	versionsDir = "history"
	sourcesDir  = "sources"
	runsDir     = "runs"
	nodesDir    = "nodes"
)

// Config says which environment's state to open.
type Config struct {
	// Dir is the environment's directory.
	Dir, Name string
	State     graph.State
	// Profile, if set, is the AWS profile by which a store on S3 is reached.
	Profile string
	// LockTimeout is how long to wait for another holder of the lock.
	LockTimeout time.Duration
	// Note, if set, is told why the store keeps its caller waiting.
	Note func(text string)
}

func (c Config) note(text string) {
	if c.Note != nil {
		c.Note(text)
	}
}

// A Store is where one environment's state is kept. It is safe for concurrent use.
type Store struct {
	config Config
	name   string
	// local holds the logs and this machine's lock, even when the backend is S3.
	local   *disk
	backend backend
	cipher  *cipher
}

// A backend holds named files. A missing one gives fs.ErrNotExist.
type backend interface {
	locate(name string) string
	get(ctx context.Context, name string) ([]byte, error)
	// put is atomic and durable.
	put(ctx context.Context, name string, content []byte) error
	remove(ctx context.Context, name string) error
	// list returns the sorted names of the files in dir.
	list(ctx context.Context, dir string) ([]string, error)
	storage(dir string) nodes.Storage

	// load returns the state file.
	load(ctx context.Context) ([]byte, error)
	// acquire locks the state file for the holder of this machine's lock.
	acquire(ctx context.Context, lock *fileLock) (writer, error)
}

// A writer changes the state file durably, for as long as it has the lock.
type writer interface {
	append(ctx context.Context, line []byte) error
	replace(ctx context.Context, content []byte) error
	release(ctx context.Context) error
}

// Open finds the store and reads its keys. It writes nothing.
func Open(ctx context.Context, config Config) (*Store, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	area := SafeName(config.Name)
	s := &Store{config: config, name: config.Name, local: &disk{dir: filepath.Join(dir, ".orchestrate", area)}}
	if s.cipher, err = newCipher(dir, config.State.Encryption); err != nil {
		return nil, err
	}
	s.backend = s.local
	if config.State.URL != "" {
		if s.backend, err = openBucket(ctx, config, area); err != nil {
			return nil, err
		}
	}
	return s, nil
}

var unsafeInName = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._-]`)

// SafeName keeps an ordinary name, and makes any other one path element.
func SafeName(name string) string {
	const longest = 100
	safe := unsafeInName.ReplaceAllString(name, "_")
	if safe == name && name != "" && len(name) <= longest {
		return name
	}
	return safe[:min(len(safe), longest)] + "_" + digest([]byte(name))[:16]
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// String says where the state is: a directory or an S3 URL.
func (s *Store) String() string { return s.backend.locate("") }

// LogDir is the local directory for logs. It exists once Lock has returned.
func (s *Store) LogDir() string { return s.local.locate("logs") }

// Storage returns a node's own area of the store.
func (s *Store) Storage(id string) nodes.Storage {
	return s.backend.storage(nodesDir + "/" + SafeName(id))
}

// StorageInUse says where a node's Storage is, if it is seen to hold a file.
func (s *Store) StorageInUse(ctx context.Context, id string) (where string, ok bool) {
	dir := nodesDir + "/" + SafeName(id)
	names, _ := s.backend.list(ctx, dir)
	return s.backend.locate(dir), len(names) > 0
}

// Neighbours names the other local states in the environment's directory that
// may hold records. It looks only if this state is local too.
func (s *Store) Neighbours(ctx context.Context) []string {
	if s.remote() {
		return nil
	}
	parent, own := filepath.Split(s.local.dir)
	// This is advice, so what cannot be read is left out.
	entries, _ := os.ReadDir(parent)
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() == own {
			continue
		}
		local := &disk{dir: filepath.Join(parent, entry.Name())}
		content, err := local.load(ctx)
		if err != nil {
			continue
		}
		// No key is tried, so an encrypted state counts whatever it holds.
		if doc, err := decode(content, &cipher{opened: map[string]*keyring{}}); err != nil || len(doc.state.Records) > 0 {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (s *Store) remote() bool { return s.backend != backend(s.local) }

// Local returns the store that the environment would have without a URL.
func (s *Store) Local() *Store {
	return &Store{name: s.name, local: s.local, backend: s.local, cipher: s.cipher}
}

// Read returns the state as of the last finished write. It takes no lock and
// writes nothing.
func (s *Store) Read(ctx context.Context) (*State, error) {
	doc, err := s.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := s.refuseUnmoved(ctx, doc); err != nil {
		return nil, err
	}
	return doc.state, nil
}

// read loads the state file. If the file still holds known, that is returned.
func (s *Store) read(ctx context.Context, known *document) (*document, error) {
	content, err := s.backend.load(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		// The first version is kept after the first write, so look in this order.
		versions, listErr := s.versions(ctx)
		if listErr != nil || len(versions) == 0 {
			return emptyDocument(), listErr
		}
		if content, err = s.backend.load(ctx); errors.Is(err, fs.ErrNotExist) {
			err = damage("it is missing, though earlier versions exist (to start afresh, delete %s too)", s.backend.locate(versionsDir))
		}
	}
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	if known != nil && known.digest == digest(content) {
		return known, nil
	}
	doc, err := decode(content, s.cipher)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	if doc.Name != s.name && strings.EqualFold(doc.Name, s.name) {
		return nil, fmt.Errorf("%s is the state of %q, whose name differs from %q only in case; rename one of them", s, doc.Name, s.name)
	}
	s.cipher.adopt(doc.ring)
	return doc, nil
}

// explain adds the state file's name to an error, and the way back from damage.
func (s *Store) explain(ctx context.Context, err error) error {
	file := s.backend.locate(stateFile)
	if _, damaged := errors.AsType[*damageError](err); !damaged {
		return fmt.Errorf("cannot read state %s: %w", file, err)
	}
	advice := "There is no earlier version: restore the file from a backup"
	if good := s.lastGoodVersion(ctx); good != "" {
		command := "cp"
		if s.remote() {
			command = "aws s3 cp"
		}
		advice = fmt.Sprintf("To restore the last good copy, run this and then `orchestrate plan`:\n  %s %s", command, proc.ShellLine(good, file))
	}
	return fmt.Errorf("state %s is damaged: %w\nIt was left as it is. %s", file, err, advice)
}
