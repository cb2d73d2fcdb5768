package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/schedule"
	"github.com/orchestrate/orchestrate/nodes"
)

// A preview is the pass that plans each selected node against its upstream's
// planned outputs, and writes nothing.
type preview struct {
	*parts
	planner *plan.Planner
	// reviewed is the approval of a saved plan, or nil.
	reviewed *plan.Approval
	// unselected holds the results of an --only node's ancestors.
	unselected map[string]result
	progress   *progress
	// answers holds an *answer by node name.
	answers sync.Map

	plan   *plan.Plan
	owners *plan.Owners
}

// newPreview returns a preview that has yet to run, and must be closed.
func (p *parts) newPreview() (*preview, error) {
	planner, err := plan.ForUp(p.records, p.Options.Options, p.Masker)
	if err == nil {
		p.completerOf = planner.Completer
		p.reruns, err = planner.Reruns(func(node string) bool { return p.declarations[node].Reruns })
	}
	return &preview{parts: p, planner: planner}, err
}

// close discards the plans that were not used.
func (v *preview) close() {
	for _, a := range v.answers.Range {
		a.(*answer).planned.Discard()
	}
}

func (v *preview) answer(node string) *answer {
	found, _ := v.answers.Load(node)
	a, _ := found.(*answer)
	return a
}

// run makes the plan. The error lists what forbids the whole run, and leaves the
// plan nil if there is none to show. Without listLeftovers, orphans and deposed
// objects are not contacted.
func (v *preview) run(ctx context.Context, listLeftovers bool) error {
	v.progress = newProgress(nil)
	selected := v.planner.Nodes()
	isHeld := func(node *graph.Node) bool { return v.planner.Held(node.Name) != "" }
	if err := v.values.Secrets.Need(ctx, neededSecrets(selected, isHeld)...); err != nil {
		return err
	}
	warnings, err := v.observeAncestors(ctx)
	if err != nil {
		return err
	}
	schedule.Run(ctx, nodeTasks(selected, func(ctx context.Context, node *graph.Node) {
		v.User.Planning(node.Name, "planning", false)
		defer v.User.Planning(node.Name, "", true)
		v.previewNode(ctx, node)
	}), v.Parallel, "")
	if ctx.Err() != nil {
		return ctx.Err()
	}
	findings := make([]*plan.Finding, len(selected))
	for i, node := range selected {
		findings[i] = &v.answer(node.Name).Finding
		findings[i].Warnings = slices.Concat(v.declarations[node.Name].Warnings, warnings, findings[i].Warnings)
	}
	var contents map[string]plan.Contents
	if listLeftovers {
		contents = v.listAll(ctx, v.planner.Leftovers(findings))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	v.plan, v.owners, err = v.planner.Up(findings, contents)
	return err
}

// nodeTasks returns a task for each node, linked by the edges. None of them fails.
func nodeTasks(selected []*graph.Node, work func(context.Context, *graph.Node)) []*schedule.Task {
	byName := make(map[string]*schedule.Task, len(selected))
	tasks := make([]*schedule.Task, len(selected))
	for i, node := range selected {
		task := &schedule.Task{Name: node.Name, Run: func(ctx context.Context) bool {
			work(ctx, node)
			return true
		}}
		for _, edge := range node.Needs {
			if need := byName[edge.From]; need != nil {
				task.Needs = append(task.Needs, need)
			}
		}
		byName[node.Name], tasks[i] = task, task
	}
	return tasks
}

func (v *preview) previewNode(ctx context.Context, node *graph.Node) {
	q := &inquiry{
		parts: v.parts, progress: v.progress, node: node, record: v.records.Of(node.Name), id: v.records.NewID(node),
		shown: true, host: runner.Host{Progress: func(step string) { v.User.Planning(node.Name, step, false) }},
	}
	if v.reviewed != nil {
		q.reviewed = v.reviewed.Replay(node.Name)
	}
	var a *answer
	r := v.progress.inherited(node)
	err := runner.Safely(func() (err error) {
		if a, err = v.inquire(ctx, q, r.writtenThisRun); err != nil || a.Plan == nil {
			return err
		}
		r.outputs = &a.Plan.Outputs
		v.progress.set(node.Name, r)
		if !a.trusted {
			v.credentials.Saw(a.Record, a.Plan.Outputs, a.planned.Made)
		}
		result, err := v.values.Result(node.Name, v.progress.outputs)
		if a.Derived = result.Derived; a.Held != "" {
			return nil // A dependent that needs what fails here says so itself.
		}
		return err
	})
	if err != nil {
		if a != nil {
			a.planned.Discard()
		}
		a, r.outputs = q.unanswered(), nil
		a.Err = err
	}
	if r.id = a.Record; q.record != nil {
		r.lastWrite = max(r.lastWrite, q.record.Written)
	}
	if a.Writes() {
		r.lastWrite, r.writtenThisRun = math.MaxUint64, true
	}
	v.progress.set(node.Name, r)
	v.answers.Store(node.Name, a)
}

// inquire gives a node's answer, in the way that suits it.
func (v *preview) inquire(ctx context.Context, q *inquiry, upstreamWrites bool) (a *answer, err error) {
	if held := v.planner.Held(q.node.Name); held != "" {
		return v.previewHeld(ctx, q, held), nil
	}
	if q.node.Before != "" {
		if a = v.previewHook(q); a != nil {
			return a, nil
		}
	}
	warn := func(text string) { v.User.Note(fmt.Sprintf("warning: %s: %s", q.node.Name, text)) }
	err = retrying(ctx, q.node.Retry, warn, func() (err error) {
		a, err = v.askIfKnown(ctx, q, upstreamWrites)
		return err
	})
	return a, err
}

// forecast answers for a node whose inputs are partly unknown.
func (v *preview) forecast(ctx context.Context, q *inquiry, upstreamWrites bool) (_ *answer, err error) {
	open := q.unanswered()
	if _, err := v.values.Validate(ctx, q.node, q.inputs, q.rerun()...); err != nil {
		return nil, err
	}
	if err := v.executor.Runner.Preflight(ctx, q.call(open.Record, nil)); err != nil {
		if !upstreamWrites || ctx.Err() != nil || !upstreamMayMend(err) {
			return nil, err
		}
		open.Notes = []string{"for now: " + err.Error()}
	}
	if !q.changesKind(ctx, open) {
		open.Forecast, err = v.executor.Runner.Forecast(ctx, q.call(open.Record, q.record))
	}
	return open, err
}

// askIfKnown asks about a node if that can be done before its upstream has run.
func (v *preview) askIfKnown(ctx context.Context, q *inquiry, upstreamWrites bool) (a *answer, err error) {
	if q.inputs, err = v.values.Inputs(q.node.Name, q.progress.outputs); err != nil {
		return nil, err
	}
	if !q.inputs.IsKnown() {
		return v.forecast(ctx, q, upstreamWrites)
	}
	open := q.unanswered()
	if upstreamWrites && v.declarations[q.node.Name].AlwaysPlanned {
		open.Because = append(open.Because, "what it reads may change with its upstream")
		return open, nil
	}
	if err := v.records.RefuseRename(q.node, q.inputs); err != nil {
		return nil, err
	}
	for _, host := range plan.Hosts(q.node) {
		// The cluster that is there now says nothing about the one that the node will meet.
		if found := v.answer(host); q.record != nil && found != nil && v.planner.Destroys(&found.Finding) {
			open.Because = []string{fmt.Sprintf("%s ← %s may rebuild it", plan.ClusterField, host)}
			q.changesKind(ctx, open)
			return open, nil
		}
	}
	a, err = q.ask(ctx)
	followsError := slices.ContainsFunc(upstreamNames(q.node), func(name string) bool {
		found := v.answer(name)
		return found != nil && found.Err != nil
	})
	// What the plan lacks may be what an upstream node is about to make.
	if err != nil && (upstreamWrites || followsError) && ctx.Err() == nil && upstreamMayMend(err) {
		open.Notes = []string{"planned once its upstream is applied; for now: " + err.Error()}
		return open, nil
	}
	return a, err
}

// upstreamMayMend reports whether an error in planning may pass once an upstream node has run.
func upstreamMayMend(err error) bool {
	refusal, refused := errors.AsType[*nodes.Refusal](err)
	return !problem.IsRefusal(err) || placement.RefusesCluster(err) || refused && refusal.Provisional
}

// replay returns what lets a node's driver give the answer's plan again, or nil.
func (a *answer) replay() ([]byte, error) {
	if a.Plan != nil && a.Plan.Replay != nil {
		return a.Plan.Replay()
	}
	return nil, nil
}
