package eval

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/suggest"
)

// checkNode reports whether a node has a kind, and fields whose names are known.
func checkNode(r *report, v *analysis.Vertex) bool {
	if v.Label.Name == "" {
		r.addf(v, "a node's name cannot be empty")
	}
	var problem *diag.Error
	if problems := analysis.ShapeUses(v, nil).Problems; len(problems) > 0 {
		problem = problems[0]
	} else if v.IsOpen() {
		problem = analysis.ExplainMembers(v, "which fields a node has", "name each field, and compute its value")
	} else {
		problem = analysis.ExplainConditionalCheck(v)
	}
	if problem != nil {
		r.add(v, problem)
	}
	if problem != nil || !checkKind(r, v) {
		r.faulty[v] = true
		return false
	}
	return true
}

func checkKind(r *report, node *analysis.Vertex) bool {
	name, err := analysis.KindOf(node)
	kinds := analysis.Kinds(r.program)
	if err == nil && slices.Contains(kinds, name) {
		return true
	}
	kind, list := node.Child(analysis.Field("kind")), strings.Join(kinds, ", ")
	switch found := analysis.Uses(kind, nil); {
	case err == nil:
		r.addf(kind, "unknown kind %q%s; the kinds are %s", name, suggest.DidYouMean(name, kinds), list)
	case kind.Presence() == analysis.Absent:
		r.addf(node, "a node needs a kind, one of %s", list)
	case found.IsDynamic():
		r.addf(kind, neededFirst, "kind", found.Uses[0])
	default:
		r.addf(kind, "kind must be one of %s: %s", list, diag.Reason(err))
	}
	return false
}

// checkFields reports the members of v that its schema does not have, and the required
// ones that it lacks. CUE would stop at the first, and would miss those under a condition.
func checkFields(r *report, v *analysis.Vertex, members []*analysis.Vertex) {
	var hints string
	if allowed := analysis.SchemaFields(v); allowed != nil {
		for _, member := range members {
			if name := member.Label.Name; member.Label.IsField() && !slices.Contains(allowed, name) {
				hint := suggest.DidYouMean(name, allowed)
				hints += hint
				r.addf(member, "unknown field %s%s", member.Path(v.Node), hint)
			}
		}
	}
	for _, child := range v.Children() {
		if analysis.IsMandatory(child) && child.Label.IsField() &&
			child.Presence() == analysis.Absent && v.Presence() == analysis.Present {
			// A field that was only misspelt has been reported.
			if r.faulty[child] = true; !strings.Contains(hints, `"`+child.Label.Name+`"`) {
				r.add(child, r.program.Errorf(v.Pos(), "%s is required", child.Path(v.Node)))
			}
		}
	}
}

func checkTree(r *report, v *analysis.Vertex) {
	members := v.Members()
	checkFields(r, v, members)
	for _, member := range members {
		checkTree(r, member)
	}
}

// checkClosedness reports the fields that the user's own definitions do not allow.
func checkClosedness(p *analysis.Program, r *report) {
	for _, violation := range analysis.Violations(p) {
		if v := violation.Field; !r.covers(v) {
			r.addf(v, "%s: field not allowed (see %s)", v.Path(v.Node), p.Files.Places.Position(violation.Closer))
		}
	}
}
