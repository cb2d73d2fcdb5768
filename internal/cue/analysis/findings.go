package analysis

import (
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Source names a provided value.
type Source struct {
	// Owner is a node, a secret, or a derived output that has a proxy.
	Owner *Vertex
	// Path leads into the node's outputs, or else into the owner's value.
	Path nodes.Path
}

// IsDerived reports whether the owner is a derived output.
func (s Source) IsDerived() bool { return s.Owner.Role == Ordinary }

// InNode returns the path of an output from its node.
func (s Source) InNode() nodes.Path {
	if s.IsDerived() {
		return slices.Concat(s.Owner.Path(s.Owner.Node), s.Path)
	}
	return slices.Concat(nodes.Path{"outputs"}, s.Path)
}

func (s Source) String() string {
	if s.Owner.Role == RoleSecret {
		return nodes.Path{"secrets", s.Owner.Label.Name, "value"}.String()
	}
	return slices.Concat(nodes.Path{s.Owner.Node.Label.Name}, s.InNode()).String()
}

func sourceOf(provided conjunct) Source { return Source{provided.source.owner, provided.source.path} }

// A Use is one provided value that a vertex is made from.
type Use struct {
	Source
	Pos token.Pos
	// Test is set in an existence test.
	Test bool
	// Direct is set when the vertex is that value itself, and not computed from it.
	Direct bool
	// Overridden is set when the file gives the output a value that leaves the kind no say.
	Overridden bool
}

// A Demand is a reference that fails unless one of its sources is provided.
type Demand struct {
	Sources []Source
	Pos     token.Pos
	// guards must hold for the reference to be followed.
	guards []*guard
}

// IsFollowed reports whether the guards in front of the reference are known to hold.
func (d Demand) IsFollowed(supply Supply, isUnknown func(*Findings) bool) bool {
	for i, g := range d.guards {
		if isUnknown(usesOf(g.closure)) {
			return false
		}
		s := NewSlice(g.env.program, supply)
		v, _ := s.evaluate(s.expr(g.closure)).Default()
		if g.kind == guardLoop {
			// Later guards may use the loop's variables, so only CUE can tell.
			return i == len(d.guards)-1 && hasMembers(v)
		}
		if holds, err := v.Bool(); err != nil || !holds {
			return false
		}
	}
	return true
}

func hasMembers(v cue.Value) bool {
	if list, err := v.List(); err == nil {
		return list.Next()
	}
	fields, err := v.Fields()
	return err == nil && fields.Next()
}

// Findings are what a value is made from.
type Findings struct {
	Uses    []Use
	Demands []Demand
	// Crossings are the references into other nodes, which make the edges.
	Crossings []*Crossing
	// Crossed is set if any node was looked into, the value's own included.
	Crossed bool
	// Passed are the structs outside the nodes that references lead through, if they
	// have hidden fields or definitions.
	Passed []*Vertex
	// Caught are the fields outside the nodes that have a condition or a loop, and that
	// are referred to within a disjunction, where its failure would only pick another side.
	Caught   []*Vertex
	Problems []*diag.Error
}

// IsDynamic reports whether the value uses an output or a secret.
func (f *Findings) IsDynamic() bool { return len(f.Uses) > 0 }

// Uses finds what v and everything in it is made from. Crossings are those that leave
// node, which is nil when edges are of no interest.
func Uses(v, node *Vertex) *Findings {
	c := &collector{program: v.program, node: node}
	c.deep(v, route{})
	return c.finish()
}

// ShapeUses is Uses without the values of v's members.
func ShapeUses(v, node *Vertex) *Findings {
	c := &collector{program: v.program, node: node}
	c.own(v, route{}, true)
	return c.finish()
}

// ValueUses is Uses, or with shapeOnly ShapeUses, for the provided values that can change
// what v is. A kind's disjunctions only tell types apart, as in `chart: string | {…}`. So
// chart.name cannot be evaluated without chart.password, and still reveals nothing of it.
func ValueUses(v, node *Vertex, shapeOnly bool) *Findings {
	c := &collector{program: v.program, node: node, valuesOnly: true}
	if shapeOnly {
		c.own(v, route{}, true)
	} else {
		c.deep(v, route{})
	}
	return c.finish()
}

// ErrorUses finds all that can make v an error, in its hidden fields and definitions too.
func ErrorUses(v *Vertex) *Findings {
	c := &collector{program: v.program}
	c.deep(v, route{mode: mode{strict: true, lenient: true}})
	return c.finish()
}

func usesOf(x closure) *Findings {
	c := &collector{program: x.env.program}
	c.expr(x, route{})
	return c.finish()
}
