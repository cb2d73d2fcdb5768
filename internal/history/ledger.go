package history

import (
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
)

// A ledger follows each node from its plan to its last event.
type ledger struct {
	mu  sync.Mutex
	all []row
	// index finds a row by the subject of its events.
	index map[subject]int
}

type subject struct {
	node    string
	deposed bool
}

// A row is a node's write with what that replaces, or one removal.
type row struct {
	steps      []plan.Step
	provenance map[string]string
	// last is zero until the node has ended.
	last event.Event
}

func (r row) report() *plan.NodeReport {
	return (&plan.Plan{Prune: true, Steps: r.steps}).Report().Nodes[0]
}

func newLedger(planned *plan.Plan) *ledger {
	l := &ledger{index: map[subject]int{}}
	add := func(steps ...plan.Step) {
		l.index[subject{steps[0].Node, steps[0].Deposed}] = len(l.all)
		l.all = append(l.all, row{steps: steps})
	}
	byNode, removals := planned.Split()
	for _, steps := range byNode {
		add(steps.List()...)
	}
	for _, step := range removals {
		if planned.Prune {
			add(step)
		}
	}
	return l
}

func (l *ledger) change(about subject, edit func(*row)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i, found := l.index[about]; found {
		edit(&l.all[i])
	}
}

func (l *ledger) event(e event.Event) {
	if e.Event.Ends() {
		l.change(subject{e.Node, e.Deposed}, func(r *row) { r.last = e })
	}
}

func (l *ledger) replan(steps plan.NodeSteps, provenance map[string]string) {
	l.change(subject{node: steps.Write.Node}, func(r *row) { r.steps, r.provenance = steps.List(), provenance })
}

func (l *ledger) rows() []row {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all)
}

// changedState reports whether something that takes no write was done, such as an adoption.
func (l *ledger) changedState() bool {
	return slices.ContainsFunc(l.rows(), func(r row) bool {
		step, done := r.steps[0], r.last.Event == event.Healthy || r.last.Event == event.Unchanged
		return step.Settings || step.MovedFrom != "" || done && (step.Adopt || step.Unfinished)
	})
}
