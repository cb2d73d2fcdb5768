package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	graphlib "github.com/dominikbraun/graph"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/nodes"
)

// inDependencyOrder sorts nodes, with ties broken by name. It leaves out those in or
// below a cycle. The library's own stable sort takes seconds at 10,000 nodes.
func inDependencyOrder(all map[string]member) []*Node {
	waiting, dependents := map[string]int{}, map[string][]string{}
	var ready []string
	for name, m := range all {
		for _, edge := range m.node.Needs {
			if all[edge.From].node != nil {
				waiting[name]++
				dependents[edge.From] = append(dependents[edge.From], name)
			}
		}
		if waiting[name] == 0 {
			ready = append(ready, name)
		}
	}
	lastFirst := func(a, b string) int { return strings.Compare(b, a) }
	slices.SortFunc(ready, lastFirst)
	var ordered []*Node
	for len(ready) > 0 {
		name := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		ordered = append(ordered, all[name].node)
		slices.SortFunc(dependents[name], lastFirst)
		for _, dependent := range dependents[name] {
			if waiting[dependent]--; waiting[dependent] == 0 {
				i, _ := slices.BinarySearchFunc(ready, dependent, lastFirst)
				ready = slices.Insert(ready, i, dependent)
			}
		}
	}
	return ordered
}

// findCycles reports one cycle for each strongly connected component, and returns the
// names of the nodes in those components.
func findCycles(all map[string]member) (errs []*diag.Error, inCycle map[string]bool) {
	left := maps.Clone(all)
	for _, n := range inDependencyOrder(all) {
		delete(left, n.Name)
	}
	// The library loses a vertex whose key is empty, hence the prefix. Its calls fail
	// only for duplicates, and for edges that leave the graph.
	g := graphlib.New(func(name string) string { return "." + name }, graphlib.Directed())
	for name := range left {
		_ = g.AddVertex(name)
	}
	for name, m := range left {
		for _, edge := range m.node.Needs {
			_ = g.AddEdge("."+edge.From, "."+name)
		}
	}
	components, _ := graphlib.StronglyConnectedComponents(g)
	inCycle = map[string]bool{}
	for _, keys := range components {
		component := map[string]*Node{}
		for _, key := range keys {
			component[key[1:]] = all[key[1:]].node
		}
		if cycle := shortestCycle(slices.Min(keys)[1:], component); cycle != nil {
			errs = append(errs, cycleError(cycle))
			for name := range component {
				inCycle[name] = true
			}
		}
	}
	return errs, inCycle
}

// shortestCycle returns nodes, from start to start, of which each needs the next.
func shortestCycle(start string, within map[string]*Node) (cycle []*Node) {
	needs := func(name string) (upstream []string) {
		for _, edge := range within[name].Needs {
			if within[edge.From] != nil {
				upstream = append(upstream, edge.From)
			}
		}
		return upstream
	}
	for _, name := range dag.ShortestCycle(start, needs) {
		cycle = append(cycle, within[name])
	}
	return cycle
}

func cycleError(cycle []*Node) *diag.Error {
	e := &diag.Error{Message: "dependency cycle: " + cycle[0].Name}
	var hops, advice string
	for i, n := range cycle[:len(cycle)-1] {
		next := cycle[i+1].Name
		flow := n.Needs[slices.IndexFunc(n.Needs, func(e Edge) bool { return e.From == next })].Flows[0]
		e.Pos = cmp.Or(e.Pos, diag.Position(flow.Pos))
		e.Message += " → " + next
		hops += fmt.Sprintf("\n  %s: %s needs %s", flow.Pos,
			slices.Concat(nodes.Path{n.Name}, flow.Field), slices.Concat(nodes.Path{next}, flow.Source))
		if len(flow.Source) > 0 && flow.Source[0] != "outputs" {
			advice = "\n  a reference to a node's input is an edge too; " +
				"to share a value without one, keep it in a top-level field"
		}
	}
	e.Message += hops + advice
	return e
}
