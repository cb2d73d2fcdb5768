package analysis

import (
	"slices"

	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Role says what a vertex is to the environment.
type Role uint8

// The top level, an imported package, the fields nodes and secrets, and their members.
const (
	Ordinary Role = iota
	RoleRoot
	RolePackage
	RoleNodes
	RoleNode
	RoleSecrets
	RoleSecret
)

// A Vertex is a field, a list element, or the value of an expression.
type Vertex struct {
	Parent *Vertex
	// Node is the node that the vertex is, or lies in.
	Node  *Vertex
	Label Label
	Role  Role

	inDefinition bool
	// watched is set once something relies on the conjuncts; read, once a decision does.
	watched, read bool
	// broken is set if a clause or label in the vertex fails, whatever the outputs.
	broken bool
	// failsEarly is set if the whole program has an error in the vertex, which may come
	// only of the want of outputs.
	failsEarly bool
	depth      int16
	// patternsSeen counts the parent's patterns that have been tried on it.
	patternsSeen int32

	program *Program
	// conjuncts are as they were declared.
	conjuncts []conjunct
	// copies are the references to the vertex.
	copies []*reference
	// standsFor is the derived output of which the vertex is the proxy.
	standsFor *Vertex

	*expansion
}

// An expansion is what a vertex's conjuncts come to. It is nil until they are looked at.
type expansion struct {
	parts      []conjunct
	references []*reference
	children   []*Vertex
	// byLabel indexes the children, once they are many.
	byLabel  map[Label]*Vertex
	patterns []pattern
	agenda   *agenda
	// pending holds the clauses and labels in the vertex that are not decided. CUE
	// cannot finish a struct until they are.
	pending []*guard
	*extras

	// computed is set if a task had a part in the vertex.
	computed bool
	// forced counts the parts that Force has looked at.
	forced int32
	// static and pure hold the generation, plus one, at which the vertex was found to
	// use no output, and to use no node at all.
	static, pure int
	constant     *decision
	// placedAs is the node that is a copy of a placed vertex.
	placedAs *Vertex
	// proxy is what the vertex is to other nodes: its proxy, or else itself.
	proxy *Vertex
}

// extras are the rest of an expansion. Most vertices have none of them.
type extras struct {
	// decided holds the conditions, labels and patterns in the vertex that are decided,
	// ranged the sources of the loops that have run, and lets the values of its lets.
	decided, ranged, lets []closure
	// unexported are the hidden fields and definitions among the children.
	unexported []*Vertex
	// order is that of the fields of a computed struct, once something has asked.
	order  []*Vertex
	length *decision
}

// Path leads from an ancestor to v.
func (v *Vertex) Path(from *Vertex) nodes.Path {
	var path nodes.Path
	for ; v != from && v.Parent != nil; v = v.Parent {
		path = append(path, v.Label.Name)
	}
	slices.Reverse(path)
	return path
}

// Pos is where the user declared the vertex, or failing that its parent.
func (v *Vertex) Pos() token.Pos {
	for ; v != nil; v = v.Parent {
		best, rank := token.NoPos, 0
		for _, c := range v.conjuncts {
			if c.isUsers() && c.pos().HasAbsPos() && c.rank() > rank {
				best, rank = c.pos(), c.rank()
			}
		}
		if rank > 0 {
			return best
		}
	}
	return token.NoPos
}

// Place is Pos as it is shown, or at worst the start of the first file.
func (v *Vertex) Place() diag.Position {
	files := v.program.Files
	if at := files.Places.Position(v.Pos()); at.File != "" || len(files.Main.Files) == 0 {
		return at
	}
	return diag.Position{File: files.Places.Relative(files.Main.Files[0].Filename), Line: 1, Column: 1}
}

// Find returns an existing child of an expanded vertex, or nil.
func (v *Vertex) Find(l Label) *Vertex {
	if v.byLabel != nil {
		return v.byLabel[l]
	}
	for _, child := range v.children {
		if child.Label == l {
			return child
		}
	}
	return nil
}

// Nearest follows a path of members as far as it has been expanded.
func (v *Vertex) Nearest(path nodes.Path) *Vertex {
	for _, name := range path {
		if v.expansion == nil {
			break
		}
		child := v.Find(Field(name))
		if child == nil {
			child = v.Find(Element(name))
		}
		if child == nil {
			break
		}
		v = child
	}
	return v
}

// Children returns what has been declared or looked up in v so far, present or not.
func (v *Vertex) Children() []*Vertex {
	if v.expansion == nil {
		return nil
	}
	return slices.Clone(v.children)
}

// Members returns the fields and elements of v that exist, or may.
func (v *Vertex) Members() []*Vertex {
	v.expand()
	var members []*Vertex
	for _, child := range v.children {
		if child.Label.isData() && isDeclared(child) && !isRecursion(child) {
			members = append(members, child)
		}
	}
	return members
}

// IsOpen reports whether an expanded vertex may have members whose names are not known.
func (v *Vertex) IsOpen() bool {
	return slices.ContainsFunc(v.patterns, func(p pattern) bool {
		return p.constraint != token.OPTION && !p.isReplaced()
	})
}

// IsList reports whether a list is among the parts of v.
func (v *Vertex) IsList() bool { return v.hasPart(conjunct.isList) }

// IsOutputs reports whether v is the field outputs of a node.
func (v *Vertex) IsOutputs() bool {
	return v.Node != nil && v.Parent == v.Node && v.Label == Field("outputs")
}

// IsUsers reports whether the user's files say anything of v, and not only the schema.
func (v *Vertex) IsUsers() bool {
	v.watch()
	return slices.ContainsFunc(v.conjuncts, conjunct.isUsers)
}

func (v *Vertex) hasPart(is func(conjunct) bool) bool {
	v.expand()
	return slices.ContainsFunc(v.parts, is)
}

// slot returns a child as it stands, making an absent one if need be.
func (v *Vertex) slot(l Label) *Vertex {
	if child := v.Find(l); child != nil {
		return child
	}
	child := v.program.newVertex(v.depth+1, v.Pos)
	child.Parent, child.Node, child.Label = v, v.Node, l
	child.inDefinition = v.inDefinition || l.class == definition
	v.children = append(v.children, child)
	const scanned = 24
	if v.byLabel != nil {
		v.byLabel[l] = child
	} else if len(v.children) > scanned {
		v.byLabel = map[Label]*Vertex{}
		for _, child := range v.children {
			v.byLabel[child.Label] = child
		}
	}
	switch l.class {
	case regular:
		assignRole(child)
	case hidden, definition:
		v.more().unexported = append(v.unexported, child)
	}
	return child
}

// more returns the extras of v, to be changed. Until then, it shares empty ones.
func (v *Vertex) more() *extras {
	if v.extras == &v.program.noExtras {
		v.extras = &extras{}
	}
	return v.extras
}

func assignRole(v *Vertex) {
	provide := func(under string) {
		v.conjuncts = append(v.conjuncts, conjunct{source: &origin{owner: v, under: under}, constraint: token.OPTION})
	}
	switch parent := v.Parent; {
	case parent.Role == RoleRoot && v.Label.Name == "nodes":
		v.Role = RoleNodes
	case parent.Role == RoleRoot && v.Label.Name == "secrets":
		v.Role = RoleSecrets
	case parent.Role == RoleNodes:
		if len(parent.children) > maxNodes {
			const format = "the environment has more than %d nodes, which is the limit; split it"
			panic(v.program.Errorf(parent.Pos(), format, maxNodes))
		}
		v.Role, v.Node = RoleNode, v
		provide("outputs")
	case parent.Role == RoleSecrets:
		v.Role = RoleSecret
		provide("value")
	}
}
