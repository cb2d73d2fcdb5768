package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
)

// A ledger is the present state: what was read, and what was written since.
type ledger struct {
	recorder Recorder

	mu      sync.Mutex
	records map[string]*state.Record
	clock   uint64
}

func newLedger(from *state.State, recorder Recorder) *ledger {
	l := &ledger{recorder: recorder, records: map[string]*state.Record{}}
	for id, record := range from.Records {
		l.records[id] = record
		l.clock = max(l.clock, record.Written, record.Confirmed)
	}
	return l
}

func (l *ledger) get(id string) *state.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records[id]
}

func (l *ledger) needs(id string) []string {
	if record := l.get(id); record != nil {
		return record.Needs
	}
	return nil
}

// all returns the records by name.
func (l *ledger) all() []*state.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.records), func(a, b *state.Record) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

// tick returns a time later than every recorded one.
func (l *ledger) tick() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock++
	return l.clock
}

// put stores a copy of a record, unless state holds an equal one. What has
// happened must be recorded, so an interrupt does not stop it.
func (l *ledger) put(ctx context.Context, record state.Record) error {
	if old := l.get(record.ID); old != nil && old.Phase == record.Phase && data.Text(old) == data.Text(&record) {
		return nil
	}
	if err := l.recorder.Put(context.WithoutCancel(ctx), &record); err != nil {
		return fmt.Errorf("saving state: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records[record.ID] = &record
	return nil
}

func (l *ledger) remove(ctx context.Context, id string) error {
	if err := l.recorder.Remove(context.WithoutCancel(ctx), id); err != nil {
		return fmt.Errorf("saving state: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, id)
	return nil
}

// freeID returns the ID for a new record. It follows from the name, so that a
// node whose record was lost or forgotten finds its own files and labels again.
func (l *ledger) freeID(name string) string {
	base := slug(name)
	id := base
	for n := 2; l.get(id) != nil; n++ {
		id = fmt.Sprintf("%s_%d", base, n)
	}
	return id
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slug is safe as a label value and on a file system that ignores case.
// Different names give different slugs, none of which has an underscore.
func slug(name string) string {
	const longest = 40
	plain := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	plain = strings.Trim(plain[:min(len(plain), longest)], "-")
	if plain == name && name != "" {
		return name
	}
	return cmp.Or(plain, "node") + "--" + data.Digest(name)[:10]
}
