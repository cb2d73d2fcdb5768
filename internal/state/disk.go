package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// tempPrefix begins the name of a file that is not complete yet.
const tempPrefix = ".writing-"

// A disk is the backend in .orchestrate/NAME. Files are 0600 and directories 0700.
type disk struct{ dir string }

func (d *disk) locate(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

func (d *disk) storage(dir string) nodes.Storage { return nodes.Storage{Dir: d.locate(dir)} }

func (d *disk) get(_ context.Context, name string) ([]byte, error) {
	return localfs.ReadFile(d.locate(name), maxFileSize)
}

func (d *disk) load(ctx context.Context) ([]byte, error) { return d.get(ctx, stateFile) }

func (d *disk) put(_ context.Context, name string, content []byte) error {
	path := d.locate(name)
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := localfs.ReplaceVia(d.dir, tempPrefix, path, content); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// makeDir is a durable os.MkdirAll.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func (d *disk) remove(_ context.Context, name string) error {
	return localfs.Remove(d.locate(name))
}

func (d *disk) list(_ context.Context, dir string) ([]string, error) {
	entries, err := os.ReadDir(d.locate(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// prepare makes the directories, and hides them from git before they hold anything.
func (d *disk) prepare(ctx context.Context) error {
	root := &disk{dir: filepath.Dir(d.dir)}
	if _, err := os.Stat(root.locate(".gitignore")); err != nil {
		if err := root.put(ctx, ".gitignore", []byte("*\n")); err != nil {
			return err
		}
	}
	return makeDir(d.locate("logs"))
}

// acquire has only to clear away what a killed holder left half-written.
func (d *disk) acquire(ctx context.Context, lock *fileLock) (writer, error) {
	names, err := d.list(ctx, "")
	for _, name := range names {
		if strings.HasPrefix(name, tempPrefix) {
			err = errors.Join(err, d.remove(ctx, name))
		}
	}
	return &diskWriter{d, lock}, err
}

type diskWriter struct {
	disk *disk
	lock *fileLock
}

func (w *diskWriter) append(_ context.Context, line []byte) error {
	if err := w.lock.check(); err != nil {
		return err
	}
	file, err := os.OpenFile(w.disk.locate(stateFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return localfs.WriteAndClose(file, line)
}

func (w *diskWriter) replace(ctx context.Context, content []byte) error {
	if err := w.lock.check(); err != nil {
		return err
	}
	return w.disk.put(ctx, stateFile, content)
}

func (*diskWriter) release(context.Context) error { return nil }
