package eval

import (
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/nodes"
)

// clone copies plain data.
func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = clone(field)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = clone(element)
		}
		return list
	}
	return value
}

// put sets a value in a tree whose containers exist already.
func put(tree map[string]any, path nodes.Path, value any) {
	parent, _ := nodes.Values{Data: tree}.Get(path[:len(path)-1]...)
	switch last := path[len(path)-1]; parent := parent.(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		if i, err := strconv.Atoi(last); err == nil && i < len(parent) {
			parent[i] = value
		}
	}
}

// emptyLike returns a struct, or a list of some length, for the members of v.
func emptyLike(v *analysis.Vertex, length int) any {
	if v.IsList() {
		return make([]any, length)
	}
	return map[string]any{}
}

// labelIn returns the label of a member of plain data.
func labelIn(container any, key string) analysis.Label {
	if _, isList := container.([]any); isList {
		return analysis.Element(key)
	}
	return analysis.Field(key)
}

// covers reports whether a path is at or below one of some marks.
func covers(marks []nodes.Path, path nodes.Path) bool {
	return slices.ContainsFunc(marks, func(mark nodes.Path) bool { return mark.Covers(path) })
}
