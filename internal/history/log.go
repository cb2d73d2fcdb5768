package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
)

// A Log is an environment's history, as it was listed at one moment.
type Log struct {
	store *state.Store
	files []state.RunFile
	// revisions are those of the entries, oldest first.
	revisions []int
}

// Open lists a history. It takes no lock and writes nothing.
func Open(ctx context.Context, store *state.Store) (*Log, error) {
	files, err := store.RunFiles(ctx)
	log := &Log{store: store, files: files}
	for _, file := range files {
		if file.Part == state.Entry {
			log.revisions = append(log.revisions, file.Revision)
		}
	}
	return log, err
}

// Run returns one run.
func (l *Log) Run(ctx context.Context, revision int) (*Run, error) {
	e, err := l.entry(ctx, revision)
	if err != nil {
		return nil, err
	}
	return &e.Run, nil
}

func (l *Log) entry(ctx context.Context, revision int) (*entry, error) {
	switch n := len(l.revisions); {
	case n == 0:
		return nil, fmt.Errorf("there is no revision %d: the history in %s is empty", revision, l.store)
	case !slices.Contains(l.revisions, revision):
		return nil, fmt.Errorf("there is no revision %d: the history has %d to %d; see `orchestrate history`",
			revision, l.revisions[0], l.revisions[n-1])
	}
	file := state.RunFile{Revision: revision, Part: state.Entry}
	text, err := l.store.ReadRunFile(ctx, file)
	if err == nil {
		e, malformed := decode(text, revision)
		if malformed == nil {
			return e, nil
		}
		err = l.store.Unreadable(file, malformed)
	}
	return nil, fmt.Errorf("revision %d: %w", revision, err)
}

func decode(text []byte, revision int) (*entry, error) {
	var head struct{ Version int }
	if data.Unmarshal(text, &head) == nil && head.Version > Version {
		return nil, fmt.Errorf("it has format version %d, which is newer than the %d that this release reads; upgrade orchestrate",
			head.Version, Version)
	}
	e := &entry{}
	if data.Unmarshal(text, e) != nil || e.Version < 1 || e.Revision != revision || slices.Contains(e.Nodes, nil) {
		return nil, errors.New("it is damaged: it is not the entry of that run")
	}
	return e, nil
}

// Runs returns every run that can be read, oldest first. The error is for the others.
func (l *Log) Runs(ctx context.Context) ([]*Run, error) {
	const readsAtOnce = 16
	runs, errs := make([]*Run, len(l.revisions)), make([]error, len(l.revisions))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, revision := range l.revisions {
		reads.Go(func() error {
			run, err := l.Run(ctx, revision)
			if !errors.Is(err, fs.ErrNotExist) { // A run that has just ended may have dropped it.
				runs[i], errs[i] = run, err
			}
			return nil
		})
	}
	_ = reads.Wait()
	return slices.DeleteFunc(runs, func(run *Run) bool { return run == nil }), errors.Join(errs...)
}

// next returns a revision that no entry has had.
func (l *Log) next() int {
	if len(l.revisions) == 0 {
		return 1
	}
	return l.revisions[len(l.revisions)-1] + 1
}

// expired returns the files to drop once a new entry is there. Runs only ever share the
// newest archives, so no kept one needs any from before those of the oldest that has some.
func (l *Log) expired(ctx context.Context, newest *entry, keep int) (files []state.RunFile) {
	dropped := max(0, len(l.revisions)+1-keep)
	if dropped == 0 {
		return nil
	}
	oldest := newest
	for _, revision := range l.revisions[dropped:] {
		e, err := l.entry(ctx, revision)
		if err != nil {
			oldest = &entry{} // What it needs is not known, so every archive stays.
			break
		}
		if e.CUE.Revision > 0 {
			oldest = e
			break
		}
	}
	for _, file := range l.files {
		if file.Part == state.Entry && slices.Contains(l.revisions[:dropped], file.Revision) ||
			file.Part == cuePart && file.Revision < oldest.CUE.Revision ||
			file.Part == sourcesPart && file.Revision < oldest.Sources.Revision {
			files = append(files, file)
		}
	}
	return files
}
