package kudo

import (
	"context"
	"fmt"
	"slices"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// inheritRuns keeps the recorded runs that still apply.
func (p *planner) inheritRuns() {
	if p.recorded.UID != "" && p.recorded.UID != p.memo.UID {
		return
	}
	p.memo.Stalled = p.recorded.Stalled
	for _, r := range p.recorded.Runs {
		_, exists := p.root().Spec.Plans[r.Plan]
		if p.live.find(r.Instance) != nil && (exists || r.Instance != p.memo.Name) {
			p.memo.Runs = append(p.memo.Runs, r)
		}
	}
}

// redeployEdited handles a package that changed although its version did not.
// KUDO would not notice, so the deploy plan is run to carry the edit out.
func (p *planner) redeployEdited(ctx context.Context) error {
	states, err := p.compareVersions(ctx)
	if err != nil {
		return err
	}
	edited := p.recorded.OperatorVersion == p.memo.OperatorVersion && p.recorded.Digest != p.memo.Digest
	if edited {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "operator", Op: nodes.Modify, Detail: fmt.Sprintf("the package was edited and is still %s (content %.12s)", p.memo.OperatorVersion, p.memo.Digest),
		})
	}
	for _, instance := range p.live {
		name := instance.Spec.OperatorVersion.Name
		state, inBundle := states[name]
		if !inBundle {
			continue
		}
		if state != versionSame && !edited {
			change := nodes.Change{Path: kube.Claim("OperatorVersion", p.memo.Namespace, name), Op: nodes.Add, Drift: p.settled()}
			if state == versionDiffers {
				change.Op, change.Detail = nodes.Modify, "it differs from the package"
			}
			p.plan.Changes = append(p.plan.Changes, change)
		}
		if state == versionDiffers || edited && instance == p.live[0] {
			p.rerun(nextRun(instance, kudoapi.DeployPlanName), "to apply the package")
		}
	}
	return nil
}

// rerun adds a step that starts a run, unless another step runs that plan anyway.
// Nothing in the cluster shows that the run is owed, so it is recorded at once.
func (p *planner) rerun(r run, why string) {
	covered := func(s step) bool {
		if s.rerun != nil {
			return s.rerun.sameAs(r)
		}
		return r.Instance == p.memo.Name && s.plan == r.Plan
	}
	if r.Instance != p.memo.Name {
		why = fmt.Sprintf("of the child Instance %s, %s", r.Instance, why)
	}
	if !slices.ContainsFunc(p.steps, covered) {
		p.steps = append(p.steps, step{plan: r.Plan, why: why, rerun: &r})
	}
	p.memo.owe(r)
}

// retryUnfinished runs again what failed or never ended, which KUDO does not.
func (p *planner) retryUnfinished() {
	runs := slices.Clone(p.memo.Runs)
	for _, instance := range p.live {
		if latest := latestRun(instance); !slices.ContainsFunc(runs, latest.sameAs) {
			runs = append(runs, latest)
		}
	}
	for _, r := range runs {
		instance := p.live.find(r.Instance)
		state := r.state(instance)
		if state != fatal && state != missing {
			continue
		}
		why := fmt.Sprintf("since plan %s has no final status", r.Plan)
		if state == fatal {
			why = fmt.Sprintf("since plan %s ended in FATAL_ERROR", r.Plan)
			r = nextRun(instance, r.Plan)
			p.deferStep(r)
		}
		if plan := p.remedy(r); plan != r.Plan {
			r = nextRun(instance, plan)
		}
		p.rerun(r, why)
	}
	if active := p.live[0].Spec.PlanExecution.PlanName; active != "" {
		p.plan.Notes = append(p.plan.Notes, fmt.Sprintf("plan %s is running, and is waited for", active))
		p.hastenStep(active)
	}
}

// remedy returns the plan to run after r went wrong. That is r's own, unless it is
// one, such as a restore, that somebody started by hand and is not ours to repeat.
func (w *work) remedy(r run) string {
	spec := w.root().Spec
	_, exists := spec.Plans[r.Plan]
	routine := slices.Contains(kudoapi.SpecialPlanNames, r.Plan) ||
		slices.ContainsFunc(spec.Parameters, func(param kudoapi.Parameter) bool { return param.Trigger == r.Plan })
	if r.Instance == w.latest.Name && exists && routine {
		return r.Plan
	}
	return kudoapi.DeployPlanName
}

// deferStep puts a failed plan's step last, as another step may hold the remedy.
func (p *planner) deferStep(failed run) {
	if i := p.movableStep(failed.Plan); i >= 0 && failed.Instance == p.memo.Name {
		s := p.steps[i]
		p.steps = append(slices.Delete(p.steps, i, i+1), s)
	}
}

// hastenStep puts a stalled plan's step first, as no other can start before it ends.
func (p *planner) hastenStep(plan string) {
	if i := p.movableStep(plan); i >= 0 && p.memo.Stalled == string(p.live[0].Spec.PlanExecution.UID) {
		s := p.steps[i]
		p.steps = slices.Insert(slices.Delete(p.steps, i, i+1), 0, s)
	}
}

// movableStep finds the step of a plan. Steps around an upgrade keep their order.
func (p *planner) movableStep(plan string) int {
	if slices.ContainsFunc(p.steps, func(s step) bool { return s.version != "" || s.plan == "" }) {
		return -1
	}
	return slices.IndexFunc(p.steps, func(s step) bool { return s.plan == plan })
}
