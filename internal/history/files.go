package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/secret"
	"github.com/orchestrate/orchestrate/internal/state"
)

// A Snapshot is the files of one run. It is for one goroutine.
type Snapshot struct {
	cue, sources *filetree.Tree
	// entry is what was loaded, from the environment's directory.
	entry string
	// paths gives the sources that are known so far. One whose path comes from an output
	// is known only at its node's turn.
	paths func() []string
	err   error
}

// TakeSnapshot reads an environment's files, without those that hold its secrets or lie in
// the cache. It is called before planning, since they may be edited while that lasts.
func TakeSnapshot(env *graph.Env, cacheDir string, paths func() []string) *Snapshot {
	s := &Snapshot{
		cue: filetree.New(env.SourceDir), sources: filetree.New(env.SourceDir, append(secret.Files(env), cacheDir)...), paths: paths,
	}
	entry, files := env.Files()
	s.entry, _ = filepath.Rel(env.SourceDir, entry) // Both are absolute.
	for name, content := range files {
		s.cue.Put(name, content)
	}
	s.extend()
	return s
}

func (s *Snapshot) extend() {
	for _, path := range s.paths() {
		if s.err == nil {
			s.err = s.sources.Add(path)
		}
	}
}

func (s *Snapshot) has(name string) bool { return s.cue.Has(name) || s.sources.Has(name) }

// keepFiles stores those archives that the entry, or else the one before, does not have already.
func (r *Recorder) keepFiles(ctx context.Context) (err error) {
	if r.Snapshot == nil {
		return nil
	}
	if r.Snapshot.extend(); r.Snapshot.err != nil {
		r.Note(fmt.Sprintf("warning: `--revision %d` will not work, since this run's files cannot be kept: %v",
			r.entry.Revision, r.Snapshot.err))
		r.Snapshot, r.entry.CUE, r.entry.Sources = nil, archiveRef{}, archiveRef{}
		return nil
	}
	r.entry.Entry = r.Snapshot.entry
	return errors.Join(
		r.keepArchive(ctx, cuePart, r.Snapshot.cue, &r.entry.CUE),
		r.keepArchive(ctx, sourcesPart, r.Snapshot.sources, &r.entry.Sources))
}

func (r *Recorder) keepArchive(ctx context.Context, part string, tree *filetree.Tree, ref *archiveRef) error {
	digest := tree.Digest()
	if ref.Digest == digest &&
		(ref.Revision == r.entry.Revision || slices.Contains(r.log.files, state.RunFile{Revision: ref.Revision, Part: part})) {
		return nil
	}
	archive, err := tree.Archive()
	if err == nil {
		err = r.Session.PutRunFile(ctx, state.RunFile{Revision: r.entry.Revision, Part: part}, archive)
	}
	if err == nil {
		*ref = archiveRef{Revision: r.entry.Revision, Digest: digest}
	}
	return err
}

// A Copy is the files of an earlier run, in a temporary directory. It must be removed.
type Copy struct {
	Run *Run
	// Path is the file or the directory to load.
	Path string

	top string
	ids map[string]string
}

// Extract makes a copy of a run's files.
func (l *Log) Extract(ctx context.Context, revision int) (_ *Copy, err error) {
	e, err := l.entry(ctx, revision)
	switch {
	case err != nil:
		return nil, err
	case e.Command != "up":
		return nil, fmt.Errorf("revision %d was a `%s`, which has no files; name an `up` from `orchestrate history`", revision, e.Command)
	case e.CUE.Revision == 0:
		return nil, fmt.Errorf("the files of revision %d could not be kept; check out its commit instead", revision)
	}
	c := &Copy{Run: &e.Run, ids: e.IDs}
	if c.top, err = os.MkdirTemp("", fmt.Sprintf("revision-%d-", revision)); err != nil {
		return nil, err
	}
	// The CUE files go last, since they are exactly as they were read.
	for _, file := range []state.RunFile{{Revision: e.Sources.Revision, Part: sourcesPart}, {Revision: e.CUE.Revision, Part: cuePart}} {
		var base string
		archive, err := l.store.ReadRunFile(ctx, file)
		if err == nil {
			base, err = filetree.Extract(archive, c.top)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("the files of revision %d: %w", revision, err), c.Remove())
		}
		c.Path = filepath.Join(base, e.Entry)
	}
	return c, nil
}

// ID returns that of the record which a node had in the run.
func (c *Copy) ID(node string) string { return idOf(c.ids, node) }

// Link puts a link to a file of today's where the copy has a directory for it, and lacks it.
func (c *Copy) Link(name, target string) error {
	if !strings.HasPrefix(name, c.top+"/") || localfs.Exists(name) || !localfs.Exists(filepath.Dir(name)) {
		return nil
	}
	return errors.Join(localfs.Remove(name), os.Symlink(target, name))
}

// Remove deletes the copy.
func (c *Copy) Remove() error { return os.RemoveAll(c.top) }
