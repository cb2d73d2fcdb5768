package tf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A collector reads files as a module's text leads to them. It follows symbolic
// links, and notes them.
type collector struct {
	dir string
	// skip has directories that are left out, whether or not they exist yet.
	skip []string
	// The maps are keyed by absolute path, and a link's Target is one too.
	files  map[string]file
	dirs   map[string]fs.FileMode
	links  map[string]link
	seen   map[string]bool
	states []string
	// roots are the files and directories that were asked for.
	roots  []string
	climbs int
	size   int64
	err    error
}

func newCollector(dir string, skip []string) *collector {
	c := &collector{
		dir: dir, files: map[string]file{}, dirs: map[string]fs.FileMode{}, links: map[string]link{}, seen: map[string]bool{},
	}
	for _, name := range skip {
		if name != "" {
			c.skip = append(c.skip, realPath(name))
		}
	}
	return c
}

// list also takes in whatever it is asked about.
func (c *collector) list(name string) map[string][]byte {
	c.include(name)
	return filesIn(c.files, filepath.Join(c.dir, name))
}

func (c *collector) resolve(name string) string {
	c.include(name)
	resolved, _ := filepath.Rel(c.dir, realPath(filepath.Join(c.dir, name))) // Both are absolute.
	return resolved
}

// include takes in a file or a tree, given by a clean relative path, if it exists.
func (c *collector) include(name string) {
	climbs := 0
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			climbs++
		}
	}
	absolute, isState := filepath.Join(c.dir, name), strings.HasSuffix(name, ".tfstate")
	if climbs > strings.Count(c.dir, "/") || absolute == "/" || !isState && !localfs.Exists(absolute) || c.err != nil {
		return
	}
	c.climbs = max(c.climbs, climbs)
	if isState {
		c.states = append(c.states, name)
		return
	}
	c.roots = append(c.roots, absolute)
	for way := name; path.Base(way) != "." && path.Base(way) != ".."; way = path.Dir(way) {
		c.noteLink(filepath.Join(c.dir, way))
	}
	if err := c.walk(absolute, nil); err != nil {
		c.err = fmt.Errorf("copying %s: %w", absolute, err)
	}
}

// noteLink passes over what is no link, and a link to a socket or a device.
func (c *collector) noteLink(name string) {
	text, err := os.Readlink(name)
	if err != nil {
		return
	}
	if info, err := os.Stat(name); err != nil {
		c.links[name] = link{Text: text}
	} else if info.IsDir() || info.Mode().IsRegular() {
		c.links[name] = link{Text: text, Target: realPath(name)}
	}
}

func (c *collector) walk(name string, parents []fs.FileInfo) error {
	if c.seen[name] {
		return nil
	}
	c.seen[name] = true
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return c.read(name, info)
	case !info.IsDir() || slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
		return nil
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return err
	}
	// Neither saving a plan nor making the cache may change the digest.
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return filetree.IsSavedPlan(filepath.Join(name, entry.Name()))
	})
	holdsSkipped := slices.ContainsFunc(c.skip, func(dir string) bool { return strings.HasPrefix(dir, name+"/") })
	if len(entries) == 0 && !holdsSkipped {
		c.files[name] = newFile(nil, info.Mode())
	} else {
		c.dirs[name] = info.Mode() & (fs.ModeDir | fs.ModePerm)
	}
	for _, entry := range entries {
		if child := filepath.Join(name, entry.Name()); !filetree.LeftOut(child) && !slices.Contains(c.skip, child) {
			if entry.Type() == fs.ModeSymlink {
				c.noteLink(child)
			}
			if err := c.walk(child, append(parents, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) read(name string, info fs.FileInfo) error {
	if c.size += info.Size(); c.size > maxSourceBytes || len(c.files) >= maxSourceFiles {
		return fmt.Errorf("a module and the files it names may hold %d MiB in %d files; "+
			"move %s, or what is beside it, elsewhere", maxSourceBytes>>20, maxSourceFiles, name)
	}
	content, err := os.ReadFile(name)
	c.files[name] = newFile(content, info.Mode())
	return err
}

// snapshot names the files from the highest directory that a path climbed into.
func (c *collector) snapshot() snapshot {
	top := c.dir
	for range c.climbs + 1 {
		top = filepath.Dir(top)
	}
	relative := func(from, name string) string {
		name, _ = filepath.Rel(from, name) // Both are absolute.
		return name
	}
	s := snapshot{
		root: relative(top, c.dir), states: data.Union(c.states),
		files: make(map[string]file, len(c.files)), dirs: map[string]fs.FileMode{},
	}
	for name, f := range c.files {
		s.files[relative(top, name)] = f
	}
	for name, mode := range c.dirs {
		s.dirs[relative(top, name)] = mode
	}
	highest := top
	s.Links = map[string]link{}
	for name, l := range c.links {
		if l.Target != "" {
			for !filepath.IsLocal(relative(highest, filepath.Dir(l.Target))) {
				highest = filepath.Dir(highest)
			}
			l.Target = relative(top, l.Target)
		}
		s.Links[relative(top, name)] = l
	}
	if highest != top {
		s.Above = relative(highest, top)
	}
	return s
}
