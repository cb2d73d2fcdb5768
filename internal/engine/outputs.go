package engine

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Outputs returns a record's outputs, provided and derived.
func Outputs(record *state.Record) nodes.Values { return merge(record.Provided, record.Derived) }

func merge(provided, derived nodes.Values) nodes.Values {
	merged := nodes.Values{
		Data:    provided.Data,
		Unknown: slices.Concat(provided.Unknown, derived.Unknown),
		Secret:  slices.Concat(provided.Secret, derived.Secret),
	}
	var add func(path nodes.Path, value any)
	add = func(path nodes.Path, value any) {
		fields, isStruct := value.(map[string]any)
		if _, exists := provided.Get(path...); !exists {
			merged.Data = data.With(merged.Data, path, value)
		} else if isStruct {
			for key, field := range fields {
				add(data.Below(path, key), field)
			}
		}
	}
	add(nil, derived.Data)
	return merged
}
