package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Write is a write step, with what carrying it out takes.
type Write struct {
	Step plan.Step
	Node *graph.Node
	// Planned is the driver's plan that the step was made from. If Trusted is set,
	// it only repeats the record, and no driver is called.
	Planned *runner.Planned
	Trusted bool

	// These go into the record, which explains them. Hosts are added to its own.
	Digest       string
	Needs, Hosts []string
	Origins      []state.Origin
	Confirmed    uint64

	// Publish receives the node's real outputs, and returns what the file makes of them.
	Publish func(outputs nodes.Values) (graph.Result, error)
	Events  event.Subject
}

// A writing is one Write under way.
type writing struct {
	Executor
	Write
	// record is the node's record as it will next be stored.
	record state.Record
}

// Write takes a node from its approved step to being recorded as healthy.
func (e Executor) Write(ctx context.Context, write Write) error {
	w := &writing{Executor: e, Write: write}
	if err := w.intend(ctx); err != nil {
		return err
	}
	return w.conclude(ctx, w.converge)
}

// Begin is Write for a node that cannot be healthy until a dependent has run. It
// writes the node and publishes its outputs, and returns the rest of the work.
func (e Executor) Begin(ctx context.Context, write Write) (finish func(context.Context) error, err error) {
	w := &writing{Executor: e, Write: write}
	if err := w.intend(ctx); err != nil {
		return nil, err
	}
	w.Planned.Call.Partial = true
	err = runner.Within(ctx, write.Node.Timeout, func(ctx context.Context) error {
		_, err := w.converge(ctx)
		return err
	})
	w.Planned.Call.Partial = false
	if err != nil {
		return nil, errors.Join(err, w.distrust(ctx))
	}
	w.record.Phase = state.Applied
	return func(ctx context.Context) error { return w.conclude(ctx, w.observe) }, e.State.Put(ctx, w.record)
}

// conclude does some work that yields the node's checks, waits for those, and
// records the node as healthy.
func (w *writing) conclude(ctx context.Context, work func(context.Context) (nodes.Values, error)) error {
	var checks nodes.Values
	err := runner.Within(ctx, w.Node.Timeout, func(ctx context.Context) (err error) {
		if checks, err = work(ctx); err != nil {
			return err
		}
		return w.awaitChecks(ctx, checks)
	})
	// A change that an earlier run left short of healthy is still a change.
	changed := w.Step.Action() != nodes.None || w.Step.Unfinished
	if err == nil && changed {
		err = w.soak(ctx, checks)
	}
	if err == nil {
		w.record.Phase, w.record.Needs = state.Healthy, w.Needs
		w.record.Claims = data.Union(w.Planned.Plan.Claims)
		if !w.Trusted {
			w.record.Confirmed = w.Confirmed
		}
		err = w.State.Put(ctx, w.record)
	}
	switch {
	case err != nil:
		return errors.Join(err, w.distrust(ctx))
	case changed:
		w.Events.Reached(event.Healthy)
	default:
		w.Events.Reached(event.Unchanged)
	}
	return nil
}

// distrust sees to it that no later run trusts a failed node without looking at it.
func (w *writing) distrust(ctx context.Context) error {
	stored := *w.State.Get(w.record.ID)
	if stored.Phase != state.Healthy || ctx.Err() != nil {
		return nil
	}
	stored.Phase = state.Applied
	return w.State.Put(ctx, stored)
}

// intend prepares the node's record, and stores it if a write will follow.
func (w *writing) intend(ctx context.Context) error {
	step, call, planned, record := w.Step, w.Planned.Call, w.Planned.Plan, &w.record
	*record = state.Record{ID: step.Record, Kind: step.Kind, Phase: state.Applied}
	if call.Prior != nil {
		*record = *w.State.Get(step.Record)
	}
	writes := step.Op != plan.Verify
	edited := record.Digest != w.Digest || !data.Equal(record.Inputs.Data, call.Inputs.Data)
	if planned.Source != nil && (writes || edited || record.Source == "") {
		if err := w.keepSource(ctx); err != nil {
			return fmt.Errorf("recording its source: %w", err)
		}
	}
	if planned.Memo != nil {
		record.Memo = planned.Memo
	}
	record.Adopted = record.Adopted || step.Adopt && !planned.AdoptsEach
	record.Name, record.Deposed, record.Successor, record.Outlasts = step.Node, false, "", nil
	record.Inputs, record.Digest, record.Origins, record.Commands = call.Inputs, w.Digest, w.Origins, 0
	record.Protect, record.OnDelete, record.Timeout = step.Protect, step.OnDelete, w.Node.Timeout.String()
	record.Approval, record.Job = step.Approval, nil // The plan has told of a Job that was lost.
	// Until the node is healthy it may still use, and own, what it did before.
	record.Needs, record.Claims = data.Union(record.Needs, w.Needs), data.Union(record.Claims, planned.Claims)
	// A node stays in its cluster even when the file stops saying who made it.
	record.Hosts = slices.DeleteFunc(data.Union(record.Hosts, w.Hosts), func(id string) bool { return w.State.Get(id) == nil })
	if writes {
		record.Phase, record.Written = state.Applying, w.State.Tick()
	}
	if writes || call.Prior == nil || call.Prior.Deposed {
		return w.State.Put(ctx, *record)
	}
	return nil
}

func (w *writing) keepSource(ctx context.Context) error {
	archive, err := w.Planned.Plan.Source()
	if err != nil {
		return err
	}
	w.record.Source, err = w.State.PutSource(ctx, archive)
	return err
}

// converge writes the node if need be, and observes it.
func (w *writing) converge(ctx context.Context) (checks nodes.Values, err error) {
	if w.Step.Op != plan.Verify {
		if err := w.Runner.Apply(ctx, w.Planned, w.host(ctx, &w.record, w.Events)); err != nil {
			return checks, err
		}
		w.record.Phase = state.Applied
		if err := w.State.Put(ctx, w.record); err != nil {
			return checks, err
		}
		w.Events.Reached(event.Applied)
	}
	return w.observe(ctx)
}

// observe waits for the node's outputs and publishes them. It returns the node's checks.
func (w *writing) observe(ctx context.Context) (checks nodes.Values, err error) {
	outputs := w.Planned.Plan.Outputs
	if !w.Trusted {
		if outputs, err = w.Runner.Await(ctx, w.Planned, w.host(ctx, &w.record, w.Events)); err != nil {
			return checks, err
		}
	}
	result, err := w.Publish(outputs)
	w.record.Provided, w.record.Derived, w.record.NoOutputs = outputs, result.Derived, len(outputs.Data) == 0
	if w.record.Phase != state.Healthy {
		w.record.Phase = state.Applied
	}
	if err != nil || len(result.Checks.Data) > 0 || w.Node.Soak > 0 {
		// The outputs are real whatever comes of the rest.
		err = errors.Join(err, w.State.Put(ctx, w.record))
	}
	return result.Checks, err
}
