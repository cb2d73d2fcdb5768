package analysis

import "slices"

// reach collects what it takes to get to a reference's target, apart from its value,
// and reports whether the target may exist.
func (c *collector) reach(target *Vertex, r route) bool {
	if missing := firstAbsent(target); missing != nil {
		missing.read = missing.read || c.node == nil
		if !r.test && (!r.template || missing.Role != Ordinary) {
			if problem := explainMissing(missing, r); problem != nil {
				c.Problems = append(c.Problems, problem)
			}
		}
		return false
	}
	for v := target.Parent; v != nil && v.Parent != nil; v = v.Parent {
		if v.Node == nil && len(v.unexported) > 0 && !v.inDefinition && !r.lenient && !r.test {
			c.Passed = append(c.Passed, v)
		}
		if v.Presence() == Maybe {
			for _, conjunct := range v.conjuncts {
				c.guards(v, conjunct.guards, r, false)
			}
		}
	}
	if r.lenient && !r.guarded && !r.test && !r.template && hasClause(target) {
		c.Caught = append(c.Caught, target)
	}
	if target.Node != nil && target.Node != c.node {
		r.beyond = true
	}
	c.parentOf(target, r)
	c.pendingAbove(target, r)
	if !r.test && slices.ContainsFunc(target.conjuncts, conjunct.isProvided) {
		c.demand(target, r)
	}
	return true
}

// hasClause reports whether a named field outside the nodes is behind a condition or a loop.
func hasClause(v *Vertex) bool {
	isBehindClause := func(c conjunct) bool { return c.isGuarded() && !c.isUnderChoice() }
	return v.Node == nil && !v.inDefinition && slices.ContainsFunc(v.conjuncts, isBehindClause) && isNamed(v)
}

func (c *collector) slicesWhole(v *Vertex) {
	if c.whole == nil {
		c.whole = map[*Vertex]bool{}
	}
	c.whole[v] = true
}

// parentOf collects from the parent of v, if a slice has to select v from it.
func (c *collector) parentOf(v *Vertex, r route) {
	r.lenient, r.test = true, false
	if !needsParentBut(v, c.ignores) || sureLiteral(v) != nil && isCertain(v) || !c.isFirst(aspect{v.Parent, true}, r.mode) {
		return
	}
	c.slicesWhole(v.Parent)
	c.guards(v.Parent, v.Parent.pending, r, true)
	for _, conjunct := range v.Parent.conjuncts {
		c.guards(v.Parent, conjunct.guards, r, true)
	}
	// CUE may refuse to select from a struct while any member lacks a value.
	c.whatCanFail(v.Parent, r)
}

// pendingAbove collects from the guards that are pending around a target, if it lies
// within what is sliced whole. In json.Marshal({h: {k: 1, if tls {…}}, x: h.k}) it is
// CUE that selects h.k, and it cannot without tls.
func (c *collector) pendingAbove(target *Vertex, r route) {
	var pending, needed []*guard
	for v := target.Parent; v != nil && v.expansion != nil; v = v.Parent {
		pending = append(pending, v.pending...)
		if c.whole[v] || v.Parent == nil && v.Role == Ordinary && len(c.whole) > 0 {
			needed = pending
		}
	}
	if len(pending) > 0 {
		c.dependsOnWhole = true
		c.revisits++
	}
	r.lenient, r.test = true, false
	for _, g := range needed {
		c.guards(target, []*guard{g}, r, true)
	}
}

// demand notes a reference to something that only an output can give a value.
func (c *collector) demand(target *Vertex, r route) {
	target.expand()
	d := Demand{Pos: r.pos, guards: r.guards}
	for _, p := range target.parts {
		if p.isProvided() {
			d.Sources = append(d.Sources, sourceOf(p))
		} else if givesValue(target, p) {
			return
		}
	}
	c.Demands = append(c.Demands, d)
}
