package run

import (
	"context"
	"slices"

	"github.com/orchestrate/orchestrate/internal/state"
)

// release lets drivers give up what they held for dependents that are now without it.
// A failure only warns: holding on is safe, and the next plan shows it again.
func (c *convergence) release(ctx context.Context) {
	for _, node := range c.planner.Nodes() {
		t := c.turns[node.Name]
		if ctx.Err() != nil || !t.result.healthy || !t.answer.Plan.Releases {
			continue
		}
		if slices.ContainsFunc(c.records.Downstream(t.result.id), c.isBehind) {
			continue
		}
		if err := c.executor.Release(ctx, t.answer.planned, node.Timeout, t.events); err != nil {
			t.events.Warn(err.Error())
		}
	}
}

// isBehind reports whether a record's object may still be as an earlier run left it.
func (c *convergence) isBehind(record *state.Record) bool {
	now, node := c.executor.State.Get(record.ID), c.records.Declared(record.ID)
	if now == nil {
		return false
	}
	return node == nil || now.Deposed || !c.progress.get(node.Name).healthy || c.planner.Held(node.Name) != ""
}
