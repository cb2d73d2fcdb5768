package plan

import (
	"slices"

	"github.com/orchestrate/orchestrate/graph"
)

// Completer returns the selected node that is to install what an incomplete one
// lacks, or "". That is the one whose `completes` says so. Without the field it is
// the dependent that all others wait for, since no other could start first.
func (p *Planner) Completer(incomplete string) string {
	if i := slices.IndexFunc(p.env.Nodes, func(n *graph.Node) bool { return n.Completes == incomplete }); i >= 0 {
		return p.ifSelected(p.env.Nodes[i].Name)
	}
	first, behindFirst := "", map[string]bool{}
	for _, node := range p.env.Nodes {
		switch {
		case slices.ContainsFunc(node.Needs, func(e graph.Edge) bool { return behindFirst[e.From] }):
			behindFirst[node.Name] = true
		case !slices.ContainsFunc(node.Needs, func(e graph.Edge) bool { return e.From == incomplete }):
		case first != "":
			return ""
		default:
			first, behindFirst[node.Name] = node.Name, true
		}
	}
	return p.ifSelected(first)
}

func (p *Planner) ifSelected(node string) string {
	if p.selected[node] {
		return node
	}
	return ""
}
