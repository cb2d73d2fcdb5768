package kudopkg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/kube/download"
	"github.com/orchestrate/orchestrate/internal/planfile"
)

// Limits on what is read. A whole OperatorVersion must fit in one Kubernetes
// object, so no working package comes near them.
const (
	maxFile     = 16 << 20 // an archive, an index or one file of a package
	maxUnpacked = 64 << 20
	maxEntries  = 10_000
)

// unpack reads a .tgz into memory. Nothing is written to disk.
func unpack(archive []byte) (files, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("not a .tgz archive: %w", err)
	}
	// The outer limit also bounds headers, which have no stated size.
	reader := tar.NewReader(io.LimitReader(unzipped, 2*maxUnpacked))
	unpacked := files{}
	var total int64
	for count := 0; ; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return unpacked.unwrapped(), nil
		}
		if err != nil {
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}
		if header.Size > maxUnpacked-total || count == maxEntries {
			return nil, fmt.Errorf("the archive passes the limit of %d MiB or %d entries unpacked", maxUnpacked>>20, maxEntries)
		}
		total += header.Size
		if err := unpacked.add(header, reader); err != nil {
			return nil, err
		}
	}
}

func (f files) add(header *tar.Header, body io.Reader) error {
	name := path.Clean(header.Name)
	switch {
	case header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !fs.ValidPath(name) || strings.Contains(name, `\`):
		return fmt.Errorf("the archive's entry %q lies outside its directory", header.Name)
	case header.Typeflag == tar.TypeDir, strings.HasPrefix(path.Base(name), "._"): // macOS's tar adds ._ files
		return nil
	case header.Typeflag != tar.TypeReg:
		return fmt.Errorf("the archive's entry %q is a link or a device; pack plain files only", header.Name)
	}
	if _, twice := f[name]; twice {
		return fmt.Errorf("the archive holds %q twice", name)
	}
	text, err := download.Read(body, maxFile)
	if err != nil {
		return fmt.Errorf("the archive's entry %q: %w", name, err)
	}
	f[name] = text
	return nil
}

// unwrapped drops the one directory that `tar czf x.tgz dir` puts around a package.
func (f files) unwrapped() files {
	for name := range f {
		if top, _, nested := strings.Cut(name, "/"); nested {
			if inner := f.below(top); len(inner) == len(f) {
				return inner
			}
		}
		break
	}
	return f
}

func (f files) below(dir string) files {
	if dir == "." {
		return f
	}
	inner := files{}
	for name, text := range f {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok {
			inner[rest] = text
		}
	}
	return inner
}

// readDir reads the files of a package directory that KUDO would use.
func readDir(dir string) (files, error) {
	names := []string{operatorFile, paramsFile}
	err := fs.WalkDir(os.DirFS(dir), path.Clean(templatesDir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && isTemplate(name) {
			names = append(names, name)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found, total := files{}, 0
	for _, name := range names {
		text, err := readFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if planfile.Is(text) {
			continue
		}
		if total += len(text); total > maxUnpacked {
			return nil, fmt.Errorf("the package passes the limit of %d MiB", maxUnpacked>>20)
		}
		found[name] = text
	}
	return found, nil
}

func readFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	if info.Size() > maxFile {
		return nil, errTooLarge
	}
	return os.ReadFile(name)
}

const errTooLarge = download.TooLargeError(maxFile)
