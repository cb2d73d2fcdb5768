package eval

import (
	"slices"

	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// CheckOutputs reports the references, in some nodes, to outputs that are neither provided
// nor derived. provided has the names of those that each node's kind provides, where they
// can be known offline. An output whose existence a node tests may be missing.
func (env *Environment) CheckOutputs(checked []*Node, provided map[string][]string) []*diag.Error {
	p := env.program
	p.Lock()
	defer p.Unlock()
	exists := func(s analysis.Source) bool {
		names := provided[s.Owner.Label.Name]
		return s.Owner.Role != analysis.RoleNode || len(s.Path) == 0 || names == nil ||
			slices.Contains(names, s.Path[0]) || analysis.IsDerived(s.Owner, s.Path[:1])
	}
	var errs []*diag.Error
	for _, n := range checked {
		report := func(pos token.Pos, s analysis.Source) {
			errs = append(errs, inNode(noOutput(p, pos, s.Owner, s.Path[0], provided[s.Owner.Label.Name]), n.v))
		}
		for _, d := range n.demands {
			if !slices.ContainsFunc(d.Sources, exists) &&
				!slices.ContainsFunc(n.uses, func(u fieldUse) bool { return excuses(u.Use, d) }) {
				report(d.Pos, d.Sources[0])
			}
		}
		if n.outputs == nil {
			continue
		}
		for _, v := range n.outputs.Children() {
			s := analysis.Source{Owner: n.v, Path: nodes.Path{v.Label.Name}}
			if v.Label.IsField() && analysis.IsExpected(v) && !exists(s) {
				report(v.Pos(), s)
			}
		}
	}
	return errs
}

// excuses reports whether u tests for the existence of what is demanded, or of a parent.
func excuses(u analysis.Use, d analysis.Demand) bool {
	return u.Test && u.Owner == d.Sources[0].Owner && len(u.Path) > 0 && u.Path.Overlaps(d.Sources[0].Path)
}

func noOutput(p *analysis.Program, pos token.Pos, node *analysis.Vertex, name string, provided []string) *diag.Error {
	names := slices.Clone(provided)
	for _, v := range node.Child(analysis.Field("outputs")).Members() {
		if v.Label.Name != name {
			names = append(names, v.Label.Name)
		}
	}
	return p.Errorf(pos, "%s has no output %q%s", node.Label.Name, name, suggest.DidYouMean(name, names))
}

// checkDemand reports a reference to an output that has turned out not to exist. CUE would
// take a default in its place. found are the findings that the demand is among.
func checkDemand(s *supplier, d analysis.Demand, found *analysis.Findings) *diag.Error {
	if slices.ContainsFunc(d.Sources, func(from analysis.Source) bool { return !s.isMissing(from) }) ||
		slices.ContainsFunc(found.Uses, func(u analysis.Use) bool { return excuses(u, d) }) ||
		!d.IsFollowed(s.supply, s.isUnknown) {
		return nil
	}
	// The message names the first label that is not there.
	p, owner, path := s.env.program, d.Sources[0].Owner, d.Sources[0].Path
	at := 0
	for ; at < len(path)-1; at++ {
		step := analysis.Source{Owner: owner, Path: path[:at+1]}
		if _, ok := s.get(step); !ok && !analysis.IsDerived(owner, step.Path) {
			break
		}
	}
	if at == 0 && owner.Role == analysis.RoleNode {
		return noOutput(p, d.Pos, owner, path[0], convert.Keys(s.valuesOf(owner).Data))
	}
	parent, name := analysis.Source{Owner: owner, Path: path[:at]}, path[at]
	value, _ := s.get(parent)
	if _, isList := value.([]any); isList {
		return p.Errorf(d.Pos, "%s has no element %s", parent, name)
	}
	var hint string
	if !covers(s.valuesOf(owner).Secret, parent.Path) {
		hint = suggest.DidYouMean(name, convert.Keys(value))
	}
	return p.Errorf(d.Pos, "%s has no key %q%s", parent, name, hint)
}
