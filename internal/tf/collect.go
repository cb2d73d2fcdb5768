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

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A collector reads files as a module's text leads to them. It follows symbolic
// links, so that nothing in the copy leads back into the user's directories.
type collector struct {
	dir string
	// files and seen are keyed by absolute path.
	files  map[string]file
	seen   map[string]bool
	states []string
	climbs int
	size   int64
	err    error
}

// list is a lister that also takes in whatever it is asked about.
func (c *collector) list(name string) map[string][]byte {
	c.include(name)
	return filesIn(c.files, filepath.Join(c.dir, name))
}

// include takes in a file or a tree, given by a clean relative path, if it exists.
func (c *collector) include(name string) {
	climbs := 0
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			climbs++
		}
	}
	isState := strings.HasSuffix(name, ".tfstate")
	if climbs >= strings.Count(c.dir, "/") || !isState && !localfs.Exists(filepath.Join(c.dir, name)) || c.err != nil {
		return
	}
	c.climbs = max(c.climbs, climbs)
	if isState {
		c.states = append(c.states, name)
		return
	}
	if err := c.walk(filepath.Join(c.dir, name), nil); err != nil {
		c.err = fmt.Errorf("copying %s: %w", filepath.Join(c.dir, name), err)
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
	if len(entries) == 0 {
		c.files[name] = newFile(nil, fs.ModeDir)
	}
	for _, entry := range entries {
		if child := filepath.Join(name, entry.Name()); !leftOut(child) {
			if err := c.walk(child, append(parents, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) read(name string, info fs.FileInfo) error {
	if c.size += info.Size(); c.size > maxSourceBytes || len(c.files) >= maxSourceFiles {
		return fmt.Errorf("a module and the files it names may hold %d MiB in %d files; move %s, or what is beside it, elsewhere",
			maxSourceBytes>>20, maxSourceFiles, name)
	}
	content, err := os.ReadFile(name)
	c.files[name] = newFile(content, info.Mode())
	return err
}

// leftOut reports whether a file found in a tree is a tool's and not the user's.
func leftOut(name string) bool {
	switch base := filepath.Base(name); base {
	case ".git", ".terraform", ".terragrunt-cache", ".orchestrate", "terraform.tfstate.d", ".DS_Store":
		return true
	default:
		// The last finds our own cache, which CI jobs often keep in the checkout.
		return strings.HasSuffix(base, ".tfstate") || strings.Contains(base, ".tfstate.") ||
			localfs.Exists(filepath.Join(name, cacheTag))
	}
}

// rooted names the files from the highest directory that a path climbed into.
func (c *collector) rooted() (root string, files map[string]file) {
	parts := strings.Split(c.dir, "/")
	kept := min(c.climbs+1, len(parts)-1)
	top := strings.Join(parts[:len(parts)-kept], "/") + "/"
	files = make(map[string]file, len(c.files))
	for name, f := range c.files {
		files[strings.TrimPrefix(name, top)] = f
	}
	return path.Join(parts[len(parts)-kept:]...), files
}
