// Package filetree keeps a copy of some of the user's files.
//
// A Tree holds files under their absolute names, and a copy repeats those below its
// own top. So whatever relative path or symbolic link led from one file to another
// still does. With the base /repo/prod, and modules → ../common/modules in it:
//
//	Add("/repo/prod/modules/vpc")
//	Extract into /tmp/x    /tmp/x/repo/prod/modules (a link), /tmp/x/repo/common/modules/vpc/main.tf
package filetree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A Tree is held in memory, so its size is limited.
const (
	maxBytes = 256 << 20
	maxFiles = 100_000
)

// A Tree is for one goroutine.
type Tree struct {
	// base is the directory from which the files were named.
	base string
	// entries are keyed by absolute names that have no link before their last part.
	entries map[string]entry
	skipped map[string]bool
	// named gives the entry of each file by the name under which it was first reached.
	named map[string]string
	// dirs gives the real name of each directory that has been passed through.
	dirs map[string]string
	size int64
}

// An entry is a file, a directory, or a link whose text is in content.
type entry struct {
	mode    fs.FileMode
	content []byte
}

// New returns a Tree without files. It will never hold what is at or below one of skip.
func New(base string, skip ...string) *Tree {
	t := &Tree{
		base: base, entries: map[string]entry{}, skipped: map[string]bool{}, named: map[string]string{}, dirs: map[string]string{},
	}
	for _, name := range skip {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			t.skipped[resolved] = true
		}
	}
	t.realDir(base)
	return t
}

// realDir returns a directory's name without links, and notes those on the way.
func (t *Tree) realDir(dir string) string {
	if dir != filepath.Dir(dir) && t.dirs[dir] == "" {
		t.dirs[dir] = t.follow(filepath.Join(t.realDir(filepath.Dir(dir)), filepath.Base(dir)))
	}
	if resolved, found := t.dirs[dir]; found {
		return resolved
	}
	return dir
}

// follow returns where a name in a real directory leads. A link is noted as a relative
// one, so that nothing in a copy leads back to the user's files.
func (t *Tree) follow(name string) string {
	if info, err := os.Lstat(name); err != nil || info.Mode().Type() != fs.ModeSymlink {
		return name
	}
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return name
	}
	text, _ := filepath.Rel(filepath.Dir(name), target) // Both are absolute.
	t.entries[name] = entry{fs.ModeSymlink, []byte(text)}
	return target
}

func (t *Tree) resolve(name string) string {
	return t.follow(filepath.Join(t.realDir(filepath.Dir(name)), filepath.Base(name)))
}

// Put adds a file that has been read already.
func (t *Tree) Put(name string, content []byte) {
	if name = t.resolve(name); !t.skipped[name] {
		t.entries[name] = entry{0o644, content}
	}
}

// Add reads a file, or a directory without what is LeftOut. It passes over what does not
// exist, and what it has read before.
func (t *Tree) Add(given string) error {
	name := t.resolve(given)
	if _, seen := t.entries[name]; seen || t.skipped[name] {
		return nil
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		t.entries[name] = entry{mode: fs.ModeDir | info.Mode().Perm()}
		return t.addDir(given)
	case !info.Mode().IsRegular():
		return nil
	}
	if t.size += info.Size(); t.size > maxBytes || len(t.entries) >= maxFiles {
		return fmt.Errorf("with %s, the files pass the limit of %d MiB or %d files", name, maxBytes>>20, maxFiles)
	}
	content, err := os.ReadFile(name)
	if err == nil {
		t.entries[name], t.named[given] = entry{info.Mode().Perm(), content}, name
	}
	return err
}

func (t *Tree) addDir(dir string) error {
	children, err := os.ReadDir(dir)
	for _, child := range children {
		if name := filepath.Join(dir, child.Name()); err == nil && !LeftOut(name) && !IsSavedPlan(name) {
			err = t.Add(name)
		}
	}
	return err
}

// Has reports whether a file or a directory was added, given its name without links.
func (t *Tree) Has(name string) bool {
	_, found := t.entries[name]
	return found
}

// Sums returns a checksum for each file that Add has read, by its name from the base. Of the mode it
// covers only what git keeps.
func (t *Tree) Sums() map[string]string {
	sums := map[string]string{}
	for given, name := range t.named {
		relative, _ := filepath.Rel(t.base, given) // Both are absolute.
		sums[relative] = data.Digest([]any{t.entries[name].mode & 0o100, data.Checksum(t.entries[name].content)})
	}
	return sums
}

// Digest is equal for trees whose archives are.
func (t *Tree) Digest() string {
	sums := make(map[string]string, len(t.entries))
	for name, e := range t.entries {
		sums[name] = e.mode.String() + data.Checksum(e.content)
	}
	return data.Digest([]any{t.base, sums})
}
