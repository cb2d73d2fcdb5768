package analysis

import (
	"slices"

	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// IsDerived reports whether the file gives one of a node's outputs a value, and does not
// merely constrain it.
func IsDerived(node *Vertex, path nodes.Path) bool {
	derived, _ := declaration(node, path)
	return derived
}

// declaration says what the file itself makes of an output: whether it gives it a value,
// and whether that value is final.
func declaration(owner *Vertex, path nodes.Path) (derived, final bool) {
	if owner.Role != RoleNode || len(path) == 0 {
		return false, false
	}
	v := owner.Child(Field("outputs"))
	for _, name := range path {
		if v.expand(); len(v.parts) == 1 && len(v.patterns) == 1 && len(v.children) == 0 {
			return false, false
		}
		v = memberNamed(v, name)
	}
	itself := Source{owner, path}
	if v.watch(); all(v.conjuncts, func(c conjunct) bool { return !c.isRegular() || provides(c, itself) }) {
		return false, false
	}
	v.expand()
	for _, p := range v.parts {
		switch {
		case provides(p, itself):
		case p.isProvided() || isDefinite(p):
			derived, final = true, final || !p.isGuarded()
		case givesValue(v, p):
			derived = true
		}
	}
	return derived, final
}

func memberNamed(v *Vertex, name string) *Vertex {
	if v.IsList() {
		return v.Child(Element(name))
	}
	return v.Child(Field(name))
}

func provides(c conjunct, s Source) bool {
	return c.isProvided() && c.source.owner == s.Owner && slices.Equal(c.source.path, s.Path)
}

// givesValue reports whether a part of v is more than a constraint.
func givesValue(v *Vertex, p conjunct) bool {
	if isDefinite(p) || isDefault(p) {
		return true
	}
	return isContainer(p) && (hasUnnamedMembers(v) || slices.ContainsFunc(v.Members(), func(member *Vertex) bool {
		return member.hasPart(func(q conjunct) bool {
			return givesValue(member, q) || q.isProvided() && len(member.references) > 0
		})
	}))
}

// hasUnnamedMembers reports whether the file gives v members whose names are not known.
func hasUnnamedMembers(v *Vertex) bool {
	return slices.ContainsFunc(v.patterns, func(p pattern) bool {
		return p.isRegular() && !p.isReplaced() && !p.isProvided()
	})
}

// MentionedOutputs returns the outputs of a node that the file derives or constrains,
// given the names of those that its kind provides. It returns false if they can only be
// evaluated all together.
func MentionedOutputs(node *Vertex, provided []string) ([]*Vertex, bool) {
	outputs := node.Child(Field("outputs"))
	isComputed := func(p conjunct) bool { return !isContainer(p) && !isNeutral(p) && !provides(p, Source{Owner: node}) }
	if outputs.hasPart(isComputed) || hasUnnamedMembers(outputs) {
		return nil, false
	}
	if slices.ContainsFunc(outputs.patterns, pattern.isUsers) {
		for _, name := range provided {
			outputs.slot(Field(name))
		}
	}
	isUnmentioned := func(v *Vertex) bool { return !v.Label.IsField() || !v.IsUsers() }
	return slices.DeleteFunc(outputs.Children(), isUnmentioned), true
}

// IsExpected reports whether the file says that an output must exist.
func IsExpected(output *Vertex) bool {
	return slices.ContainsFunc(output.conjuncts, func(c conjunct) bool {
		return c.isUsers() && c.constraint != token.OPTION && !c.isGuarded()
	})
}

// CopiedFrom returns the provided values of which a part of a derived output is a copy.
func CopiedFrom(derived Source) []Source {
	v := derived.Owner
	for _, name := range derived.Path {
		v = memberNamed(v, name)
	}
	v.expand()
	return providedParts(v)
}

func providedParts(v *Vertex) []Source {
	var sources []Source
	for _, p := range v.parts {
		if p.isProvided() {
			sources = append(sources, sourceOf(p))
		}
	}
	return sources
}

// IsAssigned reports whether the user gives a scalar a value or a default.
func IsAssigned(v *Vertex) bool {
	return v.IsUsers() && v.hasPart(func(p conjunct) bool { return isDefinite(p) || isDefault(p) })
}
