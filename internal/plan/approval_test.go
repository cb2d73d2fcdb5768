package plan_test

import (
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// hidden is a step that removes resources whose keys are not shown. An empty
// target is one from a saved plan of format 1.
func hidden(targets ...string) plan.Step {
	step := plan.Step{Op: plan.Update, Node: "db"}
	for _, target := range targets {
		change := nodes.Change{Path: "db[…]", Op: nodes.Remove, Destructive: true}
		step.Changes = append(step.Changes, plan.Change{Change: change, Digest: "same", Target: target})
	}
	return step
}

func TestEachShownChangeApprovesOneAtItsAddress(t *testing.T) {
	for name, c := range map[string]struct {
		shown, now plan.Step
		refused    bool
	}{
		"the same":                {hidden("a", "b"), hidden("a", "b"), false},
		"fewer":                   {hidden("a", "b"), hidden("b"), false},
		"another key":             {hidden("a"), hidden("b"), true},
		"more":                    {hidden("a"), hidden("a", "b"), true},
		"as many as format 1 had": {hidden("", ""), hidden("a", "b"), false},
		"more than format 1 had":  {hidden(""), hidden("a", "b"), true},
	} {
		approval := new(plan.Planner).Approve(&plan.Plan{Steps: []plan.Step{c.shown}}, true)
		unseen, err := approval.Check(plan.NodeSteps{Write: c.now}, true)
		if refused := err != nil && strings.Contains(err.Error(), "differs"); refused != c.refused || len(unseen.Things) > 0 {
			t.Errorf("%s: got %v, %v", name, unseen, err)
		}
	}
}
