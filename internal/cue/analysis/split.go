package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
)

// This file says how a field can be evaluated: member by member, whole, or not by CUE at all.

// HasIndependentMembers reports whether a struct or list is nothing but its members, so
// that each can be evaluated alone.
func HasIndependentMembers(v *Vertex, members []*Vertex) bool {
	if v.Presence() != Present || !HasFixedShape(v) || v.hasPart(isValidator) {
		return false
	}
	// If a condition adds fields to a closed struct, or closes one, only the whole shows
	// whether they are allowed.
	mayGrow := slices.ContainsFunc(members, func(member *Vertex) bool { return member.Presence() != Present })
	return !v.hasPart(func(p conjunct) bool {
		return p.isUsers() && (p.closed || p.sealed) && (mayGrow || isCloser(p) && p.isGuarded())
	})
}

// HasBareGuard reports whether v has a condition that no member's value rests on, as in
// `if db.outputs.tls {}`. It must evaluate all the same.
func HasBareGuard(v *Vertex, members []*Vertex) bool {
	if len(v.pending) == 0 {
		return false
	}
	carried := map[*guard]bool{}
	for _, member := range members {
		for _, c := range member.conjuncts {
			for _, g := range c.guards {
				carried[g] = true
			}
		}
	}
	return slices.ContainsFunc(v.pending, func(g *guard) bool { return !carried[g] })
}

// Split says what shapes v, for when some of its members are unknown. written is set if
// the file makes it a struct or a list, and sources are the outputs that it is a copy of.
// ok is false if its members cannot be told without evaluating it.
func Split(v *Vertex) (written bool, sources []Source, ok bool) {
	isConditional := func(r *reference) bool {
		return r.target.Presence() != Present && slices.ContainsFunc(r.target.conjuncts, conjunct.isGuarded)
	}
	if hasUnnamedMembers(v) || needsParent(v) || slices.ContainsFunc(v.references, isConditional) ||
		v.hasPart(func(p conjunct) bool {
			return p.isGuarded() && (!isContainer(p) || p.isList()) || !p.hasOnlyConditions()
		}) {
		return false, nil, false
	}
	written = v.Presence() == Present && v.hasPart(func(p conjunct) bool { return isContainer(p) && !p.isGuarded() }) &&
		v.hasPart(func(p conjunct) bool { return isContainer(p) && !p.isSchema() })
	return written, providedParts(v), true
}

// SoleSource returns the provided value that is all there is to v.
func SoleSource(v *Vertex) (Source, bool) {
	sources := providedParts(v)
	addsMore := func(p conjunct) bool { return p.isGuarded() || !p.isProvided() && !isNeutral(p) }
	if len(sources) != 1 || v.hasPart(addsMore) {
		return Source{}, false
	}
	return sources[0], true
}

// Assertions returns the hidden fields and definitions of v that are there to be checked,
// as in `_enough: db.outputs.replicas & >=3`.
func Assertions(v *Vertex) []*Vertex {
	return slices.DeleteFunc(slices.Clone(v.unexported), func(child *Vertex) bool {
		return child.Presence() == Absent || child.hasPart(isContainer) ||
			len(child.parts) < 2 && !child.hasPart(isConditionalCheck)
	})
}

// IsWrittenClash reports whether a string is written where a struct or list must be.
func IsWrittenClash(v *Vertex) bool {
	return v.hasPart(func(p conjunct) bool { return !p.isGuarded() && isContainer(p) }) &&
		v.hasPart(func(p conjunct) bool { return !p.isGuarded() && is[*ast.Interpolation](p) })
}
