package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// A closure is an expression in its scope.
type closure struct {
	expr ast.Expr
	env  *frame
}

// at returns another expression in the same scope.
func (x closure) at(expr ast.Expr) closure { return closure{expr, x.env} }

// A frame is one lexical scope.
type frame struct {
	program *Program
	up      *frame
	scope   ast.Node
	// self is the vertex that a struct fills, or the value of a loop.
	self *Vertex
	// key is the key of a loop, or the label that a pattern matched.
	key *Vertex
	pkg *build.Instance
	// schema is set within the embedded schemas.
	schema bool
}

func (f *frame) enter(scope ast.Node, self, key *Vertex) *frame {
	return &frame{program: f.program, up: f, scope: scope, self: self, key: key, pkg: f.pkg, schema: f.schema}
}

// of returns the frame of a scope that f lies in, or nil.
func (f *frame) of(scope ast.Node) *frame {
	for f != nil && f.scope != scope {
		f = f.up
	}
	return f
}

// node returns the node that a scope lies in, or nil.
func (f *frame) node() *Vertex {
	for ; f != nil; f = f.up {
		if _, isStruct := f.scope.(*ast.StructLit); isStruct && f.self.Node != nil {
			return f.self.Node
		}
	}
	return nil
}

// A conjunct is one contribution to a vertex: an expression, or a source without syntax.
type conjunct struct {
	closure
	source *origin
	// constraint is token.OPTION, token.NOT, or token.ILLEGAL for a regular field.
	constraint token.Token
	// decl is the field that declared it, if any.
	decl *ast.Field
	history
}

// history is how a conjunct reached its vertex. Its fields inherit it.
type history struct {
	guards []*guard
	via    *Crossing
	trail  *trail
	// Conjuncts of one group are closed together: those of a definition, or of a struct
	// and what it embeds.
	group int32
	// closed is set on what comes out of a definition.
	closed bool
	// sealed is set on the argument of close, and is not inherited.
	sealed bool
	// cyclic is set once the same reference has been followed three times on the way.
	cyclic bool
}

// An origin is the source of a conjunct that has no syntax. One of link, owner and whole is set.
type origin struct {
	// link is a vertex to copy, such as the schema of a node's kind.
	link *Vertex

	// owner is the node, secret or derived output that provides the value at path.
	// With under, the conjunct is a struct that has the value in that field.
	owner *Vertex
	path  nodes.Path
	under string

	// whole is an expression, such as a call, that the vertex is some part of.
	whole *opaque
}

// An opaque is an expression whose structure only evaluation shows.
type opaque struct {
	closure
	// of is the vertex whose whole value it is.
	of *Vertex
	// replaced is set once its value has been added as a literal.
	replaced bool
}

type guardKind uint8

const (
	// guardIf is a condition that can be put in front of a single field.
	guardIf guardKind = iota
	// guardElement is a condition in a list, guardLoop the source of a loop, guardLabel
	// a computed label, and guardChoice one side of a disjunction. What they guard is
	// evaluated by evaluating its parent.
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
	choice *Vertex
	// chain holds the guards in front of a pending one, and then itself.
	chain []*guard
}

// A Crossing is a reference into the top-level nodes.
type Crossing struct {
	// Path starts with the node's name.
	Path nodes.Path
	Pos  token.Pos
	// inherited is set when the reference named a parent of Path.
	inherited bool
}

// A trail lists the references that were followed, to detect recursion.
type trail struct {
	up     *trail
	expr   ast.Expr
	target *Vertex
}

// A reference copies the conjuncts of target, present and future, into a vertex.
type reference struct {
	target, into *Vertex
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

// rank orders the places at which to report a field. It prefers a value to a constraint,
// and what was written in place to what a template brought.
func (c conjunct) rank() int {
	switch {
	case !c.isRegular():
		return 1
	case c.trail != nil:
		return 2
	}
	return 3
}

func (c conjunct) with(expr ast.Expr) conjunct {
	c.expr, c.source = expr, nil
	return c
}

func (c conjunct) guarded(g *guard) conjunct {
	c.guards = append(slices.Clip(c.guards), g)
	return c
}

func (h history) isGuarded() bool { return len(h.guards) > 0 }

// hasOnlyConditions reports whether every guard, if there is any, is a guardIf.
func (h history) hasOnlyConditions() bool {
	return all(h.guards, func(g *guard) bool { return g.kind == guardIf })
}

// hasOnlyChoices reports whether every guard, if there is any, is a guardChoice.
func (h history) hasOnlyChoices() bool {
	return all(h.guards, func(g *guard) bool { return g.kind == guardChoice })
}

func (h history) isUnderChoice() bool {
	return slices.ContainsFunc(h.guards, func(g *guard) bool { return g.kind == guardChoice })
}

func (c conjunct) isRegular() bool { return c.constraint == token.ILLEGAL }

func (c conjunct) isProvided() bool {
	return c.source != nil && c.source.owner != nil && c.source.under == ""
}

func (c conjunct) isOpaque() bool { return c.source != nil && c.source.whole != nil }

func (c conjunct) isReplaced() bool { return c.isOpaque() && c.source.whole.replaced }

func (c conjunct) isSchema() bool { return c.env != nil && c.env.schema }

func (c conjunct) isUsers() bool { return c.source == nil && !c.isSchema() }

func (c conjunct) isList() bool { return is[*ast.ListLit](c) }

// is reports whether a conjunct is syntax of a certain type.
func is[T ast.Expr](c conjunct) bool {
	_, ok := c.expr.(T)
	return ok && c.source == nil
}

// isContainer reports whether a part is a struct, a list, or the `...` in a struct.
func isContainer(c conjunct) bool {
	return c.source != nil && c.source.under != "" || is[*ast.StructLit](c) || c.isList() || is[*ast.Ellipsis](c)
}

// isNeutral reports whether a part is `_`.
func isNeutral(c conjunct) bool {
	id, ok := c.expr.(*ast.Ident)
	return ok && c.source == nil && id.Name == "_"
}

func isValidator(c conjunct) bool {
	call, ok := c.expr.(*ast.CallExpr)
	return ok && c.source == nil && onlyConstrains(calleeName(call, c.env))
}

// isDefault reports whether a part is the mark of a default.
func isDefault(c conjunct) bool {
	x, ok := c.expr.(*ast.UnaryExpr)
	return ok && x.Op == token.MUL
}

// isDefinite reports whether a part, if it has a value at all, has exactly one, which no
// other conjunct can add to.
func isDefinite(c conjunct) bool {
	if c.source != nil {
		return c.isOpaque() && !c.isReplaced()
	}
	switch x := c.expr.(type) {
	case *ast.BasicLit, *ast.Interpolation, *ast.BinaryExpr:
		return true
	case *ast.UnaryExpr:
		return x.Op == token.SUB || x.Op == token.ADD || x.Op == token.NOT
	case *ast.ListLit:
		if len(x.Elts) == 0 {
			return true
		}
		_, isOpen := x.Elts[len(x.Elts)-1].(*ast.Ellipsis)
		return !isOpen
	}
	return false
}
