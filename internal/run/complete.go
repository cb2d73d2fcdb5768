package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/internal/runner"
)

// A suspension is the turn of an incomplete node: one that is written, but cannot be
// healthy until a dependent, its completer, has installed something in it. The
// scheduler counts it as done, which lets the completer start. Every other dependent
// comes after the completer, whose task therefore ends only when the turn does.
type suspension struct {
	*turn
	// finish waits for the node's health, and records it.
	finish func(context.Context) error
}

// suspensions holds the turns that wait, by the names of their nodes.
type suspensions struct {
	mu     sync.Mutex
	byNode map[string]suspension
}

func (s *suspensions) add(waiting suspension) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNode == nil {
		s.byNode = map[string]suspension{}
	}
	s.byNode[waiting.node.Name] = waiting
}

// take removes and returns the turns that wait for a completer, or all if it is "".
func (s *suspensions) take(completer string) (taken []suspension) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.byNode)) {
		if waiting := s.byNode[name]; completer == "" || waiting.answer.completer == completer {
			taken = append(taken, waiting)
			delete(s.byNode, name)
		}
	}
	return taken
}

// resume ends the turns that waited for a node, and reports whether all went well.
func (c *convergence) resume(ctx context.Context, completer string) bool {
	ok := true
	for _, s := range c.suspended.take(completer) {
		ok = s.end(runner.Safely(func() error { return s.finish(ctx) })) && c.resume(ctx, s.node.Name) && ok
	}
	return ok
}

// abandon fails the turns whose completers never became healthy.
func (c *convergence) abandon() {
	for _, s := range c.suspended.take("") {
		s.end(fmt.Errorf("it still lacks %s, since %s did not finish", s.answer.Plan.Lacks, s.answer.completer))
	}
}

// findCompleter settles who installs what the answer's node lacks, and says so.
func (q *inquiry) findCompleter(a *answer) {
	if a.Plan == nil || a.Plan.Lacks == "" {
		return
	}
	if a.completer = q.completerOf(q.node.Name); a.completer == "" {
		a.Plan.Warnings = append(a.Plan.Warnings, fmt.Sprintf("it cannot be healthy without %s, and no dependent "+
			"starts until it is; if a node installs that, give it `completes: %q` and select it too", a.Plan.Lacks, q.node.Name))
		return
	}
	a.Plan.Notes = append(a.Plan.Notes, fmt.Sprintf("it cannot be healthy without %s, so %s runs first, "+
		"and what comes after that waits for both", a.Plan.Lacks, a.completer))
}
