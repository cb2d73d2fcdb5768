package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

const (
	envFile = "env.cue"
	// MaxFileSize is the most that is read of a file.
	MaxFileSize = 8 << 20
)

// ReadText reads a file of configuration, without its byte-order mark and with LF line ends.
func ReadText(name string) ([]byte, error) {
	raw, err := localfs.ReadFile(name, MaxFileSize)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(data.Decoded(bytes.NewReader(raw)))
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// Cause strips the file's name from an error, for a message that gives it already.
func Cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// IsDir reports whether a name leads to a directory.
func IsDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// IsFile reports whether a name leads to a regular file.
func IsFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// Absolute resolves the links in as much of a name as exists, since a relative path that
// starts at a link climbs from its target.
func Absolute(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil || filepath.Dir(name) == name {
		return resolved, err
	}
	parent, err := Absolute(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

// checkVacant refuses a directory that has an environment already. Another CUE file there
// would be read together with ours.
func checkVacant(dir string) error {
	if filepath.Ext(dir) == ".cue" || IsFile(dir) {
		return Position{File: dir}.Errorf("-o takes a directory, into which %s is written", envFile)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".cue" {
			return fmt.Errorf("%s exists, and an import never overwrites or joins an environment; "+
				"remove it, or choose another directory with -o", Position{File: filepath.Join(dir, entry.Name())})
		}
	}
	return nil
}

func create(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := localfs.WriteAndClose(file, content); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
