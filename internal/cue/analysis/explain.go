package analysis

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// DidYouMean suggests a member of v.
func DidYouMean(name string, v *Vertex) string {
	var names []string
	for _, member := range v.Members() {
		names = append(names, member.Label.Name)
	}
	return suggest.DidYouMean(name, names)
}

// explainMissing reports a reference to a vertex that does not exist. It returns nil if
// that is for CUE to judge.
func explainMissing(v *Vertex, r route) *diag.Error {
	name, what := v.Label.Name, ""
	switch isOutputs := v.Label == Field("outputs"); {
	case v.Role == RoleSecret:
		what = "there is no secret %q%s"
	case holdsNodes(v.Parent) && v.Label.class == regular:
		what = "there is no node %q%s"
	case isOutputs && len(placements(v.Parent)) > 1:
		what = "these %s%s belong to more than one node; refer to one of them through nodes"
	case isOutputs && v.Parent.Parent != nil:
		return v.program.Errorf(r.pos,
			"this names the field %s, which is not a node and has no outputs; "+
				"if it hides a node of that name, write %s",
			v.Parent.Path(nil), nodes.Path{"nodes", v.Parent.Label.Name})
	case r.lenient || v.Label.class == element:
		return nil
	default:
		what = "there is no field %q%s"
	}
	return v.program.Errorf(r.pos, what, name, DidYouMean(name, v.Parent))
}

// explainUndecided says why something that must be known from the start is not.
func explainUndecided(x closure, what, advice string) *diag.Error {
	p, pos, found := x.env.program, x.expr.Pos(), usesOf(x)
	switch {
	case len(found.Problems) > 0:
		return found.Problems[0]
	case found.IsDynamic():
		const format = "%s cannot depend on %s, since the graph is fixed before anything runs; %s"
		return p.Errorf(pos, format, what, found.Uses[0], advice)
	}
	value := valueOf(x)
	if _, err := convert.Data(value); err != nil {
		return p.Errorf(pos, "cannot decide %s: %s", what, diag.Reason(err))
	}
	return p.Errorf(pos, "cannot decide %s: a value of type %s cannot be used here", what, value.IncompleteKind())
}

// ExplainMembers says why it is not known which members v has.
func ExplainMembers(v *Vertex, what, advice string) *diag.Error {
	for _, c := range shapingConjuncts(v) {
		for _, g := range c.guards {
			if g.kind == guardChoice {
				const format = "cannot decide %s from a disjunction; choose with `if` or an index"
				return v.program.Errorf(g.expr.Pos(), format, what)
			}
			if c.isRegular() {
				return explainUndecided(g.closure, what, advice)
			}
		}
		if c.isOpaque() && !c.isReplaced() {
			return explainUndecided(c.source.whole.closure, what, advice)
		}
	}
	found := ShapeUses(v, nil)
	if len(found.Problems) > 0 {
		return found.Problems[0]
	}
	if i := slices.IndexFunc(found.Uses, func(u Use) bool { return u.Direct }); i >= 0 {
		return v.program.Errorf(found.Uses[i].Pos, "%s cannot depend on %s; %s", what, found.Uses[i], advice)
	}
	return v.program.Errorf(v.Pos(), "%s must be a struct", v.Path(nil))
}

// shapingConjuncts returns those that may have a say in which members v has. A node may
// have fields under a condition, so its members are left out.
func shapingConjuncts(v *Vertex) []conjunct {
	conjuncts := slices.Concat(v.conjuncts, v.parts)
	for _, p := range v.patterns {
		conjuncts = append(conjuncts, p.conjunct)
	}
	for _, member := range v.Members() {
		if v.Role != RoleNode && member.Presence() != Present {
			conjuncts = append(conjuncts, member.conjuncts...)
		}
	}
	return conjuncts
}

// ExplainBroken reports a clause or label in v that fails whatever the outputs, or returns nil.
func ExplainBroken(v *Vertex) *diag.Error {
	for _, g := range v.pending {
		if v.broken && len(g.chain) == 1 && !usesOf(g.closure).IsDynamic() {
			return explainUndecided(g.closure, "this", "")
		}
	}
	return nil
}

// ExplainConditionalCheck reports a part of a node such as `if x {error("…")}`, where x
// is not decided, or returns nil. No field would carry its error.
func ExplainConditionalCheck(node *Vertex) *diag.Error {
	i := slices.IndexFunc(node.parts, isConditionalCheck)
	if i < 0 {
		return nil
	}
	return node.program.Errorf(node.parts[i].expr.Pos(),
		"this is under a condition that is not known from the start, so it must be inside one of the node's fields")
}

// isConditionalCheck reports whether a part is behind a condition, and adds no field.
func isConditionalCheck(p conjunct) bool {
	return p.source == nil && p.isGuarded() && p.hasOnlyConditions() && !isContainer(p) && !isNeutral(p)
}
