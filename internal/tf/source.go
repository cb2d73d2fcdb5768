package tf

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A Source is held in memory and recorded in state, so its size is limited.
const (
	maxSourceBytes = 256 << 20
	maxSourceFiles = 50_000
)

// A Source is a snapshot of a root module: its directory, the files outside it
// that it names by relative paths, and its variable files. It never changes.
type Source struct {
	snapshot
	// dir is where the files were read, and empty for an unpacked Source.
	dir  string
	skip []string
	// roots are the absolute names of dir, and of what was read outside it.
	roots    []string
	varFiles []VarFile
	// generated lie over the files. They may hold secrets, and follow from the
	// node's inputs, so they are in neither the digest nor the archive.
	generated generatedFiles
	// terraform and tofu are the module as each tool reads it. The second is
	// nil unless there are files that only OpenTofu reads.
	terraform, tofu *config
	parsed          *parseCache
	filesDigest     string
	archive         func() ([]byte, error)
}

// A snapshot names files as the module does, through any symbolic links.
type snapshot struct {
	// root is the module's directory among files. It holds as many of the
	// original directory's last names as "../" paths climb, and at least one,
	// because modules take names from basename(path.cwd).
	root  string
	files map[string]file
	// dirs has the modes of the directories that are not empty.
	dirs map[string]fs.FileMode
	links
	// states are the state files that the module names, as for a
	// terraform_remote_state. The copy links to them, so they are never stale.
	states []string
}

// A VarFile is a file of values for variables, in HCL or, by its name, JSON.
type VarFile struct {
	Name string
	Data []byte
}

// A file is a regular file or an empty directory.
type file struct {
	data []byte
	mode fs.FileMode
	// sum has of the mode only what git keeps, so that checkouts made under
	// different umasks can share a saved plan.
	sum string
}

const usualFileMode, usualDirMode = fs.FileMode(0o644), fs.ModeDir | 0o755

func newFile(content []byte, mode fs.FileMode) file {
	mode &= fs.ModeDir | fs.ModePerm
	return file{data: content, mode: mode, sum: ownerOnly(mode).String() + data.Checksum(content)}
}

func ownerOnly(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return fs.ModeDir | 0o700
	}
	return 0o600 | mode&0o100
}

// ReadSource takes a snapshot of the module in dir. Mistakes in the module's
// text are not errors here; Module.Validate reports them.
// Directories in skip, such as our cache, are left out, and so are saved plans.
func ReadSource(dir string, skip ...string) (*Source, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	return Source{dir: dir, skip: skip, parsed: &parseCache{}}.read(nil)
}

// read returns the Source with its files as they are now, and those in extra.
func (s Source) read(extra []string) (*Source, error) {
	c := newCollector(s.dir, s.skip)
	c.include(".")
	for _, name := range extra {
		c.include(name)
	}
	s.parse(tree{list: c.list, resolve: c.resolve, include: c.include})
	if c.err != nil {
		return nil, c.err
	}
	s.snapshot, s.roots = c.snapshot(), data.Union(c.roots)
	s.finish()
	return &s, nil
}

func (s *Source) parse(files tree) {
	files.list, files.parsed = s.generated.over(files.list), s.parsed
	s.terraform, s.tofu = readConfig(files, false), nil
	if s.terraform.skippedTofu {
		s.tofu = readConfig(files, true)
	}
}

func (s *Source) parseSnapshot() { s.parse(tree{list: s.list, resolve: s.resolve}) }

func (s *Source) finish() {
	sums := make(map[string]string, len(s.files))
	for name, f := range s.files {
		sums[name] = f.sum
	}
	s.filesDigest = data.Digest([]any{s.root, sums})
	s.archive = sync.OnceValues(s.pack)
}

// with returns the Source with variable files and generated ones, and with any
// file outside the module that they or vars name by a "../" path.
func (s Source) with(varFiles []VarFile, generated generatedFiles, vars map[string]any) (*Source, error) {
	if len(varFiles)+len(s.varFiles) > 0 {
		s.varFiles, s.archive = varFiles, sync.OnceValues(func() ([]byte, error) { return s.pack() })
	}
	if len(generated.files)+len(s.generated.files) > 0 || !generated.allKnown() {
		s.generated = generated
		s.parseSnapshot()
	}
	if s.dir == "" {
		return &s, nil
	}
	finder := s.terraform.paths
	if s.tofu != nil {
		finder = s.tofu.paths
	}
	outside := finder.inData(vars)
	for _, f := range varFiles {
		parsed, _ := parseFile(f.Name, f.Data)
		outside = append(outside, finder.inFile(parsed)...)
	}
	for name, f := range generated.files {
		if isConfigFile(name) || isVarFile(name) {
			parsed, _ := s.parsed.parse(name, f.data)
			for _, found := range finder.inFile(parsed) {
				outside = append(outside, found, path.Join(path.Dir(name), found))
			}
		}
	}
	outside = slices.DeleteFunc(outside, func(name string) bool {
		return !localfs.Exists(filepath.Join(s.dir, name)) && !strings.HasSuffix(name, ".tfstate")
	})
	if len(outside) == 0 {
		return &s, nil
	}
	return s.read(data.Union(outside))
}

// Edit returns a copy in which files, named from the root module's directory,
// are added, or removed if nil. A nil Source stands for an empty module.
func (s *Source) Edit(files map[string][]byte) *Source {
	edited := &Source{snapshot: snapshot{root: "module", files: map[string]file{}}, parsed: &parseCache{}}
	if s != nil {
		edited.snapshot, edited.varFiles, edited.roots = s.snapshot, s.varFiles, s.roots
		edited.files, edited.Links = maps.Clone(s.files), maps.Clone(s.Links)
		delete(edited.files, s.root) // It is listed only while it is empty.
	}
	for name, content := range files {
		name = path.Join(edited.root, name)
		delete(edited.Links, name)
		if delete(edited.files, name); content != nil {
			edited.files[name] = newFile(content, usualFileMode)
		}
	}
	edited.parseSnapshot()
	edited.finish()
	return edited
}

// File returns a file by its name from the root module's directory.
func (s *Source) File(name string) ([]byte, bool) {
	if f, ok := s.generated.files[name]; ok {
		return f.data, true
	}
	f, ok := s.files[path.Join(s.root, name)]
	return f.data, ok
}

// VarFiles returns the variable files that the Source was loaded with.
func (s *Source) VarFiles() []VarFile { return s.varFiles }

// mentions reports whether any file, templates included, has some text in it.
func (s *Source) mentions(text string) bool {
	for _, f := range s.files {
		if bytes.Contains(f.data, []byte(text)) {
			return true
		}
	}
	for _, f := range s.generated.files {
		if bytes.Contains(f.data, []byte(text)) {
			return true
		}
	}
	return false
}

// Digest changes with any file's name or content.
func (s *Source) Digest() string {
	if len(s.varFiles) == 0 {
		return s.filesDigest
	}
	return data.Digest([]any{s.filesDigest, s.varFiles})
}

func (s *Source) config(t tool) *config {
	if t.tofu && s.tofu != nil {
		return s.tofu
	}
	return s.terraform
}

func (s snapshot) list(dir string) map[string][]byte { return filesIn(s.files, path.Join(s.root, dir)) }

func (s snapshot) resolve(dir string) string {
	// Both begin at the same directory, so there is a way from one to the other.
	resolved, _ := filepath.Rel(s.place(s.root), s.place(path.Join(s.root, dir)))
	return resolved
}

// filesIn returns the regular files directly in dir, by their base names.
func filesIn(files map[string]file, dir string) map[string][]byte {
	found := map[string][]byte{}
	for name, f := range files {
		if path.Dir(name) == dir && !f.mode.IsDir() {
			found[path.Base(name)] = f.data
		}
	}
	return found
}
