package kops

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A shape names the fields that a value sets, and those inside them. The
// elements of a list of named objects count as fields.
type shape map[string]shape

func shapeOf(value any) shape {
	fields, ok := value.(object)
	if !ok {
		fields, _ = byName(value)
	}
	s := shape{}
	for name, field := range fields {
		s[name] = shapeOf(field)
	}
	return s
}

func (s shape) union(other shape) shape {
	both := shape{}
	maps.Copy(both, s)
	for name, inner := range other {
		both[name] = both[name].union(inner)
	}
	return both
}

// byName indexes a list whose elements are all objects with names of their own.
func byName(value any) (object, bool) {
	elements, _ := value.([]any)
	index := object{}
	for _, element := range elements {
		o, _ := element.(object)
		name := text(o, "name")
		if name == "" || index[name] != nil {
			return nil, false
		}
		index[name] = o
	}
	return index, len(index) > 0
}

// patch lays want over live. A field that had been set and is no longer wanted
// is removed, as is one that is wanted null; any other field of live is kept.
func patch(live, want object, had shape) object {
	return patchObject(nil, live, want, had)
}

func patchObject(path nodes.Path, live, want object, had shape) object {
	result := object{}
	maps.Copy(result, live)
	for name, inner := range had {
		if _, wanted := want[name]; wanted {
			continue
		}
		fields, isObject := result[name].(object)
		rest := patchObject(data.Below(path, name), fields, nil, inner)
		// An empty alternative still says which one is chosen.
		if isObject && (len(rest) > 0 || len(inner) > 0 && isAlternative(path, name)) {
			result[name] = rest
		} else {
			delete(result, name)
		}
	}
	for name, value := range want {
		if value != nil && isAlternative(path, name) {
			maps.DeleteFunc(result, func(other string, _ any) bool {
				return want[other] == nil && isAlternative(path, other)
			})
		}
		if value == nil {
			delete(result, name)
		} else {
			result[name] = patchValue(data.Below(path, name), live[name], value, had[name])
		}
	}
	return result
}

// patchValue replaces a list, except that a named element keeps the fields that
// kops gave it, such as a subnet's range.
func patchValue(path nodes.Path, live, want any, had shape) any {
	if fields, ok := want.(object); ok {
		old, _ := live.(object)
		return patchObject(path, old, fields, had)
	}
	if _, named := byName(want); !named {
		return want
	}
	old, _ := byName(live)
	var patched []any
	for _, element := range elements[object](want) {
		name := text(element, "name")
		patched = append(patched, patchValue(data.Below(path, name), old[name], element, had[name]))
	}
	return patched
}

// isAlternative reports whether a field excludes its like in the same object.
func isAlternative(parent nodes.Path, name string) bool {
	switch strings.Join(parent, ".") {
	case "spec.networking", "spec.authorization":
		return true
	case "spec.api":
		return slices.Contains([]string{"dns", "loadBalancer"}, name)
	}
	return false
}
