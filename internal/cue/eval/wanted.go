package eval

import (
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/nodes"
)

// A want is a reference to one of a node's outputs.
type want struct {
	path nodes.Path
	// tests are the outputs of that node whose existence the same field tests.
	tests []nodes.Path
}

// collectWanted tells each node which of its outputs are referred to. A reference into a
// derived output counts for the outputs that it is a copy of.
func collectWanted(all []*Node) {
	type key struct {
		owner *analysis.Vertex
		want  string
	}
	wants, seen := map[*analysis.Vertex][]want{}, map[key]bool{}
	var add func(from analysis.Source, tests []nodes.Path)
	add = func(from analysis.Source, tests []nodes.Path) {
		w := want{from.Path, tests}
		if !from.IsDerived() {
			wants[from.Owner] = append(wants[from.Owner], w)
		} else if k := (key{from.Owner, fmt.Sprint(w.path, w.tests)}); !seen[k] {
			seen[k] = true
			for _, original := range analysis.CopiedFrom(from) {
				add(original, w.testsAt(original.Path))
			}
		}
	}
	for _, n := range all {
		for _, u := range n.uses {
			// The field outputs does not refer to itself.
			if len(u.Path) > 0 || u.Owner != n.v || len(u.field) > 1 || u.field[0] != "outputs" {
				add(u.Source, u.tests)
			}
		}
	}
	for _, n := range all {
		n.Wanted, n.Optional = summarise(wants[n.v])
	}
}

// testsAt returns the same tests for the output of which w's is a copy.
func (w want) testsAt(path nodes.Path) []nodes.Path {
	var tests []nodes.Path
	for _, test := range w.tests {
		if up := len(w.path) - len(test); w.path.Covers(test) {
			tests = append(tests, slices.Concat(path, test[len(w.path):]))
		} else if test.Covers(w.path) && up <= len(path) {
			tests = append(tests, path[:len(path)-up])
		}
	}
	return tests
}

// summarise returns the outputs that are referred to, and those that may be missing.
// With `if x != _|_ {a: x.y}`, x may be missing, unless another field has `b: x.z`.
func summarise(wants []want) (wanted, optional []nodes.Path) {
	for _, w := range wants {
		wanted = append(wanted, w.path)
		if slices.ContainsFunc(w.tests, w.path.Covers) {
			optional = append(optional, w.path)
		}
	}
	optional = slices.DeleteFunc(sortedPaths(optional), func(tested nodes.Path) bool {
		return slices.ContainsFunc(wants, func(w want) bool {
			return tested.Covers(w.path) && !slices.ContainsFunc(w.tests, tested.Covers)
		})
	})
	return sortedPaths(wanted), optional
}

func sortedPaths(paths []nodes.Path) []nodes.Path {
	slices.SortFunc(paths, slices.Compare)
	return slices.Clip(slices.CompactFunc(paths, slices.Equal))
}
