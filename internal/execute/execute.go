// Package execute carries out one step of a plan. It decides nothing: the step
// says what to do, and has been approved.
//
// A record goes through the phases applying, applied and healthy, or through
// deleting, and each phase is durable before the work that it announces. Recovery
// from a crash is therefore just another run.
package execute

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
)

// An Executor records, and has a Runner do the rest. It is safe for concurrent use.
type Executor struct {
	State  *state.Current
	Runner runner.Runner
}

// Depose records that a removal step's object no longer stands for its node.
// The step's choice between keep and destroy is stored with it, for whichever run
// removes it.
func (e Executor) Depose(ctx context.Context, step plan.Step) error {
	record := *e.State.Get(step.Record)
	record.Deposed, record.Successor = true, step.Successor
	record.OnDelete, record.Outlasts = step.OnDelete, step.Outlasts
	return e.State.Put(ctx, record)
}

// Release lets the driver of a healthy node give up what its dependents no longer use.
func (e Executor) Release(ctx context.Context, planned *runner.Planned, limit time.Duration, events event.Subject) error {
	record := *e.State.Get(planned.Call.ID)
	return runner.Within(ctx, limit, func(ctx context.Context) error {
		return e.Runner.Release(ctx, planned, e.host(ctx, &record, events))
	})
}

// Remove carries out a removal step. The call reaches the recorded object.
func (e Executor) Remove(ctx context.Context, step plan.Step, call runner.Call, limit time.Duration, events event.Subject) error {
	record := *e.State.Get(step.Record)
	if step.Op == plan.Destroy {
		events.Reached(event.Started)
		if err := e.destroy(ctx, record, call, limit, events); err != nil {
			return err
		}
	}
	if step.Keeps() {
		if err := e.State.Forget(ctx, &record); err != nil {
			return err
		}
		events.Reached(event.Forgotten)
		return nil
	}
	if err := e.State.Remove(ctx, record.ID); err != nil {
		return err
	}
	events.Reached(event.Deleted)
	return nil
}

func (e Executor) destroy(ctx context.Context, record state.Record, call runner.Call, limit time.Duration, events event.Subject) error {
	before := record.Phase
	record.Phase = state.Deleting
	if err := e.State.Put(ctx, record); err != nil {
		return err
	}
	host := e.host(ctx, &record, events)
	err := runner.Within(ctx, limit, func(ctx context.Context) error { return e.Runner.Delete(ctx, call, host) })
	if problem.IsRefusal(err) {
		// The deletion never began, so there is nothing for a later run to finish.
		record.Phase = before
		err = errors.Join(err, e.State.Put(ctx, record))
	}
	return err
}

// Host lets a runner save a memo, or a Job, into record.
func (e Executor) Host(ctx context.Context, record *state.Record) runner.Host {
	return runner.Host{
		Save: func(memo json.RawMessage) error {
			record.Memo = memo
			return e.State.Put(ctx, *record)
		},
		Track: func(job *state.Job) error {
			record.Job = job
			return e.State.Put(ctx, *record)
		},
	}
}

// host is Host through which a driver can report too.
func (e Executor) host(ctx context.Context, record *state.Record, events event.Subject) runner.Host {
	host := e.Host(ctx, record)
	host.Progress, host.Warn = events.Progress, events.Warn
	return host
}
