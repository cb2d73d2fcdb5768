package run

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/schedule"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A listing is what a recorded node holds, and the call that reached it.
type listing struct {
	plan.Contents
	call  runner.Call
	route placement.Route
}

// list asks a driver what removing a record would destroy.
func (p *parts) list(ctx context.Context, record *state.Record) (found listing) {
	onDelete := p.records.OnDelete(p.records.Get(record.ID))
	if onDelete == nodes.Keep {
		// What is kept need not be reached, so no credential is fetched for it.
		found.Contents = p.listKept(ctx, record)
		return found
	}
	found.Err = runner.Safely(func() error {
		found.route = p.credentials.Route(ctx, record)
		return runner.Within(ctx, max(runner.Timeout(record), runner.LeastPlanTime), func(ctx context.Context) (err error) {
			found.call, err = found.route.Find(ctx, func(call runner.Call) (err error) {
				call.OnDelete = onDelete
				found.Plan, err = p.executor.Runner.PlanDelete(ctx, call)
				return err
			})
			found.call.OnDelete = onDelete
			return err
		})
	})
	return found
}

func (p *parts) listKept(ctx context.Context, record *state.Record) (contents plan.Contents) {
	contents.Plan, contents.Err = p.executor.Runner.PlanDelete(ctx, runner.Call{
		Kind: record.Kind, ID: record.ID, Node: record.Name, Inputs: record.Inputs, Prior: record,
		Recorded: true, OnDelete: nodes.Keep,
	})
	return contents
}

// listAll lists records side by side, by ID.
func (p *parts) listAll(ctx context.Context, records []*state.Record) map[string]plan.Contents {
	var mu sync.Mutex
	contents := map[string]plan.Contents{}
	tasks := make([]*schedule.Task, len(records))
	for i, record := range records {
		tasks[i] = &schedule.Task{Name: record.Name, Run: func(ctx context.Context) bool {
			p.User.Planning(record.Name, "listing what it holds", false)
			defer p.User.Planning(record.Name, "", true)
			found := p.list(ctx, record)
			mu.Lock()
			defer mu.Unlock()
			contents[record.ID] = found.Contents
			return true
		}}
	}
	schedule.Run(ctx, tasks, p.Parallel, "")
	return contents
}

// A remover takes approved removal steps.
type remover struct {
	*parts
	planner  *plan.Planner
	approval *plan.Approval
	tally    *tally
}

// fail ends a subject of events with an error, or a skip. id is that of its record.
func (r remover) fail(events event.Subject, node, id string, err error) {
	if skipped, ok := errors.AsType[*skip](err); ok {
		events.Skipped(skipped.reason, skipped.why)
		return
	}
	r.tally.noteFailure()
	events.Failed(problem.Locate(r.Env, node, err), r.logs.Failed(id, err))
}

func (p *parts) subject(step plan.Step) event.Subject {
	return p.events.About(event.Event{Node: step.Node, Kind: step.Kind, Deposed: step.Deposed, Action: step.Action()})
}

// removeAll takes steps that are in order, each after its dependents are gone.
// hold may give a reason to leave one for a later run.
func (r remover) removeAll(ctx context.Context, steps []plan.Step, hold func(plan.Step) string) bool {
	tasks, byRecord := make([]*schedule.Task, len(steps)), map[string]*schedule.Task{}
	for i, step := range steps {
		events := r.subject(step)
		tasks[i] = &schedule.Task{Name: step.Node, Skip: events.Skipped, Run: func(ctx context.Context) bool {
			if why := hold(step); why != "" {
				events.Skipped(event.DependentRemains, why)
				return false
			}
			err := r.remove(ctx, step)
			explainSkip(tasks[i], err)
			return err == nil
		}}
		byRecord[step.Record] = tasks[i]
		events.Queued(link(tasks[i], step, byRecord))
	}
	return schedule.Run(ctx, tasks, r.Parallel, event.DependentRemains)
}

// remove takes one step, and reports its error as an event too.
func (r remover) remove(ctx context.Context, approved plan.Step) error {
	events := r.subject(approved)
	var retry *graph.Retry
	if node := r.Env.Node(approved.Node); node != nil {
		retry = node.Retry
	}
	err := retrying(ctx, retry, events.Warn, func() error {
		return runner.Safely(func() error { return r.attemptRemoval(ctx, &approved, events) })
	})
	if err != nil {
		r.fail(events, approved.Node, approved.Record, err)
	}
	return err
}

// attemptRemoval refuses a node that now holds more than was approved. A step that
// passes the gate takes the place of the approved one.
func (r remover) attemptRemoval(ctx context.Context, approved *plan.Step, events event.Subject) error {
	record := r.executor.State.Get(approved.Record)
	found := r.list(ctx, record)
	if found.Err != nil {
		return found.Err
	}
	step, err := r.planner.Relist(*approved, found.Contents)
	if err != nil {
		return err
	}
	warnAnew(events, step, *approved)
	if !step.Gated() {
		err = r.consent(ctx, events, r.approval.Recheck(step, *approved), step)
	} else if err = r.gate(ctx, step); err == nil {
		*approved, approved.Approval = step, ""
	}
	if err == nil {
		err = r.history.Begin(ctx)
	}
	if err != nil {
		return err
	}
	limit := runner.Timeout(record)
	if node := r.records.Declared(record.ID); node != nil && node.Kind == record.Kind {
		limit = node.Timeout
	}
	return found.route.Explain(r.executor.Remove(ctx, step, found.call, limit, events))
}

// gate returns a skip unless a node's steps were shown in full, or are approved now.
func (r remover) gate(ctx context.Context, steps ...plan.Step) error {
	if r.approval.ShowedInFull(steps...) || r.reconsider(ctx, steps) {
		return nil
	}
	return r.tally.awaitApproval(steps[0].Node)
}

func (r remover) reconsider(ctx context.Context, steps []plan.Step) bool {
	return !r.Yes && r.User.Reconsider(ctx, (&plan.Plan{Environment: r.Env.Name, Prune: true, Steps: steps}).Report())
}

// consent settles what steps destroy that the plan did not show. If a flag covers
// that it is announced, and otherwise the user is asked.
func (r remover) consent(ctx context.Context, events event.Subject, unseen plan.Unseen, steps ...plan.Step) error {
	switch {
	case len(unseen.Things) == 0:
	case unseen.Allowed:
		events.Warn("it destroys what the plan could not show: " + strings.Join(unseen.Things, ", "))
	case !r.reconsider(ctx, steps):
		return unseen.Refusal()
	}
	return nil
}
