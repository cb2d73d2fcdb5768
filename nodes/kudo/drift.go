package kudo

import (
	"context"
	"maps"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// inspect reads the Instance's objects, and adds a step if they have drifted. It returns
// nil if they are changing, or are about to and nobody asks how.
func (p *planner) inspect(ctx context.Context) (*objects, error) {
	busy := slices.ContainsFunc(p.live, func(i *kudoapi.Instance) bool { return i.Spec.PlanExecution.PlanName != "" })
	if busy || p.runsPlans() && !p.req.Preview {
		return nil, nil
	}
	found, err := p.observe(ctx, p.live)
	if err != nil || p.runsPlans() {
		return found, err
	}
	outputs, err := p.outputs(found, &p.root().Spec, p.parameters)
	if err != nil {
		return nil, err
	}
	if changes := p.objectDrift(outputs); len(changes) > 0 {
		p.plan.Changes = append(p.plan.Changes, changes...)
		p.rerun(nextRun(p.live[0], kudoapi.DeployPlanName), "to restore what was changed")
		return nil, nil
	}
	return found, nil
}

// planOutputs gives the live outputs too, as far as no plan is going to change them.
func (p *planner) planOutputs(ctx context.Context, found *objects) error {
	p.plan.Outputs = p.plannedOutputs()
	if found == nil {
		return nil
	}
	if p.runsPlans() {
		if p.req.Preview && p.isForeseeable() {
			p.forecast(ctx, found)
		}
		return nil
	}
	outputs, err := p.outputs(found, &p.root().Spec, p.parameters)
	if err != nil {
		return err
	}
	if unready := found.unready(); len(unready) > 0 {
		p.plan.Warnings = append(p.plan.Warnings, "not ready now: "+strings.Join(unready, ", "))
		for _, name := range []string{"pods", "pvcs"} {
			delete(outputs.Data, name)
			outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
		}
	}
	p.plan.Outputs = outputs
	return nil
}

// objectDrift finds objects that were deleted, and StatefulSets that were scaled,
// since the node was last healthy at this spec. KUDO repairs neither by itself.
func (p *planner) objectDrift(now nodes.Values) []nodes.Change {
	if !p.settled() {
		return nil
	}
	before := p.lastHealthy(now)
	var changes []nodes.Change
	for _, output := range []string{"configMaps", "deployments", "services", "statefulSets"} {
		objects, _ := before.Data[output].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			was, _ := before.Get(output, name, "replicas")
			is, _ := now.Get(output, name, "replicas")
			if _, exists := now.Get(output, name); !exists {
				changes = append(changes, nodes.Change{Path: nodes.Path{output, name}.String(), Op: nodes.Add, Drift: true, Detail: "it was deleted from the cluster"})
			} else if output == "statefulSets" && !data.Equal(was, is) {
				changes = append(changes, nodes.Change{Path: nodes.Path{output, name, "replicas"}.String(), Op: nodes.Modify, From: is, To: was, Drift: true})
			}
		}
	}
	return changes
}

// lastHealthy returns the recorded outputs if they are of the same spec as now.
func (n *node) lastHealthy(now nodes.Values) nodes.Values {
	before := n.req.Prior.Outputs
	if n.req.Prior.Unfinished || !data.Equal(before.Data["parameters"], now.Data["parameters"]) || before.Data["operatorVersion"] != now.Data["operatorVersion"] {
		return nodes.Values{}
	}
	return before
}
