package tf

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
	"path"
	"path/filepath"
	"slices"
)

// Format 1 has no links and no directories' modes, and gives each file the mode
// 0600 or 0700.
const archiveVersion = 2

// An index is the first entry of an archive. The Source's files follow it.
type index struct {
	Version  int       `json:"version"`
	Root     string    `json:"root"`
	VarFiles []VarFile `json:"varFiles,omitempty"`
	States   []string  `json:"states,omitempty"`
	// Dirs has the permissions of the directories that are not empty.
	Dirs map[string]fs.FileMode `json:"dirs,omitempty"`
	links
}

// Archive returns the Source as a gzipped tar. Equal files give equal bytes.
func (s *Source) Archive() ([]byte, error) { return s.archive() }

func (s *Source) pack() ([]byte, error) {
	listed := index{
		Version: archiveVersion, Root: s.root, VarFiles: s.varFiles, States: s.states, links: s.links,
		Dirs: map[string]fs.FileMode{},
	}
	for name, mode := range s.dirs {
		listed.Dirs[name] = mode.Perm()
	}
	head, err := json.Marshal(listed)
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
	if err := add("index.json", newFile(head, usualFileMode)); err != nil {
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
	s.parseSnapshot()
	s.finish()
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
		return nil, fmt.Errorf("it has format %d, and this orchestrate reads up to %d; upgrade",
			head.Version, archiveVersion)
	}
	s := &Source{varFiles: head.VarFiles, parsed: &parseCache{}, snapshot: snapshot{
		root: head.Root, states: head.States, links: head.links, files: map[string]file{}, dirs: map[string]fs.FileMode{},
	}}
	names := []string{head.Root, path.Join(head.Above, head.Root)}
	for name, mode := range head.Dirs {
		s.dirs[name], names = fs.ModeDir|mode.Perm(), append(names, name)
	}
	for name := range head.Links {
		names = append(names, name, s.place(name))
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !filepath.IsLocal(name) }); i >= 0 {
		return nil, fmt.Errorf("its directory or link %q lies outside it", names[i])
	}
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
		mode := header.FileInfo().Mode()
		if head.Version == 1 {
			// These are the modes that git and the tool's downloads give.
			readable := mode.Perm() & 0o500
			mode |= readable>>3 | readable>>6
		}
		s.files[header.Name] = newFile(content, mode)
	}
}
