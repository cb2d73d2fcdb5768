package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// orderCompleters adds the edges that `completes` implies. If cni completes k8s
// and needs crds, then only those two may start before k8s is healthy:
//
//	as written    k8s → crds → cni      k8s → app
//	with edges    k8s → crds → cni → app
func (l *loader) orderCompleters() {
	completers := map[string]string{}
	for _, declared := range l.env.cue.Nodes {
		n, at := l.env.Node(declared.Name), fieldOf(declared.Name, "completes")
		switch other, taken := completers[n.Completes]; {
		case n.Completes == "":
		case n.Completes == n.Name:
			l.cue.Reportf(at, "completes names the node itself; name the one that cannot be healthy without it")
		case l.env.Node(n.Completes) == nil:
			names := slices.Collect(maps.Keys(l.env.byName))
			l.cue.Reportf(at, "completes: there is no node %q%s", n.Completes, suggest.DidYouMean(n.Completes, names))
		case taken:
			l.cue.Reportf(at, "completes: %q is completed by %q already; "+
				"keep the field on the later of the two, and have that one depend on the other", n.Completes, other)
		default:
			completers[n.Completes] = n.Name
			l.orderAfter(n, Position(l.env.cue.Position(declared, nodes.Path{"completes"})))
		}
	}
}

func (l *loader) orderAfter(completer *Node, at Position) {
	completer.comeAfter(completer.Completes, at)
	early := dag.Reach([]string{completer.Name}, func(name string) (upstream []string) {
		if n := l.env.Node(name); n != nil {
			for _, edge := range n.Needs {
				upstream = append(upstream, edge.From)
			}
		}
		return upstream
	})
	dependents := map[string][]string{}
	for name, m := range l.env.byName {
		for _, edge := range m.node.Needs {
			dependents[edge.From] = append(dependents[edge.From], name)
		}
	}
	// The search stops at the first node on each path that has to wait.
	for name := range dag.Reach([]string{completer.Completes}, func(name string) []string {
		if !early[name] {
			return nil
		}
		return dependents[name]
	}) {
		if !early[name] {
			l.env.Node(name).comeAfter(completer.Name, at)
		}
	}
}

// comeAfter gives the node an edge from another, unless it has one.
func (n *Node) comeAfter(upstream string, at Position) {
	i, found := slices.BinarySearchFunc(n.Needs, upstream, func(e Edge, name string) int { return strings.Compare(e.From, name) })
	if !found {
		n.Needs = slices.Insert(n.Needs, i, Edge{From: upstream, Flows: []Flow{{Field: nodes.Path{"dependsOn"}, Pos: at}}})
	}
}
