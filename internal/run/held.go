package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// previewHeld answers for a paused or excluded node. The file's edition of it is not
// planned, since it may be held because that fails.
func (v *preview) previewHeld(ctx context.Context, q *inquiry, held plan.Held) *answer {
	q.inputs, _ = v.values.Inputs(q.node.Name, q.progress.outputs) // They only serve the note below.
	a := q.unanswered()
	a.Held, a.trusted = held, true
	a.Plan = &nodes.Plan{Action: nodes.None, Outputs: nodes.Values{Unknown: []nodes.Path{{}}}}
	if q.record != nil {
		a.Plan.Claims = q.record.Claims
		if edited := unappliedEdits(q.record, a); len(edited) > 0 {
			a.Notes = []string{"not applied: changes to " + problem.Few(edited)}
		}
	}
	if q.node.Before != "" && v.isAboutToChange(q.node.Before) {
		a.Warnings = append(a.Warnings, fmt.Sprintf("%s changes without it having run", q.node.Before))
	}
	if !v.hasDependents(q.node) {
		return a
	}
	a.Warnings = append(a.Warnings, v.unregistered(q.node)...)
	unhealthy := unusable(q.record, q.node)
	if unhealthy == nil {
		if a.Plan.Outputs = q.record.Provided; !v.TrustState {
			seen := v.credentials.Observe(ctx, q.record)
			a.Plan.Outputs, unhealthy = seen.Outputs, seen.Unhealthy
		}
	}
	if unhealthy != nil {
		a.Warnings = append(a.Warnings, fmt.Sprintf("its dependents will be skipped, since it is not healthy: %v", unhealthy))
	}
	return a
}

func unappliedEdits(record *state.Record, a *answer) (edited []string) {
	data.EachDiff(plan.WithoutRunner(record.Inputs), plan.WithoutRunner(a.Inputs), func(path nodes.Path, change nodes.Change) {
		if !change.Unknown && !(nodes.Path{plan.ClusterField}).Covers(path) && !slices.ContainsFunc(a.Inputs.Volatile, path.Overlaps) {
			edited = append(edited, change.Path)
		}
	})
	if record.Digest != a.Digest {
		edited = append(edited, "its source files")
	}
	return edited
}

// unusable says why a record cannot stand for a held node, whatever its object's health.
func unusable(record *state.Record, node *graph.Node) error {
	switch {
	case !hasOutputs(record):
		return errors.New("it has never been applied")
	case record.Kind != node.Kind:
		return fmt.Errorf("it is recorded as a %s node", record.Kind)
	case record.Phase == state.Applying || record.Phase == state.Deleting:
		return errors.New("its last change did not finish")
	}
	return nil
}

// hasDependents reports whether a node that will have a turn needs this one.
func (v *preview) hasDependents(node *graph.Node) bool {
	return slices.ContainsFunc(v.planner.Nodes(), func(other *graph.Node) bool {
		return slices.Contains(upstreamNames(other), node.Name)
	})
}

// hold is the turn of a paused or excluded node. It returns a skip unless the node's
// dependents may go on.
func (t *turn) hold(ctx context.Context) error {
	name, held := t.node.Name, t.answer.Held
	record, reason := t.records.Of(name), event.SkipReason(held)
	if !t.preview.hasDependents(t.node) {
		t.events.Skipped(reason, "it is "+string(held))
		return nil
	}
	t.events.Reached(event.Checking)
	seen := t.progress.with(name, result{})
	unhealthy := unusable(record, t.node)
	if unhealthy == nil {
		record = t.executor.State.Get(record.ID)
		unhealthy = t.probe(ctx, record, seen)
	}
	if unhealthy != nil {
		t.tally.noteFailure()
		t.events.Skipped(reason, fmt.Sprintf("it is %s, and not healthy: %v", held, unhealthy))
		t.ended = true
		return &skip{reason: event.UpstreamUnhealthy, toOthers: fmt.Sprintf("%s is %s, and not healthy", name, held)}
	}
	t.result = t.progress.inherited(t.node)
	t.result.id, t.result.outputs, t.result.deviates = record.ID, seen.get(name).outputs, true
	t.result.lastWrite = max(t.result.lastWrite, record.Written)
	t.events.Skipped(reason, "it is "+string(held)+", and healthy")
	return nil
}
