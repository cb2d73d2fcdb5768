package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// mode is the way in which a collector came to a vertex.
type mode struct {
	// beyond is set behind a reference into another node, whose own edges account for the rest.
	beyond bool
	// hidden includes hidden fields, which an opaque expression may pass on.
	hidden bool
	// strict includes all that can make a value an error: hidden fields, definitions and
	// lets. An error rules out a side of a disjunction, and fails a test.
	strict bool
	// test is set within `x != _|_`.
	test bool
	// template is set in a value that is filled in later, such as a comparator.
	template bool
	// lenient is set where CUE may never follow a reference, and guarded where that is
	// because of a condition or a loop.
	lenient, guarded bool
}

// A route is a mode, with the guards and the latest reference on the way.
type route struct {
	mode
	guards []*guard
	pos    token.Pos
}

// A visit is a vertex, a guard, an opaque or an aspect, in a mode.
type visit struct {
	what any
	mode
}

// An aspect is a visit to a vertex other than for its value.
type aspect struct {
	v *Vertex
	// asParent is set to select from it, and unset to choose a side of its disjunction.
	asParent bool
}

// A collector gathers findings for one vertex or expression.
type collector struct {
	Findings
	program *Program
	// node is nil when edges are of no interest.
	node    *Vertex
	visited map[visit]bool
	// revisits counts the vertices skipped because they were, or are being, visited,
	// and nodesSeen the times that a node was looked into.
	revisits, nodesSeen int
	// whole holds the vertices that will be sliced in one piece, so that it is CUE that
	// follows the references within them.
	whole map[*Vertex]bool
	// dependsOnWhole is set when the findings depend on that, and cannot be remembered.
	dependsOnWhole bool
	// valuesOnly leaves out what only a kind's disjunction needs; see ValueUses.
	valuesOnly bool
}

func (c *collector) ignores(g *guard) bool {
	return c.valuesOnly && g.kind == guardChoice && g.env.schema
}

func (c *collector) finish() *Findings {
	c.Crossed = c.nodesSeen > 0
	if len(c.Uses)+len(c.Problems) == 0 && !c.dependsOnWhole {
		for seen := range c.visited {
			if v, ok := seen.what.(*Vertex); ok && !seen.lenient && !seen.test {
				c.rememberStatic(v, !c.Crossed)
			}
		}
	}
	found := c.Findings
	return &found
}

func (c *collector) rememberStatic(v *Vertex, pure bool) {
	if c.valuesOnly {
		return
	}
	if v.static = c.program.generation + 1; pure {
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
func (c *collector) cross(via *Crossing, r route) route {
	c.nodesSeen++
	if len(via.Path) == 0 || c.node != nil && via.Path[0] == c.node.Label.Name {
		return r
	}
	if !r.beyond && c.node != nil {
		c.Crossings = append(c.Crossings, via)
	}
	r.beyond = true
	return r
}

// deep collects from v and everything in it.
func (c *collector) deep(v *Vertex, r route) {
	if v.Node != nil && v.Node != c.node && r.pos.IsValid() {
		r = c.cross(&Crossing{Path: v.Path(c.program.Nodes), Pos: r.pos}, r)
	}
	v.expand()
	now := c.program.generation + 1
	if !r.hidden && !r.strict && (v.pure == now || v.static == now && (r.beyond || c.node == nil)) {
		if v.pure != now {
			c.nodesSeen++
		}
		return
	}
	if !c.isFirst(v, r.mode) {
		return
	}
	found, nodesSeen := len(c.Uses)+len(c.Problems)+c.revisits, c.nodesSeen
	if len(v.children) > 0 {
		c.slicesWhole(v)
	}
	c.own(v, r, false)
	c.members(v, r)
	for i := 0; i < len(v.pending); i++ {
		c.guards(v, v.pending[i].chain, r, true)
	}
	if v.Node != nil {
		c.nodesSeen++
	}
	if found == len(c.Uses)+len(c.Problems)+c.revisits && !r.lenient && !r.test {
		c.rememberStatic(v, nodesSeen == c.nodesSeen)
	}
}

func (c *collector) members(v *Vertex, r route, except ...string) {
	for _, member := range v.Members() {
		if !slices.Contains(except, member.Label.Name) {
			c.deep(member, r)
		}
	}
	template := r
	template.template = true
	for i := 0; (r.hidden || r.strict) && i < len(v.unexported); i++ {
		switch child := v.unexported[i]; {
		case isRecursion(child) || !slices.ContainsFunc(child.conjuncts, conjunct.isUsers):
		case child.Label.class == hidden:
			c.deep(child, r)
		case r.strict:
			c.deep(child, template)
		}
	}
	template.lenient = true
	for i := 0; r.strict && i < len(v.lets); i++ {
		c.expr(v.lets[i], template)
	}
}

// own collects from the parts of v, and from the members that have no name yet.
// direct is set if v is the vertex that was asked about.
func (c *collector) own(v *Vertex, r route, direct bool) {
	if v.expand(); c.node == nil {
		v.read = true
	}
	if !direct && !c.whole[v.Parent] {
		c.parentOf(v, r)
	}
	isLiteral := sureLiteral(v) != nil
	for i := 0; i < len(v.references); i++ {
		ref := v.references[i]
		if inner := c.guards(v, ref.by.guards, r, isLiteral); ref.by.expr != nil {
			inner.pos, inner.beyond = ref.by.expr.Pos(), inner.beyond || c.isForeign(ref.by.via)
			c.reach(ref.target, inner)
		}
	}
	// A condition that only adds fields to a struct is left to those fields.
	isStruct := v.Presence() == Present && v.hasPart(func(p conjunct) bool { return isContainer(p) && !p.isGuarded() })
	for i := 0; i < len(v.parts); i++ {
		p := v.parts[i]
		if !isStruct || !isContainer(p) || p.isList() || p.via != nil || !p.hasOnlyConditions() {
			c.part(p, c.guards(v, p.guards, r, isLiteral), direct)
		}
	}
	if v.IsOpen() {
		rest := v.Child(Label{class: wildcard})
		if rest.watch(); !isRecursion(rest) {
			c.deep(rest, r)
		}
	}
}

func (c *collector) isForeign(via *Crossing) bool {
	return via != nil && len(via.Path) > 0 && c.node != nil && via.Path[0] != c.node.Label.Name
}

// guards collects from the guards of a part of v, and returns the route behind them.
func (c *collector) guards(v *Vertex, guards []*guard, r route, skipChoices bool) route {
	for _, g := range guards {
		if g.kind == guardChoice {
			if r.lenient = true; !skipChoices && !c.ignores(g) && (g.choice != v || len(v.children) > 0) {
				c.whatCanFail(g.choice, r)
			}
			continue
		}
		if c.isFirst(g, r.mode) {
			inner := r
			inner.hidden = g.kind == guardLoop
			c.expr(g.closure, inner)
		}
		if g.kind != guardLabel {
			r.guards, r.guarded, r.lenient = append(slices.Clip(r.guards), g), true, true
		}
	}
	return r
}

// whatCanFail collects all that can rule out a side of a disjunction in v, or keep CUE
// from selecting one of its fields.
func (c *collector) whatCanFail(v *Vertex, r route) {
	r.strict = r.strict || slices.ContainsFunc(v.parts, conjunct.isUnderChoice)
	if v.Role != RoleNode {
		c.deep(v, r)
	} else if c.isFirst(aspect{v: v}, r.mode) {
		c.members(v, r, "outputs", "checks")
	}
}

func (c *collector) part(p conjunct, r route, direct bool) {
	if p.via != nil {
		if r.pos.IsValid() && p.via.inherited {
			r = c.cross(&Crossing{Path: p.via.Path, Pos: r.pos}, r)
		} else {
			r = c.cross(p.via, r)
			r.pos = p.via.Pos
		}
	}
	switch {
	case p.isProvided():
		u := Use{Source: sourceOf(p), Pos: r.pos, Test: r.test, Direct: direct}
		_, u.Overridden = declaration(u.Owner, u.Path)
		c.Uses = append(c.Uses, u)
	case p.isReplaced():
	case p.isOpaque():
		if whole := p.source.whole; whole.of == nil {
			r.hidden = true
			c.expr(whole.closure, r)
		} else if c.isFirst(whole, r.mode) {
			c.operands(whole.closure, r)
		}
	case !isContainer(p) && !isDefault(p):
		c.operands(p.closure, r)
	}
}

// expr collects from an expression whose whole value is used.
func (c *collector) expr(x closure, r route) {
	if x.expr = unparen(x.expr); isBuiltin(x.expr, x.env) {
		return
	}
	if isComputation(x.expr) {
		c.operands(x, r)
		return
	}
	v := vertexOf(x)
	if r.pos = x.expr.Pos(); c.reach(v, r) {
		c.deep(v, r)
	}
}

// operands collects from the operands of a computation.
func (c *collector) operands(x closure, r route) {
	var callee string
	switch e := x.expr.(type) {
	case *ast.BinaryExpr:
		if _, decided := existence(e, x.env); decided {
			return
		}
		r.test = r.test || existenceOperand(e) != nil
		r.strict = r.strict || r.test
	case *ast.SliceExpr:
		r.hidden = true
	case *ast.CallExpr:
		if _, decided := length(e, x.env); decided {
			return
		}
		callee = calleeName(e, x.env)
		r.hidden, r.strict = passesValuesOn(callee), r.strict || callee == "or"
	case *ast.IndexExpr:
		if holdsNodes(vertexOf(x.at(e.X))) {
			const advice = "name the candidates, and choose among their outputs"
			c.Problems = append(c.Problems, explainUndecided(x.at(e.Index), "which node this names", advice))
			return
		}
		r.hidden = true
	}
	operands := operandsOf(x.expr)
	for i, operand := range operands {
		inner := r
		if isTemplate(callee, i == len(operands)-1) {
			inner.template, inner.lenient, inner.strict = true, true, true
		}
		c.expr(x.at(operand), inner)
	}
}
