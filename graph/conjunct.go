package graph

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// A conjunct is one contribution to a vertex: an expression, or a source.
type conjunct struct {
	closure
	source *source
	// constraint is token.OPTION, token.NOT, or token.ILLEGAL for a regular field.
	constraint token.Token
	// decl is the field that declared it, if any.
	decl *ast.Field
	history
}

// history is how a conjunct reached its vertex. Its fields inherit it.
type history struct {
	guards []*guard
	via    *crossing
	trail  *trail
	// Conjuncts of one group are closed together.
	group  int32
	closed bool
	// sealed is set on the argument of close, and is not inherited.
	sealed bool
	cyclic bool
}

// A source is a conjunct that has no syntax. One of link, owner and whole is set.
type source struct {
	link *vertex

	// owner is the node or secret that provides the value at path. With under,
	// the conjunct is a struct that has the value in that field.
	owner *vertex
	path  nodes.Path
	under string

	// whole is an expression, such as a call, that the vertex is some part of.
	whole *opaque
}

// An opaque is an expression whose structure only evaluation shows.
type opaque struct {
	closure
	// at is the vertex whose whole value it is.
	at *vertex
	// replaced is set once its value has been added as a literal.
	replaced bool
}

type guardKind uint8

const (
	// guardIf is a condition that can be put in front of a single field.
	guardIf guardKind = iota
	// guardElement is a condition in a list, guardLoop the source of a loop,
	// guardLabel a computed label, and guardChoice one side of a disjunction.
	// What they guard is evaluated by evaluating its parent.
	guardElement
	guardLoop
	guardLabel
	guardChoice
)

// A guard is something undecided on which a conjunct's presence rests.
type guard struct {
	closure
	kind guardKind
	// choice is the vertex that holds the disjunction.
	choice *vertex
}

// A crossing records that a conjunct was copied out of the top-level nodes.
type crossing struct {
	// path starts with the node's name.
	path nodes.Path
	pos  token.Pos
	// inherited is set when the reference named a parent of path.
	inherited bool
}

// A trail lists the references that were followed, to detect recursion.
type trail struct {
	up     *trail
	expr   ast.Expr
	target *vertex
}

// A reference copies the conjuncts of target, present and future, into a vertex.
type reference struct {
	target, into *vertex
	by           conjunct
	group        int32
}

// A pattern gives a conjunct to each child that it matches.
type pattern struct {
	conjunct
	// match is nil for every child.
	match ast.Expr
	// list is set for the elements from that index on.
	list bool
	from int
}

func (c conjunct) pos() token.Pos {
	switch {
	case c.decl != nil:
		return c.decl.Pos()
	case c.expr != nil:
		return c.expr.Pos()
	}
	return token.NoPos
}

func (c conjunct) with(expr ast.Expr) conjunct {
	c.expr, c.source = expr, nil
	return c
}

// undecidedIn notes a clause or label of v that cannot be decided.
func (a *analysis) undecidedIn(v *vertex, x closure, kind guardKind) *guard {
	g := &guard{closure: x, kind: kind}
	v.pending, a.unsettled = append(v.pending, g), true
	return g
}

func (c conjunct) guarded(g *guard) conjunct {
	c.guards = append(slices.Clip(c.guards), g)
	return c
}

// hasOnlyConditions reports whether every guard, if there is any, is a guardIf.
func (c conjunct) hasOnlyConditions() bool {
	return !slices.ContainsFunc(c.guards, func(g *guard) bool { return g.kind != guardIf })
}

func (c conjunct) isProvided() bool {
	return c.source != nil && c.source.owner != nil && c.source.under == ""
}

func (c conjunct) isOpaque() bool { return c.source != nil && c.source.whole != nil }

func (c conjunct) isReplaced() bool { return c.isOpaque() && c.source.whole.replaced }

func (c conjunct) isSchema() bool { return c.env != nil && c.env.schema }

func (c conjunct) isUsers() bool { return c.source == nil && !c.isSchema() }
