package analysis

import (
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/data"
)

func addPattern(v *Vertex, p pattern) {
	v.patterns = append(v.patterns, p)
	for i := 0; i < len(v.children); i++ {
		if v.children[i].watched {
			v.children[i].watch()
		}
	}
}

// watch applies the parent's patterns to v, now and as more arrive.
func (v *Vertex) watch() {
	v.watched = true
	if v.Parent == nil || v.Label.class == definition || v.Label.class == hidden && !v.Parent.IsOpen() {
		return
	}
	for int(v.patternsSeen) < len(v.Parent.patterns) {
		p := v.Parent.patterns[v.patternsSeen]
		v.patternsSeen++
		if c, ok := p.apply(v); ok {
			v.add(inherit(c, v.Label))
		}
	}
}

// apply returns the conjunct that the pattern gives v, if it gives one.
func (p pattern) apply(v *Vertex) (conjunct, bool) {
	c, l := p.conjunct, v.Label
	switch {
	case c.isOpaque():
		return c, l.class != wildcard
	case l.class == hidden:
		return c, false
	case c.source != nil && c.source.link != nil:
		node := v.program.Nodes.Find(l)
		c.source = &origin{link: node}
		return c, node != nil
	case c.isProvided():
		c.source = &origin{owner: c.source.owner, path: data.Below(c.source.path, l.Name)}
		return c, l.class != wildcard
	case p.list:
		i, _ := strconv.Atoi(l.Name)
		return c, l.class == wildcard || l.class == element && i >= p.from
	case p.match == nil:
		return c, l.class != element
	case l.class == element:
		return c, false
	}
	match := c.at(p.match)
	if hasAlias(c.decl) {
		c.env = c.env.enter(c.decl, v, keyOf(l, match))
	}
	if l.class == wildcard || matchesAll(match) {
		return c, true
	}
	matches, decided := v.program.decider.matches(match, l.Name)
	if !decided {
		return postpone(v.Parent, c, match, guardLabel), true
	}
	if parent := v.Parent; !slices.Contains(parent.decided, match) {
		parent.more().decided = append(parent.decided, match)
	}
	return c, matches
}
