package history

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Config is what a Recorder works with.
type Config struct {
	Env     *graph.Env
	Store   *state.Store
	Session *state.Session
	Masker  *redact.Masker
	// Note tells the user something.
	Note func(text string)
	// Record returns a record as it is now, or nil.
	Record func(id string) *state.Record
	// Planned returns a node's inputs as far as the preview knew them. It may be nil.
	Planned func(node string) nodes.Values
	Command string
	// Snapshot is nil for a command that works from state.
	Snapshot *Snapshot
	// Restores is the run whose files these are, or nil.
	Restores *Run
}

// A Recorder writes one run's entry: before the first write, so that a run which is killed
// is in the history, and again at the end. It is safe for concurrent use. Nil records nothing.
type Recorder struct {
	Config
	ledger *ledger

	// mu guards what follows. log is nil until the run has a revision.
	mu    sync.Mutex
	log   *Log
	entry entry
	// begin is the outcome of Begin.
	begin error
}

// NewRecorder starts on a plan that is about to be carried out.
func NewRecorder(config Config, planned *plan.Plan) *Recorder {
	return &Recorder{Config: config, ledger: newLedger(planned)}
}

// Event takes note of how nodes end.
func (r *Recorder) Event(e event.Event) {
	if r != nil {
		r.ledger.event(e)
	}
}

// Replan takes a node's steps as they are at its turn, and the Provenance of its outputs.
func (r *Recorder) Replan(steps plan.NodeSteps, provenance map[string]string) {
	if r != nil {
		r.ledger.replan(steps, provenance)
	}
}

// Begin precedes each write. After an error there must be none.
func (r *Recorder) Begin(ctx context.Context) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log == nil && r.begin == nil {
		ctx = context.WithoutCancel(ctx)
		if r.begin = r.open(ctx); r.begin == nil {
			r.begin = r.store(ctx, Unfinished)
		}
	}
	return r.begin
}

// Describe gives the run in words, once it has begun.
func (r *Recorder) Describe() string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.log == nil:
		return ""
	case r.entry.Commit == "":
		return fmt.Sprintf("revision %d", r.entry.Revision)
	}
	return fmt.Sprintf("revision %d, commit %s", r.entry.Revision, r.entry.ShortCommit())
}

// Finish completes the entry if the run has changed anything, and drops the oldest ones.
func (r *Recorder) Finish(ctx context.Context, result Result) error {
	if r == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begin != nil || r.log == nil && !r.ledger.changedState() {
		return nil
	}
	if r.log == nil {
		if err := r.open(ctx); err != nil {
			return err
		}
	}
	r.entry.Ended = time.Now().UTC()
	if err := r.store(ctx, result); err != nil {
		return err
	}
	for _, file := range r.log.expired(ctx, &r.entry, r.Env.KeptRuns) {
		if err := r.Session.RemoveRunFile(ctx, file); err != nil {
			r.Note(fmt.Sprintf("warning: old runs could not be dropped from the history: %v", err))
			break
		}
	}
	return nil
}

// open gives the run its revision.
func (r *Recorder) open(ctx context.Context) error {
	log, err := Open(ctx, r.Store)
	if err != nil {
		return err
	}
	r.log, r.entry = log, entry{Version: Version, Run: Run{
		Stamp: Stamp{Revision: log.next(), Time: time.Now().UTC(), User: userName()}, Command: r.Command,
	}}
	used := func(string) bool { return false }
	if r.Snapshot != nil {
		used = r.Snapshot.has
		if last, err := log.entry(ctx, r.entry.Revision-1); err == nil {
			r.entry.CUE, r.entry.Sources = last.CUE, last.Sources
		}
	}
	if r.Restores == nil {
		r.entry.Checkout = askGit(ctx, r.Env.Dir, used)
	} else {
		r.entry.Restores, r.entry.Checkout = r.Restores.Revision, r.Restores.Checkout
	}
	return nil
}

// store masks afresh, since a secret may have become known during the run.
func (r *Recorder) store(ctx context.Context, result Result) error {
	if err := r.keepFiles(ctx); err != nil {
		return err
	}
	d := newDescriber(r.Config, r.ledger.rows())
	d.foretells = result == Unfinished && r.Planned != nil
	e := &r.entry
	e.Result, e.Subject, e.Tags = result, r.Masker.Mask(e.Subject), d.tags()
	e.Nodes, e.IDs = d.nodes(), d.unusualIDs()
	return r.Session.PutRunFile(ctx, state.RunFile{Revision: e.Revision, Part: state.Entry}, []byte(data.Text(e)))
}
