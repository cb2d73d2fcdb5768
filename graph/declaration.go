package graph

import (
	"slices"

	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// declaration says what the file itself makes of an output: whether it gives it
// a value, and whether that value is final.
func (a *analysis) declaration(owner *vertex, path nodes.Path) (declared, derived bool) {
	if owner.role != roleNode || len(path) == 0 {
		return false, false
	}
	v := a.child(owner, field("outputs"))
	for _, name := range path {
		if a.expand(v); len(v.parts) == 1 && len(v.patterns) == 1 && len(v.children) == 0 {
			return false, false
		}
		l := field(name)
		if slices.ContainsFunc(v.parts, conjunct.isList) {
			l.class = element
		}
		v = a.child(v, l)
	}
	if !slices.ContainsFunc(a.conjunctsOf(v), func(c conjunct) bool {
		return c.constraint == token.ILLEGAL && !c.isProvidedAt(owner, path)
	}) {
		return false, false
	}
	a.expand(v)
	for _, p := range v.parts {
		switch {
		case p.isProvidedAt(owner, path):
		case p.isProvided() || p.isDefinite():
			declared = true
			derived = derived || len(p.guards) == 0
		case a.givesValue(v, p):
			declared = true
		}
	}
	return declared, derived
}

// givesValue reports whether a part of v is more than a constraint.
func (a *analysis) givesValue(v *vertex, p conjunct) bool {
	if p.isDefinite() || p.isDefault() {
		return true
	}
	return p.isContainer() && (v.hasWildFields() || slices.ContainsFunc(a.members(v), func(member *vertex) bool {
		a.expand(member)
		return slices.ContainsFunc(member.parts, func(q conjunct) bool {
			return a.givesValue(member, q) || q.isProvided() && len(member.references) > 0
		})
	}))
}

func (a *analysis) conjunctsOf(v *vertex) []conjunct {
	a.watch(v)
	return v.conjuncts
}

func (c conjunct) isProvidedAt(owner *vertex, path nodes.Path) bool {
	return c.isProvided() && c.source.owner == owner && slices.Equal(c.source.path, path)
}

// hasWildFields reports whether the file gives v members whose names are not known.
func (v *vertex) hasWildFields() bool {
	return slices.ContainsFunc(v.patterns, func(p pattern) bool {
		return p.constraint == token.ILLEGAL && !p.isReplaced() && !p.isProvided()
	})
}
