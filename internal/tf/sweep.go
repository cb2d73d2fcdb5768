package tf

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// register notes that a working copy, whose lock the caller holds, is in use and
// may hold secrets. A note on a copy that nobody has locked is therefore a
// crash's, and such copies are swept first, whichever node they belong to.
func register(cacheDir, top string) (unregister func(), err error) {
	dir := filepath.Join(cacheDir, "terraform", "in-use")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// A relative name still holds in a cache that CI restores elsewhere.
	relative, _ := filepath.Rel(dir, top)
	target := cmp.Or(relative, top)
	own := filepath.Join(dir, data.Digest(target)[:32])
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		note := filepath.Join(dir, entry.Name())
		other, err := os.Readlink(note)
		if err != nil {
			continue // It was unregistered just now.
		}
		other = localfs.Resolve(dir, other)
		if note == own || !localfs.Exists(filepath.Dir(other)) {
			sweep(other, note)
		} else if lock := proc.TryAcquire(other + ".lock"); lock != nil {
			sweep(other, note)
			lock.Release()
		}
	}
	return func() { _ = os.Remove(own) }, os.Symlink(target, own)
}

// sweep removes what may hold secrets from a copy that was never closed.
func sweep(top, note string) {
	if os.Remove(note) != nil {
		return // It was closed after all.
	}
	c := &workingCopy{top: top}
	c.emptyPrivate()
	c.removeSecretFiles()
	if dir := c.lastDir(); dir != "" {
		_ = forgetInit(dir) // The next operation on the copy reports what is wrong with it.
	}
}
