package analysis

import (
	"slices"

	"cuelang.org/go/cue/token"
)

// A Presence says whether a field exists, if its parent does.
type Presence uint8

// A field is Maybe there if it is behind a guard, or is part of a provided or opaque value.
const (
	Absent Presence = iota
	Maybe
	Present
)

// Presence says whether v is declared, other than as optional or by a pattern.
func (v *Vertex) Presence() Presence {
	v.watch()
	result := Absent
	for _, c := range v.conjuncts {
		switch {
		case !c.isRegular() || c.isReplaced():
		case len(c.guards) > 0 || c.isOpaque() || c.isProvided() && len(c.source.path) > 0:
			result = Maybe
		default:
			return Present
		}
	}
	return result
}

// IsMandatory reports whether v is a required field, as in `source!: string`.
func IsMandatory(v *Vertex) bool {
	return slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
		return c.constraint == token.NOT && !c.isGuarded()
	})
}

// firstAbsent returns the outermost of v and its ancestors that does not exist.
func firstAbsent(v *Vertex) *Vertex {
	var first *Vertex
	for ; v.Parent != nil; v = v.Parent {
		if v.Presence() == Absent {
			first = v
		}
	}
	return first
}

// isCertain reports whether v and all its ancestors exist whatever the outputs.
func isCertain(v *Vertex) bool {
	for ; v.Parent != nil; v = v.Parent {
		if v.Presence() != Present {
			return false
		}
	}
	return true
}

// copiesOnlyCertain reports whether all that v refers to exists whatever the outputs.
func copiesOnlyCertain(v *Vertex) bool {
	return all(v.references, func(r *reference) bool { return isCertain(r.target) })
}

// isDeclared reports whether a declaration names v, and not merely a lookup.
func isDeclared(v *Vertex) bool {
	return slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
		if !c.isRegular() {
			return false
		}
		if c.source != nil {
			return c.isProvided() && len(c.source.path) == 0
		}
		return !slices.ContainsFunc(v.Parent.patterns, func(p pattern) bool { return p.closure == c.closure })
	})
}

// isRecursion reports whether nothing but a recursive definition gives rise to v.
func isRecursion(v *Vertex) bool { return all(v.conjuncts, func(c conjunct) bool { return c.cyclic }) }

// isWithinBroken reports whether a struct around v has a clause or label that fails.
func isWithinBroken(v *Vertex) bool {
	for up := v.Parent; up != nil && up.Role == Ordinary; up = up.Parent {
		if up.broken {
			return true
		}
	}
	return false
}
