package run

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/execute"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// A convergence is the pass that carries out an approved plan.
type convergence struct {
	remover
	preview  *preview
	progress *progress
	// prompted is set if time has passed at a prompt since the preview.
	prompted  bool
	suspended suspensions

	mu sync.Mutex
	// removals are the approved removal steps that wait for prune, by record ID.
	removals map[string]plan.Step
}

// A turn takes one node from its upstream being healthy to being healthy itself.
type turn struct {
	*convergence
	node *graph.Node
	// steps and answer are the preview's, until the node is planned again.
	steps  plan.NodeSteps
	answer *answer
	result result
	events event.Subject
}

// take leaves the turn suspended if the node has a completer.
func (t *turn) take(ctx context.Context) error {
	t.events.Reached(event.Checking)
	t.result = t.progress.inherited(t.node)
	if err := t.resolve(ctx); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("interrupted before any write")
	}
	events := t.subject(t.steps.Write)
	writes := t.answer.Writes()
	if writes {
		if err := t.values.Confirm(t.node.Name, t.progress.outputs); err != nil {
			return err
		}
		events.Reached(event.Started)
	}
	if err := t.replace(ctx); err != nil {
		return err
	}
	step := t.steps.Write
	// A deposed record that the node takes up again is no longer to be removed.
	t.setRemoval(step.Record, nil)
	t.result.id = step.Record
	t.progress.set(t.node.Name, t.result)
	write := execute.Write{
		Step: step, Node: t.node, Planned: t.answer.planned, Trusted: t.answer.trusted,
		Digest: t.answer.Digest, Needs: t.progress.ids(upstreamNames(t.node)), Hosts: t.progress.ids(plan.Hosts(t.node)),
		Origins: t.answer.origins, Confirmed: t.result.lastWrite, Publish: t.publish, Events: events,
	}
	if err := t.write(ctx, write); err != nil {
		return err
	}
	t.result.lastWrite = max(t.result.lastWrite, t.executor.State.Get(step.Record).Written)
	t.result.writtenThisRun = t.result.writtenThisRun || writes
	t.progress.set(t.node.Name, t.result)
	return nil
}

func (t *turn) write(ctx context.Context, write execute.Write) error {
	if t.answer.completer == "" {
		return t.executor.Write(ctx, write)
	}
	finish, err := t.executor.Begin(ctx, write)
	if err == nil {
		t.events.Progress("waiting for " + t.answer.completer + " to install " + t.answer.Plan.Lacks)
		t.suspended.add(suspension{t, finish})
	}
	return err
}

// end reports whether the turn has left the node healthy.
func (t *turn) end(err error) bool {
	t.answer.planned.Discard()
	if err != nil {
		t.fail(t.events, t.node.Name, t.steps.Write.Record, err)
		return false
	}
	t.result.healthy = true
	t.progress.set(t.node.Name, t.result)
	return true
}

// resolve settles the node's steps against its real inputs, and gets them approved.
func (t *turn) resolve(ctx context.Context) (err error) {
	previewed := t.answer
	if previewed.Err != nil {
		return previewed.Err
	}
	inputs := previewed.Inputs
	if t.result.deviates = t.result.deviates || !inputs.IsKnown(); t.result.deviates {
		if inputs, err = t.values.Inputs(t.node.Name, t.progress.outputs); err != nil {
			return err
		}
	}
	if !inputs.IsKnown() {
		return nodes.Refuse(inputs.Unknown[0], "%s is still unknown although its upstream is healthy; "+
			"check the outputs that it refers to", inputs.Unknown[0])
	}
	if previewed.planned != nil && !t.prompted && !t.result.writtenThisRun &&
		time.Since(previewed.planned.Made) < placement.MaxAge && data.Text(inputs) == data.Text(previewed.Inputs) {
		// Nothing has happened that could outdate the steps that were approved.
		return nil
	}
	if err := t.records.RefuseRename(t.node, inputs); err != nil {
		return err
	}
	q := &inquiry{inputs: inputs, id: t.records.NewID(t.node), reviewed: t.approval.Replay(t.node.Name)}
	if record := t.records.Of(t.node.Name); record != nil {
		q.record = t.executor.State.Get(record.ID)
	}
	if q.reviewed == nil && t.approval.Exact() {
		if q.reviewed, err = t.preview.replay(t.node.Name); err != nil {
			return err
		}
	}
	return t.planAgain(ctx, q)
}

// planAgain puts a new finding through the planner and the approval.
func (t *turn) planAgain(ctx context.Context, q *inquiry) error {
	q.parts, q.progress, q.node = t.parts, t.progress, t.node
	q.shown, q.host = t.approval.Exact(), runner.Host{Progress: t.events.Progress}
	found, err := q.ask(ctx)
	if err != nil {
		return err
	}
	t.answer.planned.Discard()
	t.answer = found
	if err := t.preview.owners.Take(&found.Finding); err != nil {
		return err
	}
	before := t.steps.Write
	if t.steps, err = t.planner.Resolve(&found.Finding); err != nil {
		return err
	}
	warnAnew(t.events, t.steps.Write, before)
	unseen, err := t.approval.Check(t.steps, t.result.writtenThisRun)
	if err != nil {
		return err
	}
	steps := []plan.Step{t.steps.Write}
	if t.steps.Removal != nil {
		steps = append(steps, *t.steps.Removal)
	}
	return t.consent(ctx, t.events, unseen, steps...)
}

func warnAnew(events event.Subject, step, before plan.Step) {
	for _, warning := range step.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			events.Warn(warning)
		}
	}
}

// replace deals with the object that the node replaces, if any.
func (t *turn) replace(ctx context.Context) error {
	removal := t.steps.Removal
	if removal == nil {
		return nil
	}
	if !removal.First {
		if err := t.executor.Depose(ctx, *removal); err != nil {
			return err
		}
		t.setRemoval(removal.Record, removal)
		return nil
	}
	t.subject(*removal).Queued(nil)
	if !t.remove(ctx, *removal) {
		return errors.New("the object that it replaces could not be deleted")
	}
	return t.planAgain(ctx, &inquiry{inputs: t.answer.Inputs, id: removal.Successor})
}

func (c *convergence) setRemoval(id string, step *plan.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.removals, id); step != nil {
		c.removals[id] = *step
	}
}

// publish hands the node's real outputs to the evaluator, and so to its dependents.
func (t *turn) publish(outputs nodes.Values) (graph.Result, error) {
	if !t.answer.trusted {
		// A credential may have been issued when the plan was made.
		t.credentials.Saw(t.result.id, outputs, t.answer.planned.Made)
	}
	planned, known := t.preview.progress.outputs(t.node.Name)
	t.result.outputs = &outputs
	t.result.deviates = t.result.deviates || !known || data.Text(outputs) != data.Text(planned)
	t.progress.set(t.node.Name, t.result)
	return t.values.Result(t.node.Name, t.progress.outputs)
}
