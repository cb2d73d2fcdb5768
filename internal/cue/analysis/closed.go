package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// A Violation is a field that a closed struct of the user's does not allow.
type Violation struct {
	Field *Vertex
	// Closer is the position of the closed struct.
	Closer token.Pos
}

// Violations finds those that the whole program may miss while it has no outputs, as
// hots in `#Backend & {hots: db.outputs.host}`. CUE says nothing of a field that has no
// value, and the field's slice leaves the struct out. So CUE is asked about each such
// struct that has been looked at, with `_` for the values of the fields in doubt.
func Violations(p *Program) []Violation {
	var violations []Violation
	seen := map[*Vertex]bool{}
	for i := 0; i < len(p.closed); i++ {
		v := p.closed[i]
		if seen[v] || !isNamed(v) || v.inDefinition || v.Role != Ordinary && v.Role != RoleNode || v.IsOutputs() {
			continue
		}
		seen[v] = true
		if v.expand(); v.IsOpen() || firstAbsent(v) != nil {
			continue
		}
		suspects := slices.DeleteFunc(v.Members(), func(member *Vertex) bool { return !isSuspect(member) })
		if len(suspects) == 0 {
			continue
		}
		if found := Uses(v, nil); found.IsDynamic() || found.Crossed {
			for _, field := range rejected(v, suspects) {
				violations = append(violations, Violation{field, closerOf(field).Pos()})
			}
		}
	}
	return violations
}

// IsClosed reports whether a definition of the user's, or the schema, limits the fields of v.
func IsClosed(v *Vertex) bool { return SchemaFields(v) != nil || v.hasPart(isCloser) }

// isCloser reports whether a part is a closed struct of the user's.
func isCloser(c conjunct) bool { return is[*ast.StructLit](c) && c.isUsers() && (c.closed || c.sealed) }

// isNamed reports whether v is a field of the program, and not of an expression.
func isNamed(v *Vertex) bool {
	for ; v.Parent != nil; v = v.Parent {
		if v.Label.class == wildcard {
			return false
		}
	}
	return v.Role == RoleRoot
}

// isSuspect reports whether it is worth asking CUE about a field. Many suspects are
// allowed, by a pattern or an embedding.
func isSuspect(v *Vertex) bool {
	if v.watch(); !v.Label.IsField() || closerOf(v) == nil || isFromSchema(v) ||
		!all(v.conjuncts, conjunct.hasOnlyConditions) {
		return false
	}
	// A definition that applies under another condition than the field may never meet it.
	guardsField := func(g *guard) bool {
		return all(v.conjuncts, func(c conjunct) bool { return !c.isRegular() || slices.Contains(c.guards, g) })
	}
	return all(v.Parent.parts, func(p conjunct) bool { return !isCloser(p) || all(p.guards, guardsField) })
}

// closerOf returns a closed struct in v's parent that does not itself declare v, or nil.
func closerOf(v *Vertex) ast.Expr {
	for _, p := range v.Parent.parts {
		if isCloser(p) && !slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
			f := c.env.of(p.expr)
			return f != nil && f.self == v.Parent
		}) {
			return p.expr
		}
	}
	return nil
}

// rejected asks CUE which of some fields of v are not allowed, if their conditions hold.
func rejected(v *Vertex, suspects []*Vertex) []*Vertex {
	s := NewSlice(v.program, nil)
	s.substitutes = map[ast.Expr]ast.Expr{}
	assume := func(guards []*guard) {
		for _, g := range guards {
			if g.kind == guardIf {
				s.substitutes[g.expr] = ast.NewBool(true)
			}
		}
	}
	for _, suspect := range suspects {
		for _, c := range suspect.conjuncts {
			if assume(c.guards); c.isUsers() && c.isRegular() {
				s.substitutes[c.expr] = ast.NewIdent("_")
			}
		}
	}
	// Closedness is exact only from the vertex at which a definition was unified.
	inheritsClosedness := func(v *Vertex) bool {
		return v.Role == Ordinary && v.Parent.Role != RoleRoot &&
			slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return c.isUsers() && c.closed })
	}
	for assume(v.pending); inheritsClosedness(v); assume(v.pending) {
		v = v.Parent
	}
	type mention struct {
		label string
		pos   token.Pos
	}
	mentioned := map[mention]bool{}
	for _, err := range cueerrors.Errors(s.evaluate(s.include(sliced{v, true})).Validate()) {
		if path := diag.Labels(err); diag.IsNotAllowed(err) && len(path) > 0 {
			for _, pos := range cueerrors.Positions(err) {
				mentioned[mention{path[len(path)-1], pos.WithRel(token.NoRelPos)}] = true
			}
		}
	}
	return slices.DeleteFunc(suspects, func(suspect *Vertex) bool {
		return !slices.ContainsFunc(suspect.conjuncts, func(c conjunct) bool {
			return mentioned[mention{suspect.Label.Name, c.pos().WithRel(token.NoRelPos)}]
		})
	})
}
