package kudo

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

const askedEarlier = "as an earlier --rerun asked"

// requestedPlans lists the plans that --rerun names, in its order.
func (n *node) requestedPlans() []string {
	var plans []string
	for _, plan := range n.req.Rerun {
		if plan = cmp.Or(plan, kudoapi.DeployPlanName); !slices.Contains(plans, plan) {
			plans = append(plans, plan)
		}
	}
	return plans
}

// checkRequests refuses a plan that the operator lacks, or that cannot be asked for.
func (n *node) checkRequests(pkg *kudopkg.Package) error {
	offered := slices.DeleteFunc(slices.Sorted(maps.Keys(pkg.Spec.Plans)), func(plan string) bool {
		return plan == kudoapi.CleanupPlanName || plan == notAllowed
	})
	var problems []error
	for _, plan := range n.requestedPlans() {
		_, exists := pkg.Spec.Plans[plan]
		switch {
		case !exists:
			problems = append(problems, nodes.Refuse(nil, "--rerun: operator %s has no plan %q%s; it has %s",
				pkg.Name(), plan, suggest.DidYouMean(plan, offered), strings.Join(offered, ", ")))
		case plan == kudoapi.CleanupPlanName:
			problems = append(problems, nodes.Refuse(nil, "--rerun: KUDO runs plan %s only when the Instance is deleted; use `down` for that", plan))
		case plan == notAllowed:
			problems = append(problems, nodes.Refuse(nil, "--rerun: plan %s does nothing and may never end; choose one of %s",
				plan, strings.Join(offered, ", ")))
		}
	}
	return errors.Join(problems...)
}

// addRequests adds a step for each plan that --rerun names and no other step runs. They come
// last, so that they see the Instance as the file has it. instance is what is live, if anything.
func (p *planner) addRequests(instance *kudoapi.Instance) {
	alone := len(p.steps) == 0
	for _, plan := range p.requestedPlans() {
		r := nextRun(instance, plan)
		// Repeating a command that was interrupted must not repeat its plan.
		if earlier := p.memo.owed(r); alone && earlier.Requested && earlier.state(instance) == running {
			r = earlier
		}
		r.Requested = true
		p.rerun(r, "as --rerun asks")
	}
}

// inheritRequests keeps what --rerun asked of an Instance whose creation was interrupted.
func (p *planner) inheritRequests() {
	for _, r := range p.recorded.Runs {
		if _, exists := p.root().Spec.Plans[r.Plan]; exists && r.Requested && p.recorded.UID == "" {
			p.rerun(r, askedEarlier)
		}
	}
}

// closeRequests forgets the runs that --rerun asked for, once they are complete. A later
// execution of such a plan is somebody else's.
func (n *node) closeRequests() error {
	others := slices.DeleteFunc(slices.Clone(n.memo.Runs), func(r run) bool { return r.Requested })
	if len(others) == len(n.memo.Runs) {
		return nil
	}
	n.memo.Runs = others
	return n.save()
}
