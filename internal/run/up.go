package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/schedule"
	"github.com/orchestrate/orchestrate/nodes"
)

// Up shows the plan, gets it approved, and brings every selected node to healthy.
// Then, with Prune, it removes what has left the file or was replaced. If saved is
// not nil, that is what was approved, and its selection is used.
func Up(ctx context.Context, config Config, saved *plan.Saved) error {
	if saved != nil {
		if (config.Narrowed() || len(config.Exclude) > 0) && !config.Equal(saved.Selection) {
			return errors.New("a saved plan has its own selection; pass --target, --dependents, --only or --exclude to `plan` instead")
		}
		if len(config.Rerun) > 0 && !slices.Equal(data.Union(config.Rerun), data.Union(saved.Rerun)) {
			return errors.New("a saved plan says itself what is run again; pass --rerun to `plan` instead")
		}
		config.Selection, config.TrustState, config.Rerun = saved.Selection, saved.TrustState, saved.Rerun
	}
	return config.with(ctx, purpose{lock: "orchestrate up"}, func(p *parts) error {
		files := p.takeSnapshot()
		if err := p.attach(ctx, p.concernedByUp); err != nil {
			return err
		}
		v, err := p.newPreview()
		if err != nil {
			return err
		}
		defer v.close()
		if saved != nil {
			reviewed, err := p.records.Open(saved, func(node string) string { return p.declarations[node].Digest })
			if err != nil {
				return err
			}
			v.reviewed = v.planner.Approve(reviewed, true)
		}
		c, err := v.review(ctx)
		if err != nil {
			return err
		}
		config := history.Config{Command: "up", Snapshot: files, Planned: func(node string) nodes.Values { return v.answer(node).Inputs }}
		return p.recorded(ctx, config, v.plan, func() error { return c.run(ctx) })
	})
}

// A convergence is the pass that carries out an approved plan.
type convergence struct {
	remover
	preview  *preview
	progress *progress
	// prompted is set if time has passed at a prompt since the preview.
	prompted bool
	// turns are by the node's name.
	turns     map[string]*turn
	suspended suspensions

	mu sync.Mutex
	// removals are the approved removal steps that wait for prune, by record ID.
	removals map[string]plan.Step
}

// review runs the preview, shows the plan, and returns the pass that carries it
// out if the user agrees.
func (v *preview) review(ctx context.Context) (*convergence, error) {
	// A leftover that this run will not remove must not hold it up.
	forbidden := v.run(ctx, v.Prune)
	if v.plan == nil {
		return nil, forbidden
	}
	c := &convergence{
		remover: remover{parts: v.parts, planner: v.planner, approval: v.reviewed, tally: &tally{}},
		preview: v, progress: newProgress(v.unselected), turns: map[string]*turn{}, removals: map[string]plan.Step{},
	}
	if c.approval == nil {
		c.approval = v.planner.Approve(v.plan, !v.Yes)
	}
	forbidden = errors.Join(forbidden, v.beyond(c.approval))
	report := v.plan.Report()
	c.prompted = v.reviewed == nil && !v.Yes && forbidden == nil && slices.ContainsFunc(report.Nodes, func(node *plan.NodeReport) bool {
		return node.Pending() && node.Error == "" && !node.NeedsPrune
	})
	if err := v.User.Review(ctx, report, c.prompted); err != nil || forbidden == nil {
		return c, err
	}
	return nil, withPlanningErrors(report, forbidden)
}

func withPlanningErrors(report *plan.Report, err error) error {
	return errors.Join(report.Errors(), err)
}

// beyond refuses, before any write, a plan that goes beyond an approval.
func (v *preview) beyond(approval *plan.Approval) error {
	refused := problem.List{Env: v.Env}
	byNode, removals := v.plan.Split()
	for _, steps := range byNode {
		unseen, err := approval.Check(steps, false)
		refused.Add(steps.Write.Node, errors.Join(err, unseen.Refusal()))
	}
	for _, step := range removals {
		if v.Prune {
			refused.Add(step.Node, approval.CheckRemoval(step).Refusal())
		}
	}
	return refused.Err()
}

func (c *convergence) run(ctx context.Context) error {
	for _, record := range c.records.Settings(c.preview.plan) {
		if err := c.executor.State.Put(ctx, record); err != nil {
			return err
		}
	}
	c.credentials.Reset()
	byNode, leftovers := c.preview.plan.Split()
	for _, step := range leftovers {
		c.removals[step.Record] = step
	}
	tasks, byRecord, byName := make([]*schedule.Task, len(byNode)), map[string]*schedule.Task{}, map[string]*schedule.Task{}
	for i, steps := range byNode {
		step := steps.Write
		tasks[i] = c.task(steps)
		byRecord[step.Record], byName[step.Node] = tasks[i], tasks[i]
		c.subject(step).Queued(link(tasks[i], step, byRecord))
	}
	for name, group := range c.Env.Groups {
		var members []*schedule.Task
		for _, member := range group.Order {
			if task := byName[member]; task != nil {
				members = append(members, task)
			}
		}
		schedule.Group(name, group.Limit, members)
	}
	converged := schedule.Run(ctx, tasks, c.Parallel, event.UpstreamFailed)
	c.abandon()
	pruned := c.prune(ctx)
	c.release(ctx)
	err := c.tally.outcome(ctx, pruned && converged)
	if awaited, ok := errors.AsType[*ApprovalError](err); ok {
		for _, node := range slices.Sorted(maps.Keys(c.reruns)) {
			for _, what := range c.reruns[node] {
				if !c.progress.get(node).healthy {
					awaited.Rerun = append(awaited.Rerun, strings.TrimSuffix(node+":"+what, ":"))
				}
			}
		}
	}
	return err
}

func (c *convergence) setRemoval(id string, step *plan.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.removals, id); step != nil {
		c.removals[id] = *step
	}
}

// link makes a step's task need those of the steps that it comes after, and
// returns their names in order.
func link(task *schedule.Task, step plan.Step, byRecord map[string]*schedule.Task) (names []string) {
	for _, id := range step.After {
		if need := byRecord[id]; need != nil && need != task {
			task.Needs, names = append(task.Needs, need), append(names, need.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *convergence) task(steps plan.NodeSteps) *schedule.Task {
	name := steps.Write.Node
	t := &turn{
		convergence: c, node: c.Env.Node(name), steps: steps, answer: c.preview.answer(name),
		approval: c.approval, reviewed: c.approval.Replay(name),
		events: c.events.About(event.Event{Node: name, Kind: steps.Write.Kind}),
	}
	if c.turns[name] = t; t.node.Before != "" && c.turns[t.node.Before] != nil {
		c.turns[t.node.Before].hooks = append(c.turns[t.node.Before].hooks, t)
	}
	task := &schedule.Task{Name: name, Wait: func(why string) { t.events.Say(event.Waiting, "for "+why) }}
	task.Skip = func(reason event.SkipReason, why string) {
		if !t.ended {
			t.events.Skipped(reason, why)
		}
	}
	task.Run = func(ctx context.Context) bool {
		if t.ended {
			t.rejoin()
			return c.resume(ctx, name)
		}
		err := t.take(ctx)
		explainSkip(task, err)
		return err == nil && t.answer.completer != "" || t.end(err) && c.resume(ctx, name)
	}
	return task
}

// explainSkip passes the reason for a skip on to the task's dependents.
func explainSkip(task *schedule.Task, err error) {
	if skipped, ok := errors.AsType[*skip](err); ok {
		task.Reason, task.Why = skipped.reason, skipped.toOthers
	}
}

// prune takes the removal steps that are left once every node has had its turn.
func (c *convergence) prune(ctx context.Context) bool {
	var steps []plan.Step
	for _, step := range c.removals {
		steps = append(steps, step)
	}
	steps = plan.DependentsFirst(steps)
	if !c.Prune {
		for _, step := range steps {
			c.subject(step).Queued(nil)
			c.subject(step).Skipped(event.NotPruned, "no longer in the file; `up --prune` deletes it")
		}
		return true
	}
	outcome := plan.Outcome{Healthy: map[string]bool{}, Recorded: map[string]bool{}, Record: c.executor.State.Get}
	for _, node := range c.planner.Nodes() {
		r := c.progress.get(node.Name)
		outcome.Healthy[node.Name] = r.healthy
		outcome.Recorded[node.Name] = c.records.Of(node.Name) != nil || c.executor.State.Get(r.id) != nil
	}
	return c.removeAll(ctx, steps, func(step plan.Step) string { return c.planner.Hold(step, outcome) })
}
