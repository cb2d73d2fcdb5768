package run

import (
	"context"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// resolve settles the node's steps against its real inputs, and gets them approved.
func (t *turn) resolve(ctx context.Context) (err error) {
	inputs := t.answer.Inputs
	if t.result.deviates = t.result.deviates || !inputs.IsKnown(); t.result.deviates {
		if inputs, err = t.values.Inputs(t.node.Name, t.progress.outputs); err != nil {
			return err
		}
	}
	if !inputs.IsKnown() {
		return nodes.Refuse(inputs.Unknown[0], "%s is still unknown although its upstream is healthy; "+
			"check the outputs that it refers to", inputs.Unknown[0])
	}
	if planned := t.answer.planned; planned != nil && !planned.OnlyShown && !t.prompted && !t.outdated && !t.result.writtenThisRun &&
		time.Since(planned.Made) < placement.MaxAge && data.Text(inputs) == data.Text(t.answer.Inputs) {
		// Nothing has happened that could outdate the steps that were approved.
		return nil
	}
	if err := t.records.RefuseRename(t.node, inputs); err != nil {
		return err
	}
	if err := t.dropPlan(); err != nil {
		return err
	}
	q := &inquiry{inputs: inputs, id: t.records.NewID(t.node), reviewed: t.reviewed}
	if record := t.records.Of(t.node.Name); record != nil {
		q.record = t.executor.State.Get(record.ID)
	}
	// An attempt that failed may have left a new record, which the next one goes on from.
	if begun := t.executor.State.Get(t.result.id); begun != nil {
		q.record = begun
	}
	return t.planAgain(ctx, q)
}

// dropPlan lets go of a plan that is to be made again, and keeps what the next one has to repeat.
// A plan may hold a runner's pod, whose room the next Job needs.
func (t *turn) dropPlan() (err error) {
	if t.reviewed == nil && t.approval.Exact() && !t.wrote && t.dropped != t.answer {
		t.reviewed, err = t.answer.replay()
	}
	t.dropped = t.answer
	t.answer.planned.Discard()
	return err
}

// planAgain puts a new finding through the planner and the approval.
func (t *turn) planAgain(ctx context.Context, q *inquiry) error {
	q.parts, q.progress, q.node, q.precedes = t.parts, t.progress, t.node, t.precedes
	q.proceeds = true
	q.shown, q.host = t.approval.Exact(), runner.Host{Progress: t.events.Progress}
	found, err := q.ask(ctx)
	if err != nil {
		return err
	}
	t.answer = found
	if err := t.preview.owners.Take(&found.Finding); err != nil {
		return err
	}
	before := t.steps.Write
	if t.steps, err = t.planner.Resolve(&found.Finding); err != nil {
		return err
	}
	t.steps.Write.Because = before.Because // Only the preview traces causes.
	warnAnew(t.events, t.steps.Write, before)
	unseen, err := t.approval.Check(t.steps, t.result.writtenThisRun)
	if t.result.id != "" {
		unseen, err = t.approval.CheckRemainder(t.steps)
	}
	if err != nil || t.steps.Gated() && !t.cleared {
		return err // At the gate, all of it is shown anyway.
	}
	return t.consent(ctx, t.events, unseen, t.steps.List()...)
}

// passGate returns a skip unless the node has the approval that its `approval` asks for.
func (t *turn) passGate(ctx context.Context) error {
	if t.cleared || !t.steps.Gated() {
		return nil
	}
	steps := t.steps.List()
	if err := t.gate(ctx, steps...); err != nil {
		return err
	}
	t.cleared, t.approval = true, t.planner.ApproveOnly(steps)
	t.reviewed = nil // What the user has seen last is what a further plan has to repeat.
	return nil
}

func warnAnew(events event.Subject, step, before plan.Step) {
	for _, warning := range step.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			events.Warn(warning)
		}
	}
}
