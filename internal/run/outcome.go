package run

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
)

// ErrIncomplete ends a run in which a node failed or was skipped. The events
// have said which, and why.
var ErrIncomplete = errors.New("some nodes did not finish")

// An ApprovalError ends a run that has done all it could without an approval.
type ApprovalError struct {
	// Nodes are those that await one.
	Nodes []string
	// Rerun has what was to be run again, and has not been.
	Rerun []string
}

func (e *ApprovalError) Error() string {
	return "approval is needed for " + strings.Join(e.Nodes, ", ")
}

// A skip ends a node's turn with no fault of the node's own.
type skip struct {
	reason event.SkipReason
	// why is said of the node, and toOthers of what has to wait for it.
	why, toOthers string
}

func (s *skip) Error() string { return s.why }

// A tally notes why nodes did not finish. It is safe for concurrent use.
type tally struct {
	mu       sync.Mutex
	failed   bool
	awaiting []string
}

func (t *tally) noteFailure() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed = true
}

// awaitApproval returns the skip for a node that has none.
func (t *tally) awaitApproval(node string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.awaiting = append(t.awaiting, node)
	return &skip{event.AwaitsApproval, "it needs approval, from a prompt or a saved plan that shows the change in full", node + " awaits approval"}
}

// outcome is the error of a run whose tasks have all ended, and succeeded if ok is set.
func (t *tally) outcome(ctx context.Context, ok bool) error {
	switch {
	case ok:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !t.failed && len(t.awaiting) > 0:
		return &ApprovalError{Nodes: data.Union(t.awaiting)}
	}
	return ErrIncomplete
}
