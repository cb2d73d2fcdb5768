package data

import (
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/nodes"
)

// Diff lists the differences between two Values, field by field and in a stable
// order. A list is compared as a whole unless part of it is unknown. A field is
// secret if either side says so.
func Diff(from, to nodes.Values) []nodes.Change {
	var changes []nodes.Change
	EachDiff(from, to, func(_ nodes.Path, change nodes.Change) { changes = append(changes, change) })
	return changes
}

// EachDiff is Diff that also gives each change's path.
func EachDiff(from, to nodes.Values, visit func(nodes.Path, nodes.Change)) {
	differ{from, to, visit}.at(nil)
}

type differ struct {
	from, to nodes.Values
	visit    func(nodes.Path, nodes.Change)
}

func (d differ) at(path nodes.Path) {
	before, had := d.from.Get(path...)
	after, has := d.to.Get(path...)
	if keys := d.keys(path, before, had, after, has); len(keys) > 0 {
		for _, key := range keys {
			d.at(Below(path, key))
		}
		return
	}
	change := nodes.Change{Path: path.String(), Op: nodes.Modify, From: before, To: after}
	switch {
	case !d.to.IsKnown(path...):
		change.Unknown, change.To = true, nil
	case had == has && Equal(before, after):
		return
	case !has:
		change.Op = nodes.Remove
	}
	if !had {
		change.Op = nodes.Add
	}
	change.Secret = d.from.IsSecret(path...) || d.to.IsSecret(path...)
	d.visit(path, change)
}

// keys returns the fields to descend into, or none if path is compared whole.
// The keys of a secret struct are secret too.
func (d differ) keys(path nodes.Path, before any, had bool, after any, has bool) []string {
	_, wasStruct := before.(map[string]any)
	_, isStruct := after.(map[string]any)
	covers := func(mark nodes.Path) bool { return mark.Covers(path) }
	if slices.ContainsFunc(slices.Concat(d.to.Unknown, d.to.Secret, d.from.Secret), covers) {
		return nil
	}
	oldItems, wasList := before.([]any)
	if items, isList := after.([]any); isList && (wasList || !had) && !d.to.IsKnown(path...) {
		indexes := make([]string, max(len(oldItems), len(items)))
		for i := range indexes {
			indexes[i] = strconv.Itoa(i)
		}
		return indexes
	}
	if had && !wasStruct || has && !isStruct {
		return nil
	}
	return Union(Fields(nodes.Values{Data: d.from.Data}, path...), Fields(d.to, path...))
}
