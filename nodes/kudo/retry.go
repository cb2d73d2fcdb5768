package kudo

import (
	"fmt"
	"slices"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

// KUDO takes a child Instance for healthy as soon as its plan has ended, however it ended.
// So the parent's plan goes on against a broken child, and may well be COMPLETE:
//
//	parent  upgrade: [child] ───────────────► [later steps]  COMPLETE
//	child              └► upgrade  FATAL_ERROR
//
// The child's plan is therefore retried first. Then the parent's is resumed, which means
// run from its start, as KUDO has no other way. The same goes for the parent's parent.

// retryUnfinished runs again what failed or never ended, which KUDO does not.
func (p *planner) retryUnfinished() {
	root := p.live[0]
	for _, r := range p.unfinished(root) {
		if r.state(root) == fatal {
			p.deferStep(r)
		}
	}
	// below holds, for each Instance, the statuses of what is retried in or below it.
	below := map[string][]kudoapi.PlanStatus{}
	for _, instance := range slices.Backward(p.live) {
		var children []string
		for _, child := range p.live {
			if isChild(child, instance) && len(below[child.Name]) > 0 {
				children = append(children, child.Name)
				below[instance.Name] = append(below[instance.Name], below[child.Name]...)
			}
		}
		unfinished := p.unfinished(instance)
		for _, status := range plansByAge(instance) {
			for _, child := range children {
				if p.hadStepsLeft(instance, status.Name, child, below[child]) {
					p.resume(nextRun(instance, status.Name), "for its steps after the child Instance "+child)
				}
			}
		}
		for _, r := range unfinished {
			below[instance.Name] = append(below[instance.Name], instance.Status.PlanStatus[r.Plan])
			p.retry(instance, r, len(children) > 0)
		}
	}
	if active := root.Spec.PlanExecution.PlanName; active != "" {
		p.plan.Notes = append(p.plan.Notes, fmt.Sprintf("plan %s is running, and is waited for", active))
		p.hastenStep(active)
	}
}

// unfinished lists an Instance's runs that have failed, or have no result and will get none.
func (p *planner) unfinished(instance *kudoapi.Instance) []run {
	runs := slices.Clone(p.inherited)
	if latest := p.memo.latestRun(instance); !slices.ContainsFunc(runs, latest.sameAs) {
		runs = append(runs, latest)
	}
	return slices.DeleteFunc(runs, func(r run) bool {
		return r.Instance != instance.Name || r.state(instance) != fatal && r.state(instance) != missing
	})
}

// retry adds the step that remedies a run.
func (p *planner) retry(instance *kudoapi.Instance, r run, afterChildren bool) {
	failed, why := r.state(instance) == fatal, fmt.Sprintf("since plan %s has no final status", r.Plan)
	switch {
	case failed:
		why, r.Requested = fmt.Sprintf("since plan %s ended in FATAL_ERROR", r.Plan), false
	case r.Requested:
		why = askedEarlier
	}
	if instance == p.live[0] && !p.isRoutine(instance, r.Plan) && slices.Contains(p.requestedPlans(), r.Plan) {
		return // It is asked for again, which is remedy enough.
	}
	if plan := p.remedy(instance, r); failed || plan != r.Plan {
		p.memo.forget(r)
		r = nextRun(instance, plan)
	}
	if afterChildren {
		p.resume(r, why)
	} else {
		p.rerun(r, why)
	}
}

// resume is rerun for a plan that must follow the steps so far, even if one of them runs it.
func (p *planner) resume(r run, why string) {
	if !slices.ContainsFunc(p.steps, func(s step) bool { return s.resumes && s.rerun.sameAs(r) }) {
		s := p.rerunStep(r, why)
		s.resumes = true
		p.steps = append(p.steps, s)
		p.memo.owe(r)
	}
}

// hadStepsLeft reports whether a parent's plan has steps after its task for a child, and came
// to them, or is yet to, after something went wrong in that child.
func (p *planner) hadStepsLeft(parent *kudoapi.Instance, plan, child string, wrong []kudoapi.PlanStatus) bool {
	pkg := p.packageOf(parent)
	if pkg == nil || !p.isRoutine(parent, plan) {
		return false
	}
	tasks := slices.Collect(pkg.Tasks(plan))
	i := slices.IndexFunc(tasks, func(task kudopkg.PlannedTask) bool { return task.Child(parent.Name) == child })
	if i < 0 || tasks[i].Position == tasks[len(tasks)-1].Position {
		return false
	}
	// Both times are from the clock of KUDO's controller.
	ended := parent.Status.PlanStatus[plan].LastUpdatedTimestamp
	return parent.Spec.PlanExecution.PlanName == plan || slices.ContainsFunc(wrong, func(status kudoapi.PlanStatus) bool {
		return status.Status != kudoapi.ExecutionComplete && status.LastUpdatedTimestamp != nil && !ended.Before(status.LastUpdatedTimestamp)
	})
}

// packageOf returns the package that a member of the family is to run. It is nil for a child
// whose operator the root's no longer depends on.
func (w *work) packageOf(instance *kudoapi.Instance) *kudopkg.Package {
	if instance.Name == w.latest.Name {
		return w.root()
	}
	var namesake *kudopkg.Package
	for _, pkg := range w.packages {
		if pkg.VersionName() == instance.Spec.OperatorVersion.Name {
			return pkg
		}
		if pkg.Name() == instance.Labels[kudolabels.OperatorLabel] {
			namesake = pkg
		}
	}
	return namesake
}

// hasPlan allows a child without a package only deploy, since no edit could mend another plan.
func (w *work) hasPlan(instance *kudoapi.Instance, plan string) bool {
	pkg := w.packageOf(instance)
	if pkg == nil {
		return plan == kudoapi.DeployPlanName
	}
	_, exists := pkg.Spec.Plans[plan]
	return exists
}

// isRoutine reports whether KUDO starts a plan by itself, which is therefore safe to repeat.
func (w *work) isRoutine(instance *kudoapi.Instance, plan string) bool {
	pkg := w.packageOf(instance)
	return w.hasPlan(instance, plan) && (slices.Contains(kudoapi.SpecialPlanNames, plan) ||
		pkg != nil && slices.ContainsFunc(pkg.Spec.Parameters, func(param kudoapi.Parameter) bool { return param.Trigger == plan }))
}

// remedy returns the plan to run after r went wrong. That is r's own, unless it is one,
// such as a restore, that is not ours to repeat unasked.
func (w *work) remedy(instance *kudoapi.Instance, r run) string {
	if r.Requested || w.isRoutine(instance, r.Plan) {
		return r.Plan
	}
	return kudoapi.DeployPlanName
}
