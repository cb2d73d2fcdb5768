package graph

import (
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// reach collects what the existence of a reference's target rests on, and
// reports whether it may exist.
func (c *collector) reach(target *vertex, r route) bool {
	if missing := c.a.firstAbsent(target); missing != nil {
		if missing.read = missing.read || c.node == nil; !r.test {
			c.missing(missing, r)
		}
		return false
	}
	for v := target.parent; v != nil && v.parent != nil; v = v.parent {
		if c.a.presence(v) == maybe {
			for _, conjunct := range v.conjuncts {
				c.guards(v, conjunct.guards, r, false)
			}
		}
	}
	if target.node != nil && target.node != c.node {
		r.beyond = true
	}
	c.enclosure(target, r)
	c.passage(target, r)
	if !r.test && slices.ContainsFunc(target.conjuncts, conjunct.isProvided) {
		c.demand(target, r)
	}
	return true
}

func (c *collector) liftsWhole(v *vertex) {
	if c.whole == nil {
		c.whole = map[*vertex]bool{}
	}
	c.whole[v] = true
}

// enclosure collects what it takes to select v, if that is how it is evaluated.
func (c *collector) enclosure(v *vertex, r route) {
	r.lenient, r.test = true, false
	if !c.a.needsParent(v) || v.literal() != nil && c.a.isCertain(v) || !c.isFirst(&v.parent.pending, r.mode) {
		return
	}
	c.liftsWhole(v.parent)
	c.guards(v.parent, v.parent.pending, r, true)
	for _, conjunct := range v.parent.conjuncts {
		c.guards(v.parent, conjunct.guards, r, true)
	}
	// CUE may refuse to select from a struct while any member lacks a value.
	c.choice(v.parent, r)
}

// passage collects what CUE needs to reach a target within what is lifted whole.
func (c *collector) passage(target *vertex, r route) {
	var pending, needed []*guard
	for v := target.parent; v != nil && v.expansion != nil; v = v.parent {
		pending = append(pending, v.pending...)
		if c.whole[v] || v.parent == nil && v.role == ordinary && len(c.whole) > 0 {
			needed = pending
		}
	}
	if len(pending) > 0 {
		c.situational = true
		c.revisits++
	}
	r.lenient, r.test = true, false
	for _, g := range needed {
		c.guards(target, []*guard{g}, r, true)
	}
}

func (c *collector) demand(target *vertex, r route) {
	c.a.expand(target)
	d := demand{pos: r.pos, guards: r.guards}
	for _, p := range target.parts {
		if p.isProvided() {
			d.sources = append(d.sources, p.source)
		} else if c.a.givesValue(target, p) {
			return
		}
	}
	c.demands = append(c.demands, d)
}

func (c *collector) missing(v *vertex, r route) {
	name, what := v.label.name, ""
	switch {
	case v.role == roleSecret:
		what = "there is no secret %q%s"
	case c.a.holdsNodes(v.parent) && v.label.class == regular:
		what = "there is no node %q%s"
	case v.label == field("outputs") && len(c.a.placements(v.parent)) > 1:
		what = "these %s%s belong to more than one node; refer to one of them through nodes"
	case v.label == field("outputs") && v.parent.parent != nil:
		c.problems = append(c.problems, c.a.errorf(r.pos,
			"this names the field %s, which is not a node and has no outputs; if it hides a node of that name, write %s",
			v.parent.path(nil), nodes.Path{"nodes", v.parent.label.name}))
		return
	case r.lenient || v.label.class == element:
		return
	default:
		what = "there is no field %q%s"
	}
	c.problems = append(c.problems, c.a.errorf(r.pos, what, name, c.a.didYouMean(name, v.parent)))
}

// undecided explains why something that must be known at the start is not.
func (a *analysis) undecided(x closure, what, advice string) *Error {
	found := a.inspect(x)
	switch {
	case len(found.problems) > 0:
		return found.problems[0]
	case found.isDynamic():
		return a.errorf(x.expr.Pos(), "%s cannot depend on %s, since the graph is fixed before anything runs; %s", what, found.uses[0], advice)
	}
	l := a.newLifter(nil)
	value := l.evaluate(l.expr(x))
	if _, err := export(value); err != nil {
		return a.errorf(x.expr.Pos(), "cannot decide %s: %s", what, cueMessage(err))
	}
	return a.errorf(x.expr.Pos(), "cannot decide %s: a value of type %s cannot be used here", what, value.IncompleteKind())
}
