package tf

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
)

const archiveVersion = 1

// An index is the first entry of an archive. The Source's files follow it.
type index struct {
	Version  int       `json:"version"`
	Root     string    `json:"root"`
	VarFiles []VarFile `json:"varFiles,omitempty"`
	States   []string  `json:"states,omitempty"`
}

// Archive returns the Source as a gzipped tar. Equal files give equal bytes.
func (s *Source) Archive() ([]byte, error) { return s.archive() }

func (s *Source) pack() ([]byte, error) {
	head, err := json.Marshal(index{Version: archiveVersion, Root: s.root, VarFiles: s.varFiles, States: s.states})
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	add := func(name string, f file) error {
		header := &tar.Header{Name: name, Mode: int64(f.mode.Perm()), Size: int64(len(f.data))}
		if f.mode.IsDir() {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(f.data)
		return err
	}
	if err := add("index.json", newFile(head, 0)); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		if err := add(name, s.files[name]); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zipped.Close())
	return out.Bytes(), err
}

// Unpack is the reverse of Archive.
func Unpack(archive []byte) (*Source, error) {
	s, err := unpack(archive)
	if err != nil {
		return nil, fmt.Errorf("reading the recorded module: %w", err)
	}
	s.parse(s.list)
	s.seal()
	return s, nil
}

func unpack(archive []byte) (*Source, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	entries := tar.NewReader(io.LimitReader(zipped, 2*maxSourceBytes))
	if _, err := entries.Next(); err != nil {
		return nil, err
	}
	var head index
	if err := json.NewDecoder(entries).Decode(&head); err != nil {
		return nil, err
	}
	if head.Version > archiveVersion {
		return nil, fmt.Errorf("it has format %d, and this orchestrate reads up to %d; upgrade", head.Version, archiveVersion)
	}
	if !filepath.IsLocal(head.Root) {
		return nil, fmt.Errorf("its directory %q lies outside it", head.Root)
	}
	s := &Source{root: head.Root, varFiles: head.VarFiles, states: head.States, files: map[string]file{}}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return s, nil
		}
		if err != nil {
			return nil, err
		}
		if !filepath.IsLocal(header.Name) {
			return nil, fmt.Errorf("its file %q lies outside it", header.Name)
		}
		content, err := io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
		s.files[header.Name] = newFile(content, header.FileInfo().Mode())
	}
}
