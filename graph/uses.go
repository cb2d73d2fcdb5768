package graph

import (
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// A use is one provided output, or one secret, that a value is made from.
type use struct {
	// owner is a node or a secret.
	owner *vertex
	path  nodes.Path
	pos   token.Pos
	// test is set in an existence test, and direct when the vertex inspected is
	// the output itself, and not computed from it.
	test, direct bool
	// derived is set when the file gives the output a value that leaves the
	// kind no say.
	derived bool
}

// A demand is a reference that fails unless one of its sources is provided.
type demand struct {
	sources []*source
	pos     token.Pos
	// guards must hold for the reference to be followed.
	guards []*guard
}

// findings are what a value is made from.
type findings struct {
	uses    []use
	demands []demand
	// touches are the references into other nodes, which make the edges.
	touches  []*crossing
	problems []*Error
	// crossed is set if any node was looked into, the value's own included.
	crossed bool
}

func (f *findings) isDynamic() bool { return len(f.uses) > 0 }

// mode is the way in which a collector came to a vertex.
type mode struct {
	// beyond is set behind a reference into another node, whose own edges
	// account for the rest.
	beyond bool
	// hidden includes hidden fields, which an opaque expression may pass on.
	hidden bool
	test   bool
	// lenient is set where CUE may never follow a reference.
	lenient bool
	guarded bool
}

type route struct {
	mode
	guards []*guard
	pos    token.Pos
}

type visit struct {
	what any
	mode
}

// A collector gathers findings for a field of one node.
type collector struct {
	findings
	a *analysis
	// node is nil when edges are of no interest.
	node    *vertex
	visited map[visit]bool
	// revisits counts the vertices skipped because they were, or are being, visited.
	revisits  int
	crossings int
	// whole holds the vertices that will be lifted in one piece, so that it is CUE
	// that follows the references within them.
	whole map[*vertex]bool
	// situational is set when the findings depend on whole.
	situational bool
}

// deep finds what v and everything in it is made from.
func (a *analysis) deep(v, node *vertex) *findings {
	c := &collector{a: a, node: node}
	c.deep(v, route{})
	return c.finish()
}

// shape finds what v is made from, apart from its members' values.
func (a *analysis) shape(v, node *vertex) *findings {
	c := &collector{a: a, node: node}
	c.own(v, route{}, true)
	return c.finish()
}

func (a *analysis) inspect(x closure) *findings {
	c := &collector{a: a}
	c.expr(x, route{})
	return c.finish()
}

func (c *collector) finish() *findings {
	c.crossed = c.crossings > 0
	if len(c.uses)+len(c.problems) == 0 && !c.situational {
		for seen := range c.visited {
			if v, ok := seen.what.(*vertex); ok && !seen.lenient && !seen.test {
				c.remember(v, !c.crossed)
			}
		}
	}
	return &c.findings
}

func (c *collector) remember(v *vertex, pure bool) {
	if v.static = c.a.generation + 1; pure {
		v.pure = v.static
	}
}

func (c *collector) isFirst(what any, m mode) bool {
	if c.visited[visit{what, m}] {
		c.revisits++
		return false
	}
	if c.visited == nil {
		c.visited = map[visit]bool{}
	}
	c.visited[visit{what, m}] = true
	return true
}

// cross notes a reference into the top-level nodes.
func (c *collector) cross(via *crossing, r route) route {
	c.crossings++
	if len(via.path) == 0 || c.node != nil && via.path[0] == c.node.label.name {
		return r
	}
	if !r.beyond && c.node != nil {
		c.touches = append(c.touches, via)
	}
	r.beyond = true
	return r
}

func (c *collector) deep(v *vertex, r route) {
	if v.node != nil && v.node != c.node && r.pos.IsValid() {
		r = c.cross(&crossing{path: v.path(c.a.nodes), pos: r.pos}, r)
	}
	c.a.expand(v)
	if now := c.a.generation + 1; !r.hidden && (v.pure == now || v.static == now && (r.beyond || c.node == nil)) {
		if v.pure != now {
			c.crossings++
		}
		return
	}
	if !c.isFirst(v, r.mode) {
		return
	}
	found, crossings := len(c.uses)+len(c.problems)+c.revisits, c.crossings
	if len(v.children) > 0 {
		c.liftsWhole(v)
	}
	c.own(v, r, false)
	c.members(v, r)
	if v.node != nil {
		c.crossings++
	}
	if found == len(c.uses)+len(c.problems)+c.revisits && !r.lenient && !r.test {
		c.remember(v, crossings == c.crossings)
	}
}

func (c *collector) members(v *vertex, r route, except ...string) {
	for _, member := range c.a.members(v) {
		if !slices.Contains(except, member.label.name) {
			c.deep(member, r)
		}
	}
	for i := 0; r.hidden && i < len(v.children); i++ {
		if child := v.children[i]; child.label.class == hidden && !child.isRecursion() {
			c.deep(child, r)
		}
	}
}

// own collects from the parts of v, and from the members that have no name yet.
func (c *collector) own(v *vertex, r route, direct bool) {
	c.a.expand(v)
	if c.node == nil {
		v.read = true
	}
	if !direct && !c.whole[v.parent] {
		c.enclosure(v, r)
	}
	isLiteral := v.literal() != nil
	for i := 0; i < len(v.references); i++ {
		ref := v.references[i]
		if inner := c.guards(v, ref.by.guards, r, isLiteral); ref.by.expr != nil {
			inner.pos, inner.beyond = ref.by.expr.Pos(), inner.beyond || c.isForeign(ref.by.via)
			c.reach(ref.target, inner)
		}
	}
	// A condition that only adds fields to a struct is left to those fields.
	isStruct := c.a.presence(v) == present && slices.ContainsFunc(v.parts, func(p conjunct) bool { return p.isContainer() && len(p.guards) == 0 })
	for i := 0; i < len(v.parts); i++ {
		p := v.parts[i]
		if !isStruct || !p.isContainer() || p.isList() || p.via != nil || !p.hasOnlyConditions() {
			c.part(p, c.guards(v, p.guards, r, isLiteral), direct)
		}
	}
	if v.isOpen() {
		if rest := c.a.child(v, label{class: wildcard}); c.a.hasConjuncts(rest) {
			c.deep(rest, r)
		}
	}
}

func (a *analysis) hasConjuncts(v *vertex) bool {
	a.watch(v)
	return !v.isRecursion()
}

func (c *collector) isForeign(via *crossing) bool {
	return via != nil && len(via.path) > 0 && c.node != nil && via.path[0] != c.node.label.name
}

// guards collects from the guards of a part of v, and returns the route behind them.
func (c *collector) guards(v *vertex, guards []*guard, r route, skipChoices bool) route {
	for _, g := range guards {
		if g.kind == guardChoice {
			if r.lenient = true; !skipChoices && (g.choice != v || len(v.children) > 0) {
				c.choice(g.choice, r)
			}
			continue
		}
		if c.isFirst(g, r.mode) {
			source := r
			source.hidden = g.kind == guardLoop
			c.expr(g.closure, source)
		}
		if g.kind != guardLabel {
			r.guards, r.guarded, r.lenient = append(slices.Clip(r.guards), g), true, true
		}
	}
	return r
}

// choice collects all that can rule out a side of a disjunction in v, or keep CUE
// from selecting one of its fields.
func (c *collector) choice(v *vertex, r route) {
	if v.role != roleNode {
		c.deep(v, r)
	} else if c.isFirst(&v.role, r.mode) {
		c.members(v, r, "outputs", "checks")
	}
}

func (c *collector) part(p conjunct, r route, direct bool) {
	if p.via != nil {
		if r.pos.IsValid() && p.via.inherited {
			r = c.cross(&crossing{path: p.via.path, pos: r.pos}, r)
		} else {
			r = c.cross(p.via, r)
			r.pos = p.via.pos
		}
	}
	switch {
	case p.isProvided():
		u := use{owner: p.source.owner, path: p.source.path, pos: r.pos, test: r.test, direct: direct}
		_, u.derived = c.a.declaration(u.owner, u.path)
		c.uses = append(c.uses, u)
	case p.isReplaced():
	case p.isOpaque():
		if whole := p.source.whole; whole.at == nil {
			r.hidden = true
			c.expr(whole.closure, r)
		} else if c.isFirst(whole, r.mode) {
			c.operands(whole.closure, r)
		}
	case !p.isContainer() && !p.isDefault():
		c.operands(p.closure, r)
	}
}

// expr collects from an expression whose whole value is used.
func (c *collector) expr(x closure, r route) {
	if isBuiltin(x.expr, x.env) {
		return
	}
	switch e := x.expr.(type) {
	case *ast.ParenExpr:
		c.expr(closure{e.X, x.env}, r)
		return
	case *ast.BasicLit, *ast.BottomLit, *ast.Interpolation, *ast.UnaryExpr:
		c.operands(x, r)
		return
	case *ast.BinaryExpr:
		if e.Op != token.AND && e.Op != token.OR {
			c.operands(x, r)
			return
		}
	}
	v := c.a.vertexOf(x)
	r.pos = x.expr.Pos()
	if c.reach(v, r) {
		c.deep(v, r)
	}
}

// operands collects from the operands of a computation.
func (c *collector) operands(x closure, r route) {
	var operands []ast.Expr
	switch e := x.expr.(type) {
	case *ast.Interpolation:
		operands = e.Elts
	case *ast.UnaryExpr:
		operands = []ast.Expr{e.X}
	case *ast.BinaryExpr:
		if _, decided := c.a.existence(e, x.env); decided {
			return
		}
		r.test = r.test || existenceOperand(e) != nil
		operands = []ast.Expr{e.X, e.Y}
	case *ast.SliceExpr:
		r.hidden = true
		operands = []ast.Expr{e.X, e.Low, e.High}
	case *ast.CallExpr:
		if _, decided := c.a.length(e, x.env); decided {
			return
		}
		name := calleeName(e, x.env)
		r.hidden = name == "or" || name == "and" || strings.HasPrefix(name, "list.")
		operands = append([]ast.Expr{e.Fun}, e.Args...)
	case *ast.IndexExpr:
		if c.a.holdsNodes(c.a.vertexOf(closure{e.X, x.env})) {
			c.problems = append(c.problems, c.a.undecided(closure{e.Index, x.env}, "which node this names",
				"name the candidates, and choose among their outputs"))
			return
		}
		r.hidden = true
		operands = []ast.Expr{e.X, e.Index}
	}
	for _, operand := range operands {
		if operand != nil {
			c.expr(closure{operand, x.env}, r)
		}
	}
}

func (u use) String() string {
	if u.owner.role == roleSecret {
		return nodes.Path{"secrets", u.owner.label.name, "value"}.String()
	}
	return slices.Concat(nodes.Path{u.owner.label.name, "outputs"}, u.path).String()
}
