// Package starter writes a first environment, and the schemas for editors.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed files
var files embed.FS

// Write puts an environment that runs into dir, and returns the files' paths.
// If anything is in the way, it writes nothing.
func Write(dir string) ([]string, error) {
	starter, err := fs.Sub(files, "files")
	if err != nil {
		return nil, err
	}
	// A module's directory must be new too: its files would join any already there.
	for _, name := range []string{"env.cue", "network", "app"} {
		if path := filepath.Join(dir, name); exists(path) {
			return nil, fmt.Errorf("%s already exists, and init overwrites nothing; name a new directory: orchestrate init DIR", path)
		}
	}
	var written []string
	err = fs.WalkDir(starter, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			written = append(written, filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return written, os.CopyFS(dir, starter)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// create writes a file that must not exist yet.
func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
