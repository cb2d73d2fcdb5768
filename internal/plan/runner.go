package plan

import (
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// RunnerField is the input that says where a node's work is done. It is never a change.
const RunnerField = "runner"

// WithoutRunner returns inputs without that field.
func WithoutRunner(inputs nodes.Values) nodes.Values {
	if _, has := inputs.Data[RunnerField]; has {
		inputs.Data = maps.Clone(inputs.Data)
		delete(inputs.Data, RunnerField)
	}
	others := func(marks []nodes.Path) []nodes.Path {
		return slices.DeleteFunc(slices.Clone(marks), nodes.Path{RunnerField}.Covers)
	}
	return nodes.Values{Data: inputs.Data, Unknown: others(inputs.Unknown), Secret: others(inputs.Secret), Volatile: others(inputs.Volatile)}
}
