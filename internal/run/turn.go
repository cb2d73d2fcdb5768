package run

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/execute"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// A turn takes one node from its upstream being healthy to being healthy itself.
type turn struct {
	*convergence
	node *graph.Node
	// steps and answer are the preview's, until the node is planned again.
	steps  plan.NodeSteps
	answer *answer
	// dropped is the last answer whose plan has been let go.
	dropped *answer
	result  result
	events  event.Subject
	// hooks are the turns of the nodes whose `before` names this one.
	hooks []*turn

	// approval starts as the run's. reviewed is Request.Reviewed.
	approval *plan.Approval
	reviewed []byte
	// precedes is set for a hook that runs ahead of its subject.
	precedes bool
	// outdated is set once the answer may no longer hold, cleared once the node has the
	// approval that it asks for, wrote once a write has begun, and ended after its last event.
	outdated, cleared, wrote, ended bool
}

// take leaves the turn suspended if the node has a completer.
func (t *turn) take(ctx context.Context) error {
	return runner.Safely(func() error {
		if t.answer.Held != "" {
			return t.hold(ctx)
		}
		t.events.Reached(event.Checking)
		if t.answer.Err != nil {
			return t.answer.Err
		}
		t.result = t.progress.inherited(t.node)
		// The preview of a hook guessed what its subject would do, and on which outputs.
		t.outdated = t.node.Before != ""
		t.result.deviates = t.result.deviates || t.outdated
		return retrying(ctx, t.node.Retry, t.events.Warn, func() error {
			defer func() { t.outdated = true }()
			return t.attempt(ctx)
		})
	})
}

func (t *turn) attempt(ctx context.Context) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("interrupted before any write")
	}
	events := t.subject(t.steps.Write)
	if t.answer.Writes() {
		if err := t.begin(ctx); err != nil {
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
	t.answer.planned.Call.Because, t.answer.planned.Call.Run = step.Because, t.history.Describe()
	if t.store.Encrypts() {
		t.answer.planned.Call.Because = plan.WithoutValues(step.Because) // A driver may publish them.
	}
	write := execute.Write{
		Step: step, Node: t.node, Planned: t.answer.planned, Trusted: t.answer.trusted,
		Digest: t.answer.Digest, Needs: t.progress.ids(upstreamNames(t.node)), Hosts: t.progress.ids(plan.Hosts(t.node)),
		Origins: t.answer.origins, Confirmed: t.result.lastWrite, Publish: t.publish, Events: events,
	}
	if err := t.write(ctx, write); err != nil {
		return err
	}
	t.result.lastWrite = max(t.result.lastWrite, t.executor.State.Get(step.Record).Written)
	t.result.writtenThisRun = t.result.writtenThisRun || t.wrote
	t.progress.set(t.node.Name, t.result)
	return nil
}

// prepare gets the node's steps approved, and its hooks run.
func (t *turn) prepare(ctx context.Context) error {
	if err := t.resolve(ctx); err != nil {
		return err
	}
	if !t.wrote {
		t.history.Replan(t.steps, t.answer.provenance())
	}
	if err := t.passGate(ctx); err != nil || !t.answer.Writes() {
		return err
	}
	if err := t.values.Confirm(t.node.Name, t.progress.outputs); err != nil {
		return err
	}
	if ran, err := t.runHooks(ctx); err != nil || !ran {
		return err
	}
	t.outdated = true
	return t.prepare(ctx)
}

// begin precedes each write.
func (t *turn) begin(ctx context.Context) error {
	err := t.history.Begin(ctx)
	t.wrote, t.reviewed = t.wrote || err == nil, nil
	return err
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

// end reports whether the node's dependents may go on.
func (t *turn) end(err error) bool {
	t.answer.planned.Discard()
	if err != nil && !t.ended {
		t.fail(t.events, t.node.Name, t.steps.Write.Record, err)
	}
	if t.ended = true; err != nil {
		return false
	}
	// A held node that nothing needs was not looked at.
	t.result.healthy = t.result.outputs != nil
	t.progress.set(t.node.Name, t.result)
	return true
}

// replace deals with the object that the node replaces, if any.
func (t *turn) replace(ctx context.Context) error {
	if t.steps.Removal == nil {
		return nil
	}
	removal := new(*t.steps.Removal)
	removal.Approval = "" // It has passed the gate with the node's write.
	if !removal.First {
		if err := t.executor.Depose(ctx, *removal); err != nil {
			return err
		}
		t.setRemoval(removal.Record, removal)
		return nil
	}
	if err := t.dropPlan(); err != nil {
		return err
	}
	t.subject(*removal).Queued(nil)
	if t.remove(ctx, *removal) != nil {
		return errors.New("the object that it replaces could not be deleted")
	}
	if err := t.planAgain(ctx, &inquiry{inputs: t.answer.Inputs, id: removal.Successor}); err != nil {
		return err
	}
	return t.passGate(ctx)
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
