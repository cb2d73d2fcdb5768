package wire

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// Kept holds, by name, the files at the top of a node's work directory. A driver leaves there
// what a later run must find, such as a Terraform state that could not be stored. They travel
// to each pod and back, so that they outlive it.
type Kept map[string][]byte

// lockFile belongs to one machine.
const lockFile = "lock"

// ReadKept reads those of a directory, which need not exist.
func ReadKept(dir string) (Kept, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	kept := Kept{}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && entry.Type().IsRegular() && name != lockFile && filepath.Ext(name) != "."+lockFile {
			kept[name], err = os.ReadFile(filepath.Join(dir, name))
		}
	}
	return kept, err
}

// Write makes them the only ones of a directory.
func (k Kept) Write(dir string) error {
	for name, content := range k {
		if err := localfs.Replace(filepath.Join(dir, filepath.Base(name)), content); err != nil {
			return err
		}
	}
	present, err := ReadKept(dir)
	for name := range present {
		if _, stays := k[name]; !stays {
			err = errors.Join(err, localfs.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
