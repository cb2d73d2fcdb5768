package eval

import (
	"iter"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Environment is a loaded program. It is safe for concurrent use.
type Environment struct {
	// Nodes are in the order of the program.
	Nodes []*Node

	program *analysis.Program
	byName  map[string]*Node
	// derivations holds the latest value of each derived output, under the program's lock.
	derivations map[*analysis.Vertex]*derivation
	plain       *plainProgram
}

// A Node is what evaluating a node takes, worked out once.
type Node struct {
	Name, Kind string
	// Settings are the fields that every kind has, apart from outputs and checks.
	Settings map[string]any
	// Needs has one edge for each upstream node, sorted by name.
	Needs []Edge
	// Wanted lists the outputs that anything refers to, and Optional those that may be missing.
	Wanted, Optional []nodes.Path
	// Secrets names the top-level secrets that the node's fields are made from.
	Secrets []string

	v              *analysis.Vertex
	inputs, checks section
	// outputs is nil unless the file says something about them.
	outputs *analysis.Vertex
	// uses and demands are those of all the node's fields.
	uses    []fieldUse
	demands []analysis.Demand
}

// An Edge leads from an upstream node to the node that holds it.
type Edge struct {
	From  string
	Flows []Flow
}

// A Flow is one reason for an Edge: a Field of the dependent refers to a Source in the upstream node.
type Flow struct {
	Field, Source nodes.Path
	Pos           diag.Position
}

type fieldUse struct {
	analysis.Use
	field nodes.Path
	// tests are the paths in the same owner whose existence the field tests.
	tests []nodes.Path
}

// A section is some of a node's fields: the static values and the dynamic fields.
type section struct {
	static  map[string]any
	dynamic []dynamicField
	// assertions are evaluated only for their errors.
	assertions []dynamicField
}

// A dynamicField is evaluated whenever outputs are supplied.
type dynamicField struct {
	v     *analysis.Vertex
	path  nodes.Path
	found *analysis.Findings
	// mayBeIncomplete is set for an assertion that fails only where CUE rejects the program.
	mayBeIncomplete bool
}

// newDynamicField describes a field of a node, or one that the node checks.
func newDynamicField(v *analysis.Vertex, path nodes.Path, node *analysis.Vertex) dynamicField {
	return dynamicField{v: v, path: path, found: analysis.Uses(v, node)}
}

// isCommon reports whether every kind of node has the field.
func isCommon(name string) bool {
	return slices.Contains([]string{
		"kind", "outputs", "dependsOn", "timeout", "checks", "soak", "group", "protect", "onDelete", "movedFrom",
		"completes", "approval", "paused", "retry",
	}, name)
}

// Position returns the place in the user's files that is nearest to a node's field.
func (env *Environment) Position(n *Node, path nodes.Path) diag.Position {
	env.program.Lock()
	defer env.program.Unlock()
	return n.v.Nearest(path).Place()
}

func (n *Node) findEdge(from string) (int, bool) {
	return slices.BinarySearchFunc(n.Needs, from, func(e Edge, name string) int {
		return strings.Compare(e.From, name)
	})
}

// addFlow adds a flow, unless one that the edge has already covers it.
func (n *Node) addFlow(from string, flow Flow) {
	i, ok := n.findEdge(from)
	if !ok {
		n.Needs = slices.Insert(n.Needs, i, Edge{From: from})
	}
	if !slices.ContainsFunc(n.Needs[i].Flows, func(have Flow) bool {
		return have.Field.Covers(flow.Field) && have.Source.Covers(flow.Source)
	}) {
		n.Needs[i].Flows = append(n.Needs[i].Flows, flow)
	}
}

// ancestors yields all that a node needs, the nearest first.
func (env *Environment) ancestors(n *Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		seen := map[*Node]bool{}
		for queue := []*Node{n}; len(queue) > 0; queue = queue[1:] {
			for _, edge := range queue[0].Needs {
				if upstream := env.byName[edge.From]; upstream != nil && !seen[upstream] {
					if seen[upstream], queue = true, append(queue, upstream); !yield(upstream) {
						return
					}
				}
			}
		}
	}
}

// waitsFor reports whether a provided value is a secret, or the output of an ancestor.
func (env *Environment) waitsFor(n *Node, s analysis.Source) bool {
	from := s.Owner.Node
	if from == nil {
		return true
	}
	if _, ok := n.findEdge(from.Label.Name); ok {
		return true
	}
	for ancestor := range env.ancestors(n) {
		if _, ok := ancestor.findEdge(from.Label.Name); ok {
			return true
		}
	}
	return false
}
