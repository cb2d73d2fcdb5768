package tf

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// secretSum stands for the sum of a secret file, which a reader could guess at.
const secretSum = "secret"

// A manifest lists what was copied. Anything else in the copy was made by the
// tool or the module, and stays: a local_file that vanished would be drift.
type manifest struct {
	Root string            `json:"root"`
	Sums map[string]string `json:"sums"`
	// Before is set while a user's command may change the copy. It names what the
	// copy held beforehand that is not in Sums.
	Before []string `json:"before,omitzero"`
}

func (c *workingCopy) file(name string) string { return filepath.Join(c.top, "files", name) }

func (c *workingCopy) manifestFile() string { return filepath.Join(c.top, "manifest.json") }

func (c *workingCopy) readManifest() (manifest, error) {
	var listed manifest
	text, err := os.ReadFile(c.manifestFile())
	if err == nil {
		err = json.Unmarshal(text, &listed)
	}
	return listed, err
}

func (c *workingCopy) writeManifest(listed manifest) error {
	return os.WriteFile(c.manifestFile(), []byte(data.Text(listed)), 0o600)
}

// lastDir is where the tool last ran, which may have been another module.
func (c *workingCopy) lastDir() string {
	if listed, err := c.readManifest(); err == nil {
		return c.file(listed.Root)
	}
	return c.dir
}

// fill makes the copy hold a layout. Its secret files stay until the copy is closed.
func (c *workingCopy) fill(l layout) error {
	want := manifest{Root: l.root, Sums: make(map[string]string, len(l.entries))}
	var secrets []string
	for name, e := range l.entries {
		if want.Sums[name] = e.mode.String() + e.sum; e.secret {
			want.Sums[name], secrets = secretSum, append(secrets, name)
		}
	}
	if err := c.update(want, l); err != nil || len(secrets) == 0 {
		return err
	}
	// The manifest names them by now, so they are found after a crash too.
	c.onClose(c.removeSecretFiles)
	for _, name := range secrets {
		if err := l.entries[name].write(c.file(name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *workingCopy) update(want manifest, l layout) error {
	have, err := c.readManifest()
	if err != nil || have.Root != want.Root {
		if err := errors.Join(os.RemoveAll(c.top), os.MkdirAll(c.file(""), 0o700)); err != nil {
			return err
		}
		have = manifest{}
	}
	// In this order a directory comes before what it holds.
	stale := slices.DeleteFunc(slices.Sorted(maps.Keys(want.Sums)), func(name string) bool {
		if have.Sums[name] != want.Sums[name] {
			return false
		}
		_, err := os.Lstat(c.file(name))
		return err == nil || want.Sums[name] == secretSum
	})
	if len(stale) == 0 && len(have.Sums) == len(want.Sums) {
		return nil
	}
	// Without a manifest, a copy that was cut short is made again.
	if err := localfs.Remove(c.manifestFile()); err != nil {
		return err
	}
	for name := range have.Sums {
		if _, kept := want.Sums[name]; !kept {
			if err := os.RemoveAll(c.file(name)); err != nil {
				return err
			}
		}
	}
	for _, name := range stale {
		if e := l.entries[name]; !e.secret {
			if err := e.write(c.file(name)); err != nil {
				return err
			}
		}
	}
	return c.writeManifest(want)
}

func (c *workingCopy) removeSecretFiles() {
	listed, _ := c.readManifest() // Without one, no secret file was written.
	for name, sum := range listed.Sums {
		if sum == secretSum {
			_ = os.Remove(c.file(name)) // Nothing more could be done about a failure.
		}
	}
}

// linkStates links the state files that a module names, other than its own, to
// those below the user's directory.
func (c *workingCopy) linkStates(source *Source, userDir, ownState string) error {
	for _, name := range source.states {
		link, target := filepath.Join(c.dir, name), filepath.Join(userDir, name)
		if userDir == "" || target == ownState || !filepath.IsLocal(filepath.Join(source.root, name)) {
			continue
		}
		err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), localfs.Remove(link), os.Symlink(target, link))
		if err != nil {
			return err
		}
	}
	return nil
}
