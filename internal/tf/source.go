package tf

import (
	"io/fs"
	"maps"
	"os"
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
	// dir is where the files were read, and empty for an unpacked Source.
	dir string
	// root is the module's directory among files. It holds as many of the
	// original directory's last names as "../" paths climb, and at least one,
	// because modules take names from basename(path.cwd).
	root     string
	files    map[string]file
	varFiles []VarFile
	// states are the state files that the module names, as for a
	// terraform_remote_state. The copy links to them, so they are never stale.
	states []string
	// terraform and tofu are the module as each tool reads it. The second is
	// nil unless there are files that only OpenTofu reads.
	terraform, tofu *config
	filesDigest     string
	archive         func() ([]byte, error)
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
	sum  string
}

func newFile(content []byte, mode fs.FileMode) file {
	switch {
	case mode.IsDir():
		mode = fs.ModeDir | 0o700
	case mode&0o100 != 0:
		mode = 0o700
	default:
		mode = 0o600
	}
	return file{data: content, mode: mode, sum: mode.String() + data.Checksum(content)}
}

// ReadSource takes a snapshot of the module in dir. Mistakes in the module's
// text are not errors here; Module.Validate reports them.
func ReadSource(dir string) (*Source, error) { return readSource(dir, nil) }

func readSource(dir string, extra []string) (*Source, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	c := &collector{dir: dir, files: map[string]file{}, seen: map[string]bool{}}
	c.include(".")
	for _, name := range extra {
		c.include(name)
	}
	s := &Source{dir: dir}
	s.parse(c.list)
	if c.err != nil {
		return nil, c.err
	}
	s.root, s.files = c.rooted()
	s.states = data.Union(c.states)
	s.seal()
	return s, nil
}

func (s *Source) parse(list lister) {
	s.terraform = readConfig(list, false)
	if s.terraform.skippedTofu {
		s.tofu = readConfig(list, true)
	}
}

func (s *Source) seal() {
	s.filesDigest = data.Digest([]any{s.root, s.sums()})
	s.archive = sync.OnceValues(s.pack)
}

func (s *Source) sums() map[string]string {
	sums := make(map[string]string, len(s.files))
	for name, f := range s.files {
		sums[name] = f.sum
	}
	return sums
}

// With returns the Source with variable files, and with any file outside the
// module that they or vars name by a "../" path.
func (s *Source) With(varFiles []VarFile, vars map[string]any) (*Source, error) {
	outside := pathsInData(vars)
	for _, f := range varFiles {
		parsed, _ := parseFile(f.Name, f.Data)
		outside = append(outside, pathsInFile(parsed)...)
	}
	outside = slices.DeleteFunc(outside, func(name string) bool {
		return s.dir == "" || !localfs.Exists(filepath.Join(s.dir, name)) && !strings.HasSuffix(name, ".tfstate")
	})
	if len(outside) > 0 {
		var err error
		if s, err = readSource(s.dir, outside); err != nil {
			return nil, err
		}
	}
	if len(varFiles)+len(s.varFiles) == 0 {
		return s, nil
	}
	with := *s
	with.varFiles = varFiles
	with.archive = sync.OnceValues(with.pack)
	return &with, nil
}

// Edit returns a copy in which files, named from the root module's directory,
// are added, or removed if nil. A nil Source stands for an empty module.
func (s *Source) Edit(files map[string][]byte) *Source {
	edited := &Source{root: "module", files: map[string]file{}}
	if s != nil {
		edited.root, edited.varFiles, edited.states = s.root, s.varFiles, s.states
		maps.Copy(edited.files, s.files)
		delete(edited.files, s.root) // It is listed only while it is empty.
	}
	for name, content := range files {
		if content == nil {
			delete(edited.files, path.Join(edited.root, name))
		} else {
			edited.files[path.Join(edited.root, name)] = newFile(content, 0)
		}
	}
	edited.parse(edited.list)
	edited.seal()
	return edited
}

// File returns a file by its name from the root module's directory.
func (s *Source) File(name string) ([]byte, bool) {
	f, ok := s.files[path.Join(s.root, name)]
	return f.data, ok
}

func (s *Source) list(dir string) map[string][]byte { return filesIn(s.files, path.Join(s.root, dir)) }

// Digest changes with any file's name or content.
func (s *Source) Digest() string {
	if len(s.varFiles) == 0 {
		return s.filesDigest
	}
	return data.Digest([]any{s.filesDigest, s.varFiles})
}

// WriteTo writes the files of the module's own directory into dir.
func (s *Source) WriteTo(dir string) error {
	for name, f := range s.files {
		if below, ok := strings.CutPrefix(name, s.root+"/"); ok {
			if err := f.write(filepath.Join(dir, below)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f file) write(name string) error {
	if f.mode.IsDir() {
		return os.MkdirAll(name, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := os.RemoveAll(name); err != nil {
		return err
	}
	return os.WriteFile(name, f.data, f.mode)
}

func (s *Source) config(t tool) *config {
	if t.tofu && s.tofu != nil {
		return s.tofu
	}
	return s.terraform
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
