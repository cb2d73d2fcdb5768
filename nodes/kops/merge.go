package kops

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A fieldSet names the fields that a value sets, and those inside them. The
// elements of a list of named objects count as fields.
type fieldSet map[string]fieldSet

func fieldSetOf(value any) fieldSet {
	fields, ok := value.(object)
	if !ok {
		fields, _ = byName(value)
	}
	s := fieldSet{}
	for name, field := range fields {
		s[name] = fieldSetOf(field)
	}
	return s
}

func (s fieldSet) union(other fieldSet) fieldSet {
	both := fieldSet{}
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

// merge lays want over live. A field that had been set and is no longer wanted
// is removed, as is one that is wanted null; any other field of live is kept.
func merge(live, want object, had fieldSet) object {
	return mergeObject(nil, live, want, had)
}

func mergeObject(path nodes.Path, live, want object, had fieldSet) object {
	result := object{}
	maps.Copy(result, live)
	for name, inner := range had {
		if _, wanted := want[name]; wanted {
			continue
		}
		fields, isObject := result[name].(object)
		rest := mergeObject(data.Below(path, name), fields, nil, inner)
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
			result[name] = mergeValue(data.Below(path, name), live[name], value, had[name])
		}
	}
	return result
}

// mergeValue replaces a list, except that a named element keeps the fields that
// kops gave it, such as a subnet's range.
func mergeValue(path nodes.Path, live, want any, had fieldSet) any {
	if fields, ok := want.(object); ok {
		old, _ := live.(object)
		return mergeObject(path, old, fields, had)
	}
	if _, named := byName(want); !named {
		return want
	}
	old, _ := byName(live)
	var merged []any
	for _, element := range elements[object](want) {
		name := text(element, "name")
		merged = append(merged, mergeValue(data.Below(path, name), old[name], element, had[name]))
	}
	return merged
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
