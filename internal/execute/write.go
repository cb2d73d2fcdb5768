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
	var checks nodes.Values
	err := runner.Within(ctx, write.Node.Timeout, func(ctx context.Context) (err error) {
		checks, err = w.converge(ctx)
		return err
	})
	// A change that an earlier run left short of healthy is still a change.
	changed := write.Step.Action() != nodes.None || write.Step.Unfinished
	if err == nil && changed {
		err = w.soak(ctx, checks)
	}
	if err == nil {
		w.record.Phase, w.record.Needs = state.Healthy, write.Needs
		w.record.Claims = data.Union(write.Planned.Plan.Claims)
		if !write.Trusted {
			w.record.Confirmed = write.Confirmed
		}
		err = e.State.Put(ctx, w.record)
	}
	switch {
	case err != nil:
		return errors.Join(err, w.distrust(ctx))
	case changed:
		write.Events.Reached(event.Healthy)
	default:
		write.Events.Reached(event.Unchanged)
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

// converge writes the node if need be, and waits for it and for its checks,
// which it returns.
func (w *writing) converge(ctx context.Context) (checks nodes.Values, err error) {
	host := w.host(ctx, &w.record, w.Events)
	if w.Step.Op != plan.Verify {
		if err := w.Runner.Apply(ctx, w.Planned, host); err != nil {
			return checks, err
		}
		w.record.Phase = state.Applied
		if err := w.State.Put(ctx, w.record); err != nil {
			return checks, err
		}
		w.Events.Reached(event.Applied)
	}
	outputs := w.Planned.Plan.Outputs
	if !w.Trusted {
		if outputs, err = w.Runner.Await(ctx, w.Planned, host); err != nil {
			return checks, err
		}
	}
	result, err := w.Publish(outputs)
	w.record.Provided, w.record.Derived = outputs, result.Derived
	if w.record.Phase != state.Healthy {
		w.record.Phase = state.Applied
	}
	if err != nil || len(result.Checks.Data) > 0 || w.Node.Soak > 0 {
		// The outputs are real whatever comes of the rest.
		err = errors.Join(err, w.State.Put(ctx, w.record))
	}
	if err != nil {
		return checks, err
	}
	return result.Checks, w.awaitChecks(ctx, result.Checks)
}
