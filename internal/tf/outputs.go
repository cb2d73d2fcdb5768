package tf

import (
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// completeOutputs adds those that are null, and marks what is secret.
func completeOutputs(c *config, outputs nodes.Values, state *State, allSecret bool) nodes.Values {
	all := nodes.Values{Data: map[string]any{}, Unknown: outputs.Unknown}
	for _, name := range slices.Sorted(maps.Keys(c.outputs)) {
		if value, ok := outputs.Data[name]; ok || outputs.IsKnown(name) {
			all.Data[name] = value
		}
		sensitive := c.outputs[name] || outputs.IsSecret(name)
		if sensitive || allSecret {
			all.Secret = append(all.Secret, nodes.Path{name})
		}
		// A data source may hand out a credential that soon expires.
		if sensitive && state.hasData {
			all.Volatile = append(all.Volatile, nodes.Path{name})
		}
	}
	return all
}

// outputs completes those of a plan or an apply. A targeted run leaves some
// unevaluated, and those are unknown rather than null.
func (o *operation) outputs(outputs nodes.Values, state *State, targets []string) nodes.Values {
	if len(targets) > 0 {
		outputs.Unknown = slices.Clone(outputs.Unknown)
		for _, name := range slices.Sorted(maps.Keys(o.config.outputs)) {
			if _, ok := outputs.Data[name]; !ok && outputs.IsKnown(name) {
				outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
			}
		}
	}
	return completeOutputs(o.config, outputs, state, o.exposed)
}
