package state

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A Recorder makes changes to state durable. A Session is one.
type Recorder interface {
	Put(ctx context.Context, record *Record) error
	Remove(ctx context.Context, id string) error
	Forget(ctx context.Context, id, name string) error
	PutSource(ctx context.Context, archive []byte) (key string, err error)
}

// Current is the state during a run: what was read, and what was written since.
// It is safe for concurrent use. What has happened must be recorded, so an
// interrupt stops none of its writes.
type Current struct {
	recorder Recorder

	mu      sync.Mutex
	records map[string]*Record
	clock   uint64
}

// NewCurrent starts from a state. The recorder is nil for a command that only reads.
func NewCurrent(from *State, recorder Recorder) *Current {
	c := &Current{recorder: recorder, records: map[string]*Record{}}
	maps.Copy(c.records, from.Records)
	for _, record := range from.Records {
		c.clock = max(c.clock, record.Written, record.Confirmed)
	}
	return c
}

// Get returns a record, or nil.
func (c *Current) Get(id string) *Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records[id]
}

// Tick returns a value for Record.Written that is later than every recorded one.
func (c *Current) Tick() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	return c.clock
}

// Put stores a copy of a record, unless state holds an equal one.
func (c *Current) Put(ctx context.Context, record Record) error {
	if old := c.Get(record.ID); old != nil && old.Phase == record.Phase && data.Text(old) == data.Text(&record) {
		return nil
	}
	return c.written(record.ID, &record, c.recorder.Put(context.WithoutCancel(ctx), &record))
}

// Remove drops the record of something that was destroyed.
func (c *Current) Remove(ctx context.Context, id string) error {
	return c.written(id, nil, c.recorder.Remove(context.WithoutCancel(ctx), id))
}

// Forget drops the record of something that still exists, and leaves a Tombstone.
func (c *Current) Forget(ctx context.Context, record *Record) error {
	name := record.Name
	if record.Deposed {
		name = ""
	}
	return c.written(record.ID, nil, c.recorder.Forget(context.WithoutCancel(ctx), record.ID, name))
}

// PutSource stores an archive, and returns the key for Record.Source.
func (c *Current) PutSource(ctx context.Context, archive []byte) (string, error) {
	return c.recorder.PutSource(ctx, archive)
}

// written takes up the result of a write.
func (c *Current) written(id string, record *Record, err error) error {
	if err != nil {
		return fmt.Errorf("saving state: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if record == nil {
		delete(c.records, id)
	} else {
		c.records[id] = record
	}
	return nil
}
