// Package localfs finds and writes files on this machine.
package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Resolve returns a clean path for name, which starts at dir if it is relative.
func Resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// ResolveHome is Resolve for which "~/" stands for the user's home directory.
func ResolveHome(dir, name string) string {
	if below, ok := strings.CutPrefix(name, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, below)
		}
	}
	return Resolve(dir, name)
}

// Exists reports whether name can be seen to lead to a file or a directory.
func Exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// Remove deletes a file, if there is one.
func Remove(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write writes a 0600 file that is disposable, so it is neither atomic nor synced.
// It makes any missing directories 0700.
func Write(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o600)
}

// Replace writes a 0600 file that no reader or crash finds half written. It makes
// any missing directories 0700.
func Replace(name string, content []byte) error {
	dir := filepath.Dir(name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return ReplaceVia(dir, ".new-", name, content)
}

// ReplaceVia is Replace for a caller that clears away what a crash leaves: a file
// in dir whose name starts with prefix. Both directories must exist.
func ReplaceVia(dir, prefix, name string, content []byte) error {
	temporary, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return err
	}
	if err = WriteAndClose(temporary, content); err == nil {
		err = os.Rename(temporary.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}

// WriteAndClose returns once content is on the disk.
func WriteAndClose(file *os.File, content []byte) error {
	_, err := file.Write(content)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// ResolveIn is Resolve for a copy of some files, in which absolute names start at root.
func ResolveIn(root, dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Join(root, name)
	}
	return Resolve(dir, name)
}
