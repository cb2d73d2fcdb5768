package graph

import (
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/suggest"
)

// checkFields reports the members of v that its schema does not have, and the
// required ones that it lacks. CUE would stop at the first, and would miss those
// under a condition.
func (l *loader) checkFields(v *vertex, members []*vertex) {
	var meant string
	if allowed := schemaFields(v); allowed != nil {
		for _, member := range members {
			if name := member.label.name; member.label.class == regular && !slices.Contains(allowed, name) {
				hint := suggest.DidYouMean(name, allowed)
				meant += hint
				l.reportf(member, "unknown field %s%s", member.path(v.node), hint)
			}
		}
	}
	for _, child := range v.children {
		name := child.label.name
		if child.isMandatory() && child.label.class == regular && l.presence(child) == absent && l.presence(v) == present {
			if l.faulty[child] = true; !strings.Contains(meant, `"`+name+`"`) {
				l.report(child, l.errorf(v.pos(), "%s is required", child.path(v.node)))
			}
		}
	}
}

// isMandatory reports whether v is a required field, as in `source!: string`.
func (v *vertex) isMandatory() bool {
	return slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return c.constraint == token.NOT && len(c.guards) == 0 })
}

// schemaFields returns the fields that the schema allows in v, or nil for any.
func schemaFields(v *vertex) []string {
	var allowed []string
	for _, p := range v.parts {
		if _, isStruct := p.expr.(*ast.StructLit); p.isSchema() && isStruct {
			allowed = []string{}
		}
	}
	if allowed == nil || slices.ContainsFunc(v.patterns, func(p pattern) bool { return p.isSchema() && !p.list }) ||
		slices.ContainsFunc(v.parts, func(p conjunct) bool {
			_, isEllipsis := p.expr.(*ast.Ellipsis)
			return p.isSchema() && (isEllipsis || p.isNeutral() && len(p.guards) > 0)
		}) {
		return nil
	}
	if v.role == roleNode {
		allowed = append(allowed, "kind")
	}
	for _, child := range v.children {
		if slices.ContainsFunc(child.conjuncts, conjunct.isSchema) {
			allowed = append(allowed, child.label.name)
		}
	}
	return allowed
}

// didYouMean suggests a member of v.
func (a *analysis) didYouMean(name string, v *vertex) string {
	var names []string
	for _, member := range a.members(v) {
		names = append(names, member.label.name)
	}
	return suggest.DidYouMean(name, names)
}

// checkClosed reports a field that uses an output, and that a definition of the
// user's does not have. CUE says nothing of a field while it has no value.
func (l *loader) checkClosed(o *outline) {
	v, parent := o.v, o.v.parent
	if o.first == nil || v.label.class != regular || l.faulty[v] || parent.parent == v.node && parent.label == field("outputs") ||
		slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return c.isSchema() && c.constraint == token.ILLEGAL }) {
		return
	}
	for _, p := range parent.parts {
		if _, isStruct := p.expr.(*ast.StructLit); !isStruct || !p.isUsers() || !p.closed || p.group == 0 || len(p.guards) > 0 {
			continue
		}
		inGroup := func(c conjunct) bool { return c.group == p.group }
		if !slices.ContainsFunc(v.conjuncts, inGroup) && !slices.ContainsFunc(parent.parts, func(q conjunct) bool {
			_, isStruct := q.expr.(*ast.StructLit)
			return inGroup(q) && !isStruct
		}) {
			l.reportf(v, "%s: field not allowed (see %s)", v.path(v.node), l.position(p.expr.Pos()))
			return
		}
	}
}

// mayBreakClosedness reports whether a condition adds fields to a struct that the
// user has closed. Only evaluating the struct as a whole shows if they are allowed.
func (a *analysis) mayBreakClosedness(v *vertex, members []*vertex) bool {
	return slices.ContainsFunc(v.parts, func(p conjunct) bool { return p.isUsers() && (p.closed || p.sealed) }) &&
		slices.ContainsFunc(members, func(member *vertex) bool { return a.presence(member) != present })
}
