package graph

import (
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// CheckOutputs reports the references to outputs that are neither provided nor
// derived. provided gives the names of the outputs that a node's kind provides, or
// nil if they cannot be known offline. An output whose existence a node tests may
// be missing.
func (e *Env) CheckOutputs(provided func(node string) []string) (err error) {
	defer rescue(&err, "", false)
	names := map[*vertex][]string{}
	for _, n := range e.Nodes {
		names[e.plans[n.Name].v] = provided(n.Name)
	}
	a := e.analysis
	a.mu.Lock()
	defer a.mu.Unlock()
	isMissing := func(owner *vertex, path nodes.Path) bool {
		if len(path) == 0 || names[owner] == nil || slices.Contains(names[owner], path[0]) {
			return false
		}
		declared, _ := a.declaration(owner, path[:1])
		return !declared
	}
	var errs []*Error
	for _, n := range e.Nodes {
		plan := e.plans[n.Name]
		for _, d := range plan.demands {
			s := d.sources[0]
			if all(d.sources, func(s *source) bool { return isMissing(s.owner, s.path) }) &&
				!slices.ContainsFunc(plan.uses, func(u fieldUse) bool { return u.excuses(s) }) {
				errs = append(errs, a.noOutput(d.pos, s.owner, s.path[0], names[s.owner]).in(plan.v))
			}
		}
		if plan.outputs == nil {
			continue
		}
		for _, v := range slices.Clone(plan.outputs.children) {
			if v.label.class == regular && isRequired(v) && isMissing(plan.v, nodes.Path{v.label.name}) {
				errs = append(errs, a.noOutput(v.pos(), plan.v, v.label.name, names[plan.v]).in(plan.v))
			}
		}
	}
	return join(errs)
}

func all[T any](list []T, is func(T) bool) bool {
	return !slices.ContainsFunc(list, func(element T) bool { return !is(element) })
}

// excuses reports whether u tests for the existence of a source, or of a parent.
func (u use) excuses(s *source) bool {
	return u.test && u.owner == s.owner && len(u.path) > 0 && u.path.Overlaps(s.path)
}

func (a *analysis) noOutput(pos token.Pos, node *vertex, name string, provided []string) *Error {
	names := slices.Clone(provided)
	for _, v := range a.members(a.child(node, field("outputs"))) {
		if v.label.name != name {
			names = append(names, v.label.name)
		}
	}
	return a.errorf(pos, "%s has no output %q%s", node.label.name, name, suggest.DidYouMean(name, names))
}

// checkDemands reports the references to outputs that have turned out not to
// exist. CUE would take a default in their place.
func (e *evaluation) checkDemands(found *findings) {
	for _, d := range found.demands {
		if s := d.sources[0]; all(d.sources, e.isMissing) &&
			!slices.ContainsFunc(found.uses, func(u use) bool { return u.excuses(s) }) && e.isFollowed(d) {
			e.errs = append(e.errs, e.missing(d.pos, s).in(e.plan.v))
		}
	}
}

func (e *evaluation) isMissing(s *source) bool {
	_, ok := e.get(s.owner, s.path)
	return !ok && e.provided(s.owner).IsKnown(s.path...)
}

// isFollowed reports whether the guards in front of a reference are known to hold.
func (e *evaluation) isFollowed(d demand) bool {
	for i, g := range d.guards {
		if e.isUnknown(e.a.inspect(g.closure)) {
			return false
		}
		l := e.a.newLifter(e.supply)
		v, _ := l.evaluate(l.expr(g.closure)).Default()
		if g.kind == guardLoop {
			// Later guards may use the loop's variables, so only CUE can tell.
			return i == len(d.guards)-1 && hasMembers(v)
		}
		if holds, err := v.Bool(); err != nil || !holds {
			return false
		}
	}
	return true
}

func hasMembers(v cue.Value) bool {
	if list, err := v.List(); err == nil {
		return list.Next()
	}
	fields, err := v.Fields()
	return err == nil && fields.Next()
}

// missing names the first label of a path that is not there.
func (e *evaluation) missing(pos token.Pos, s *source) *Error {
	provided := e.provided(s.owner)
	at := 0
	for ; at < len(s.path)-1; at++ {
		_, ok := e.get(s.owner, s.path[:at+1])
		if declared, _ := e.a.declaration(s.owner, s.path[:at+1]); !ok && !declared {
			break
		}
	}
	if at == 0 && s.owner.role == roleNode {
		return e.a.noOutput(pos, s.owner, s.path[0], sortedKeys(provided.Data))
	}
	parent, name := use{owner: s.owner, path: s.path[:at]}, s.path[at]
	value, _ := e.get(s.owner, parent.path)
	if _, isList := value.([]any); isList {
		return e.a.errorf(pos, "%s has no element %s", parent, name)
	}
	var hint string
	if fields, ok := value.(map[string]any); ok && !covers(provided.Secret, parent.path) {
		hint = suggest.DidYouMean(name, sortedKeys(fields))
	}
	return e.a.errorf(pos, "%s has no key %q%s", parent, name, hint)
}
