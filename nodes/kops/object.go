package kops

import (
	"maps"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// An object is plain data. Objects are shared, and so never modified.
type object = map[string]any

func nameOf(o object) string { return text(o, "metadata", "name") }

func at(o object, path ...string) any {
	value, _ := nodes.Values{Data: o}.Get(path...)
	return value
}

func text(o object, path ...string) string {
	s, _ := at(o, path...).(string)
	return s
}

func child(o object, path ...string) object {
	c, _ := at(o, path...).(object)
	return c
}

func objects(o object, path ...string) []object { return elements[object](at(o, path...)) }
func texts(o object, path ...string) []string   { return elements[string](at(o, path...)) }

func elements[T any](value any) []T {
	list, _ := value.([]any)
	var typed []T
	for _, element := range list {
		if t, ok := element.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

func list[T any](typed []T) []any {
	plain := make([]any, len(typed))
	for i, element := range typed {
		plain[i] = element
	}
	return plain
}

func with(o object, value any, path ...string) object { return data.With(o, path, value) }

func without(o object, path ...string) object {
	last := len(path) - 1
	parent := maps.Clone(child(o, path[:last]...))
	if _, ok := parent[path[last]]; !ok {
		return o
	}
	delete(parent, path[last])
	return with(o, parent, path[:last]...)
}
