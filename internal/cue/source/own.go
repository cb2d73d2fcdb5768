package source

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
)

// Entry is the absolute name of the file or the directory that was read.
func (s *Files) Entry() string { return cmp.Or(s.alone, s.Dir) }

// Own returns the files that reading the environment again takes, by absolute name.
// What lies outside its module came from a registry, at a version that the module names.
func (s *Files) Own() map[string][]byte {
	dirs, own := s.packageDirs(), maps.Clone(s.texts)
	maps.DeleteFunc(own, func(name string, _ []byte) bool {
		below, err := filepath.Rel(dirs[len(dirs)-1], name)
		return err != nil || !filepath.IsLocal(below)
	})
	return own
}

// keep adds to Own some files that CUE reads without our hook. It reports their errors.
func (s *Files) keep(dir, pattern string) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		name = filepath.Join(dir, name)
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if text, err := os.ReadFile(name); err == nil {
			s.texts[name] = text
		}
	}
}
