package tf

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// cacheTagText is what the convention asks of a filetree.CacheTag.
	cacheTagText = "Signature: 8a477f597d28d172789f06886806bc55\n"

	mainCopy, asideCopy, downloadCopy = "main", "aside", "download"
)

// An access decides which working copy is used.
type access int

const (
	forReading access = iota
	forWriting
	// forCommand is forWriting, by a command of the user's.
	forCommand
	forDownloading
)

// A workingCopy is a locked directory in which the tool runs.
//
//	WorkDir/
//	  main/       the usual one: files/, its manifest, version files, and private/, empty when not in use
//	  aside/      the same, for a plan that runs during another process's apply
//	  download/   only private/, into which a module is fetched
//	  NAME.lock   one for each, which the tool inherits
//	  write.lock  held during a write, and by a living orchestrate only
type workingCopy struct {
	// top is one of those directories, and dir the root module's below it.
	top, dir string
	lock     *proc.Lock
	cleanups []func()
}

// lockCopy waits for whoever uses the copy, above all for a tool that outlived
// an earlier run: until that ends, the state is not final.
func lockCopy(ctx context.Context, req *nodes.Request, root string, use access) (_ *workingCopy, err error) {
	c := &workingCopy{}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	name, writeLock := mainCopy, filepath.Join(req.WorkDir, "write.lock")
	switch {
	case use == forDownloading:
		name = downloadCopy
	case use != forReading:
		if _, err := c.acquire(ctx, writeLock, req.Progress); err != nil {
			return nil, err
		}
	case proc.Held(writeLock):
		name = asideCopy
	}
	c.top = filepath.Join(req.WorkDir, name)
	c.dir = c.file(root)
	if c.lock, err = c.acquire(ctx, c.top+".lock", req.Progress); err != nil {
		return nil, err
	}
	if err := tagCache(req.CacheDir); err != nil {
		return nil, err
	}
	unregister, err := register(req.CacheDir, c.top)
	if err != nil {
		return nil, err
	}
	c.onClose(func() { c.emptyPrivate(); unregister() })
	return c, nil
}

func (c *workingCopy) acquire(ctx context.Context, name string, progress func(string)) (*proc.Lock, error) {
	lock, err := proc.Acquire(ctx, name, progress)
	if err == nil {
		c.onClose(lock.Release)
	}
	return lock, err
}

func (c *workingCopy) onClose(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }

func (c *workingCopy) close() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}

// private names a file that may hold secrets, and goes when the copy is closed.
// It lies outside files/, so that no fileset or archive of the module has it.
func (c *workingCopy) private(name string) string { return filepath.Join(c.top, "private", name) }

// emptyPrivate leaves the directory, which costs more to make than its files do.
func (c *workingCopy) emptyPrivate() {
	entries, _ := os.ReadDir(c.private(""))
	for _, entry := range entries {
		_ = os.RemoveAll(c.private(entry.Name()))
	}
}

func (c *workingCopy) writePrivate(name string, content []byte) (string, error) {
	return c.private(name), localfs.Write(c.private(name), content)
}

// tagCache keeps a cache that lies inside a module's directory out of its Source.
func tagCache(dir string) error {
	if name := filepath.Join(dir, filetree.CacheTag); !localfs.Exists(name) {
		return localfs.Write(name, []byte(cacheTagText))
	}
	return nil
}
