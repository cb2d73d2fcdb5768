package filetree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

const archiveVersion = 1

// An index is the first entry of an archive.
type index struct {
	Version int    `json:"version"`
	Base    string `json:"base"`
}

// Archive returns the Tree as a gzipped tar. Equal trees give equal bytes.
func (t *Tree) Archive() ([]byte, error) {
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // The level is valid.
	archive := tar.NewWriter(zipped)
	err := writeEntry(archive, "index.json", entry{0o644, []byte(data.Text(index{archiveVersion, t.base}))})
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		if err == nil {
			err = writeEntry(archive, "."+name, t.entries[name])
		}
	}
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}

func writeEntry(archive *tar.Writer, name string, e entry) error {
	header := &tar.Header{Name: name, Mode: int64(e.mode.Perm())}
	switch {
	case e.mode.IsDir():
		header.Typeflag = tar.TypeDir
	case !e.mode.IsRegular():
		header.Typeflag, header.Linkname, e.content = tar.TypeSymlink, string(e.content), nil
	}
	header.Size = int64(len(e.content))
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(e.content)
	return err
}

// Extract writes an archive's files below a directory, which may hold those of another.
// It returns where the base is there.
func Extract(archive []byte, into string) (base string, err error) {
	zipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return "", err
	}
	entries := tar.NewReader(io.LimitReader(zipped, 2*maxBytes))
	var head index
	if _, err := entries.Next(); err != nil {
		return "", err
	}
	if err := json.NewDecoder(entries).Decode(&head); err != nil {
		return "", err
	}
	if head.Version > archiveVersion {
		return "", fmt.Errorf("the archive has format version %d, which is newer than the %d that this release reads; "+
			"upgrade orchestrate", head.Version, archiveVersion)
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = extractEntry(root, header, entries)
		}
		if err != nil {
			return "", err
		}
	}
	base = filepath.Clean("./" + strings.TrimPrefix(head.Base, "/"))
	return filepath.Join(into, base), makeDir(root, base)
}

// makeDir also makes what a link on the way leads to, which an archive with no file below
// that link lacks.
func makeDir(root *os.Root, dir string) error {
	at := "."
	for name := range strings.SplitSeq(dir, "/") {
		at = filepath.Join(at, name)
		if text, err := root.Readlink(at); err == nil {
			at = filepath.Join(filepath.Dir(at), text)
		}
	}
	return root.MkdirAll(at, 0o700)
}

func extractEntry(root *os.Root, header *tar.Header, from io.Reader) error {
	name, mode := filepath.Clean(header.Name), header.FileInfo().Mode()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	// Chmod is not subject to the umask. The owner must be able to remove the copy.
	switch {
	case mode.IsDir():
		return errors.Join(root.MkdirAll(name, 0o700), root.Chmod(name, mode.Perm()|0o700))
	case mode.Type() == fs.ModeSymlink:
		return errors.Join(root.RemoveAll(name), root.Symlink(header.Linkname, name))
	}
	content, err := io.ReadAll(from)
	return errors.Join(err, root.RemoveAll(name), root.WriteFile(name, content, 0o600), root.Chmod(name, mode.Perm()|0o400))
}
