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
	p.memo.Stalled, p.memo.EarlierFailures = p.recorded.Stalled, p.recorded.EarlierFailures
	for _, r := range p.recorded.Runs {
		instance := p.live.find(r.Instance)
		if instance != nil && p.hasPlan(instance, r.Plan) && (!r.Requested || r.state(instance) != complete) {
			p.inherited = append(p.inherited, r)
		}
	}
	p.memo.Runs = slices.Clone(p.inherited)
}

// redeployEdited handles a package that changed although its version did not.
// KUDO would not notice, so the deploy plan is run to carry the edit out.
//
// If only a dependency was edited, the root's own plan can hold no remedy for a child
// that has failed. Its step is then left for the caller to add after the retries.
func (p *planner) redeployEdited(ctx context.Context) (rootIsLeft bool, err error) {
	states, err := p.compareVersions(ctx)
	if err != nil {
		return false, err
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
		switch ofRoot := edited && instance == p.live[0]; {
		case ofRoot && state == versionSame:
			rootIsLeft = true
		case ofRoot || state == versionDiffers:
			p.redeploy(instance)
		}
	}
	return rootIsLeft, nil
}

func (p *planner) redeploy(instance *kudoapi.Instance) {
	p.rerun(nextRun(instance, kudoapi.DeployPlanName), "to apply the package")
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
	// A version's other plans may count on what its upgrade plan does.
	at := slices.IndexFunc(p.steps, func(s step) bool { return s.rerun != nil && s.rerun.Instance == r.Instance })
	if at < 0 || r.Plan != kudoapi.UpgradePlanName {
		at = len(p.steps)
	}
	if !slices.ContainsFunc(p.steps, covered) {
		p.steps = slices.Insert(p.steps, at, p.rerunStep(r, why))
	}
	p.memo.owe(r)
}

func (p *planner) rerunStep(r run, why string) step {
	if r.Instance != p.memo.Name {
		why = fmt.Sprintf("of the child Instance %s, %s", r.Instance, why)
	}
	return step{plan: r.Plan, why: why, rerun: &r}
}

// deferStep puts a failed plan's step last, as another step may hold the remedy.
func (p *planner) deferStep(failed run) {
	if i := p.movableStep(failed.Plan); i >= 0 {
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
	return slices.IndexFunc(p.steps, func(s step) bool { return s.plan == plan && p.subject(s) == p.memo.Name })
}
