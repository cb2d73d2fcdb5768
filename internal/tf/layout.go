package tf

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
)

// links say which names in a snapshot are symbolic links, and so where each file
// really is. For a module in /repo/envs/app with the link lib → ../../shared/lib:
//
//	the snapshot has    app/main.tf, app/lib/x.py
//	Links               app/lib → {Text: "../../shared/lib", Target: "../shared/lib"}
//	Above               envs
//	the layout has      envs/app/main.tf, envs/app/lib (a link), shared/lib/x.py
type links struct {
	Links map[string]link `json:"links,omitempty"`
	// Above has the names of as many more parent directories as targets need.
	Above string `json:"above,omitempty"`
}

type link struct {
	Text string `json:"text"`
	// Target is where the link leads in the end, from the snapshot's top. It is
	// empty if that is nowhere.
	Target string `json:"target,omitempty"`
}

// place returns where a name of the snapshot leads in the layout.
func (l links) place(name string) string {
	for prefix := name; len(l.Links) > 0 && prefix != path.Dir(prefix); prefix = path.Dir(prefix) {
		if target := l.Links[prefix].Target; target != "" {
			return path.Join(l.Above, target, name[len(prefix):])
		}
	}
	return path.Join(l.Above, name)
}

// placeOfName is place that does not follow the last name, if that is a link.
func (l links) placeOfName(name string) string {
	return path.Join(l.place(path.Dir(name)), path.Base(name))
}

// entries returns the links of the layout. One keeps its text if that leads to the
// same file there. Others, the absolute ones among them, get a relative one, so
// that nothing in the copy leads back into the user's directories.
func (l links) entries() map[string]entry {
	places := map[string]bool{}
	for name := range l.Links {
		places[l.placeOfName(name)] = true
	}
	entries := map[string]entry{}
	for name, each := range l.Links {
		at, text := l.placeOfName(name), each.Text
		next := path.Join(path.Dir(at), text)
		holds := !path.IsAbs(text) && filepath.IsLocal(next) && (each.Target == "" || next == l.place(name) || places[next])
		if !holds && each.Target == "" {
			continue
		} else if !holds {
			text, _ = filepath.Rel(path.Dir(at), l.place(name)) // Both are local.
		}
		entries[at] = entry{data: []byte(text), mode: fs.ModeSymlink, sum: text}
	}
	return entries
}

// A layout is a Source as it lies in a working copy. Every directory has an entry.
type layout struct {
	root    string
	entries map[string]entry
}

// An entry is a file, a directory, or a link whose text is in data.
type entry struct {
	data []byte
	mode fs.FileMode
	sum  string
	// secret is set for a file that may lie in the cache only while the copy is in use.
	secret bool
}

// layout arranges the files as they were in the user's directories. A flat one is
// as the first format of the Record had it: each link is a copy of its target, and
// only the owner may read.
func (s *Source) layout(flat bool) layout {
	where := s.links
	if flat {
		where = links{}
	}
	l := layout{root: where.place(s.root), entries: where.entries()}
	add := func(name string, e entry) {
		if flat {
			e.mode = ownerOnly(e.mode)
		}
		l.entries[name] = e
	}
	for name, mode := range s.dirs {
		add(where.place(name), entry{mode: mode})
	}
	for name, f := range s.files {
		add(where.place(name), entry{data: f.data, mode: f.mode, sum: f.sum})
	}
	for name, f := range s.generated.files {
		e := entry{data: f.data, mode: usualFileMode, sum: data.Checksum(f.data), secret: f.secret}
		if replaced, exists := s.files[path.Join(s.root, name)]; exists && replaced.mode.IsRegular() {
			e.mode = replaced.mode
		}
		add(where.placeOfName(path.Join(s.root, name)), e)
	}
	delete(l.entries, path.Join(l.root, lockFile)) // Init writes this one.
	if _, listed := l.entries[l.root]; !listed {
		add(l.root, entry{mode: usualDirMode})
	}
	for name := range l.entries {
		for dir := path.Dir(name); dir != "." && !l.entries[dir].mode.IsDir(); dir = path.Dir(dir) {
			add(dir, entry{mode: usualDirMode})
		}
	}
	delete(l.entries, ".")
	return l
}

// write replaces whatever is there, but keeps what a directory holds. The owner
// can always read, and write to directories, whatever the user's own allow.
func (e entry) write(name string) error {
	if info, err := os.Lstat(name); err == nil && (!e.mode.IsDir() || !info.IsDir()) {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	// Chmod is not subject to the umask.
	switch {
	case e.mode == fs.ModeSymlink:
		return os.Symlink(string(e.data), name)
	case e.mode.IsDir():
		return errors.Join(os.MkdirAll(name, 0o700), os.Chmod(name, e.mode|0o700))
	}
	return errors.Join(os.WriteFile(name, e.data, 0o600), os.Chmod(name, e.mode|0o400))
}
