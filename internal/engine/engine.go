// Package engine walks an environment's graph. It knows no kind, and it emits
// events and never prints.
//
// An Engine serves one command. Preview plans every node against its upstream's
// planned outputs; Up then gives each node its turn, in which it is planned
// against real outputs, written, and awaited. An orphan is a record in state
// that no node of the file stands for.
package engine

import (
	"context"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// clusterField is the input through which a node says which node it lives in.
// It means the same in every kind that has it.
const clusterField = "cluster"

// A Recorder makes changes to state durable.
type Recorder interface {
	Put(ctx context.Context, record *state.Record) error
	Remove(ctx context.Context, id string) error
	PutSource(ctx context.Context, archive []byte) (key string, err error)
}

// Config is what an Engine works with.
type Config struct {
	Env   *graph.Env
	Kinds Kinds
	// Checked is what Check found. Down and Status do without it.
	Checked Checked
	Store   *state.Store
	State   *state.State
	// Recorder is nil for a command that only reads.
	Recorder Recorder
	Secrets  map[string]string
	Masker   *redact.Masker
	CacheDir string
	Emit     func(Event)
	// Planning, if set, follows each node through Preview, from many goroutines.
	Planning func(node, step string, done bool)
	Options
}

// Options are the user's choices for one command.
type Options struct {
	Selection
	Parallel int
	// TrustState skips planning a node whose inputs and files are as recorded.
	TrustState bool
	// Prune consents to deleting orphans and replacing nodes.
	Prune bool
	// AllowDestroy names nodes in which unreviewed destruction is accepted.
	AllowDestroy []string
}

// An Engine carries out one command.
type Engine struct {
	Config
	ledger *ledger
	// members has an entry for each node of the file; order lists those selected.
	members map[string]*member
	order   []*member
	orphans []*state.Record
	guard   *guard
	fresh   freshOutputs
	logs    logs

	// running is set once Preview is over and Up has begun.
	running bool

	emitting sync.Mutex
	// publishing guards the outputs of every member.
	publishing sync.RWMutex
}

// A member is a node of the file, and what this command has learnt about it.
// Only the node's own task writes it, and only tasks that come after read it.
type member struct {
	*graph.Node
	// recorded is the node's record when the command began, or nil.
	recorded *state.Record
	warnings []string
	selected bool

	// id is that of the node's present record, or empty.
	id string
	// outputs are planned ones during Preview, and real ones during Up.
	outputs *nodes.Values
	derived nodes.Values
	// written is the ledger's clock at the latest write, planned or real, to the
	// node or an ancestor. stirred says that the write belongs to this command.
	written uint64
	stirred bool

	preview *previewed
	// asPlanned is set when the node and its ancestors gave their planned outputs.
	asPlanned bool
	// settled is set once the node is healthy at its spec in this run.
	settled bool
}

// New matches the nodes with their records.
func New(config Config) (*Engine, error) {
	e := &Engine{Config: config, ledger: newLedger(config.State, config.Recorder)}
	e.Parallel = max(e.Parallel, 1)
	for _, secret := range e.Secrets {
		e.Masker.Add(secret)
	}
	for _, record := range config.State.Records {
		e.Masker.AddValues(record.Inputs)
		e.Masker.AddValues(record.Provided)
		e.Masker.AddValues(record.Derived)
	}
	if err := e.bind(); err != nil {
		return nil, err
	}
	e.guard = newGuard(e)
	return e, nil
}

// Close discards the plans that were not used.
func (e *Engine) Close() {
	for _, m := range e.order {
		if m.preview != nil {
			m.preview.decision.discard()
		}
	}
	e.logs.closeAll()
}

// known exposes the outputs gathered so far.
func (e *Engine) known() graph.Known {
	return graph.Known{Secrets: e.Secrets, Outputs: func(name string) (nodes.Values, bool) {
		if m := e.members[name]; m != nil {
			e.publishing.RLock()
			defer e.publishing.RUnlock()
			if m.outputs != nil {
				return *m.outputs, true
			}
		}
		return nodes.Values{}, false
	}}
}

func (e *Engine) setOutputs(m *member, outputs *nodes.Values) {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	m.outputs = outputs
}

// planStep reports what planning a node is busy with.
func (e *Engine) planStep(m *member, step string, done bool) {
	switch {
	case e.running:
		e.emit(Event{Node: m.Name, Kind: m.Kind, Event: Progress, Message: step})
	case e.Planning != nil:
		e.Planning(m.Name, e.Masker.Mask(step), done)
	}
}

func (e *Engine) emit(event Event) {
	if e.Emit == nil {
		return
	}
	event.Message = e.Masker.Mask(event.Message)
	e.emitting.Lock()
	defer e.emitting.Unlock()
	event.Time = time.Now()
	e.Emit(event)
}
