package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/state"
)

// observeAncestors gives the ancestors of an --only node their present outputs.
func (v *preview) observeAncestors(ctx context.Context) (warnings []string, err error) {
	if v.Only == "" {
		return nil, nil
	}
	ancestors := plan.WithAncestors(v.Env, v.Only)
	v.unselected = map[string]result{}
	for _, node := range v.Env.Nodes {
		if !ancestors[node.Name] || node.Name == v.Only {
			continue
		}
		record := v.records.Of(node.Name)
		if !hasOutputs(record) {
			return nil, fmt.Errorf("%s: it needs %s, which has never been healthy; run `up --target %[2]s` first", v.Only, node.Name)
		}
		seen := placement.Observation{Outputs: record.Provided}
		if !v.TrustState {
			seen = v.credentials.Observe(ctx, record)
		}
		if seen.Unhealthy == nil && record.Phase != state.Healthy {
			seen.Unhealthy = errors.New("the last run left it short of that")
		}
		if seen.Unhealthy != nil && v.declarations[v.Only].Publishes {
			return nil, fmt.Errorf("%s: it is published only once its upstream is healthy, and %s is not: %w", v.Only, node.Name, seen.Unhealthy)
		} else if seen.Unhealthy != nil {
			warnings = append(warnings, fmt.Sprintf("using the recorded outputs of %s, which is not healthy: %v", node.Name, seen.Unhealthy))
		}
		warnings = append(warnings, v.unregistered(node)...)
		r := v.progress.inherited(node)
		r.id, r.outputs, r.lastWrite = record.ID, &seen.Outputs, max(r.lastWrite, record.Written)
		v.progress.set(node.Name, r)
		v.unselected[node.Name] = r
	}
	return warnings, nil
}

// unregistered warns of an import whose outputs are used although it has no turn.
func (v *preview) unregistered(node *graph.Node) []string {
	if !v.declarations[node.Name].Registers {
		return nil
	}
	return []string{node.Name + " is not run, so a value that comes into use now is not registered, and its producer may remove it"}
}
