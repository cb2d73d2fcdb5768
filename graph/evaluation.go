package graph

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// An evaluation fills the sites of one node. Whether a site is known is decided
// from what it uses, and never from what CUE makes of it, since CUE gives
// defaults and empty lists for what it lacks.
type evaluation struct {
	a     *analysis
	plan  *nodePlan
	known Known
	// ownOutputs is set when the node's own outputs may be used.
	ownOutputs bool
	fetched    map[*vertex]nodes.Values

	values nodes.Values
	// filled are the sites that have a value, or will.
	filled []site
	pieces []*piece
	errs   []*Error
}

// A piece is a site for CUE to evaluate.
type piece struct {
	site
	// optional is set when the field may turn out not to exist, and tentative
	// when it is unknown unless the file alone makes it concrete.
	optional, tentative bool
	// mandatory is set for a required field, and assertion for one that need only
	// be free of errors.
	mandatory, assertion bool
	at                   cue.Path
}

func (e *Env) newEvaluation(plan *nodePlan, known Known, ownOutputs bool) *evaluation {
	return &evaluation{a: e.analysis, plan: plan, known: known, ownOutputs: ownOutputs}
}

// run holds the analysis only while it is being read, so that CUE evaluates
// different nodes in parallel.
func (e *evaluation) run(fill func()) (nodes.Values, error) {
	var programs []*program
	e.locked(func() {
		if fill(); len(e.errs) == 0 {
			programs = e.programs()
		}
	})
	for _, p := range programs {
		p.run()
	}
	if len(e.errs) > 0 {
		return nodes.Values{}, join(e.errs)
	}
	e.locked(func() {
		for _, s := range e.filled {
			e.values.Secret = append(e.values.Secret, e.marked(s, secretPaths)...)
			e.values.Volatile = append(e.values.Volatile, e.marked(s, volatilePaths)...)
		}
	})
	slices.SortFunc(e.values.Unknown, slices.Compare)
	slices.SortFunc(e.values.Secret, slices.Compare)
	slices.SortFunc(e.values.Volatile, slices.Compare)
	return e.values, nil
}

func (e *evaluation) locked(f func()) {
	e.a.mu.Lock()
	defer e.a.mu.Unlock()
	f()
}

// provided returns what is known of a node's outputs. A secret is under "value".
func (e *evaluation) provided(owner *vertex) nodes.Values {
	unknown := nodes.Values{Unknown: []nodes.Path{{}}}
	if owner.role == roleSecret {
		values := unknown
		if text, ok := e.known.Secrets[owner.label.name]; ok {
			values = nodes.Values{Data: map[string]any{"value": text}}
		}
		values.Secret = []nodes.Path{{}}
		return values
	}
	if e.known.Outputs == nil || owner == e.plan.v && !e.ownOutputs {
		return unknown
	}
	values, ok := e.fetched[owner]
	if !ok {
		if values, ok = e.known.Outputs(owner.label.name); !ok {
			values = unknown
		}
		if e.fetched == nil {
			e.fetched = map[*vertex]nodes.Values{}
		}
		e.fetched[owner] = values
	}
	return values
}

// get returns a provided value, as far as it is known.
func (e *evaluation) get(owner *vertex, path nodes.Path) (any, bool) {
	values := e.provided(owner)
	if owner.role == roleSecret {
		path = slices.Concat(nodes.Path{"value"}, path)
	}
	if covers(values.Unknown, path) {
		return nil, false
	}
	if len(path) == 0 && values.Data == nil {
		return map[string]any{}, true
	}
	return values.Get(path...)
}

func covers(marks []nodes.Path, path nodes.Path) bool {
	return slices.ContainsFunc(marks, func(mark nodes.Path) bool { return mark.Covers(path) })
}

func unknownPaths(v nodes.Values) []nodes.Path  { return v.Unknown }
func secretPaths(v nodes.Values) []nodes.Path   { return v.Secret }
func volatilePaths(v nodes.Values) []nodes.Path { return v.Volatile }

// hits reports whether a use touches a mark. When only the shape of a value
// matters, a mark further down in an output that it is a copy of does not count.
func (e *evaluation) hits(u use, marks func(nodes.Values) []nodes.Path) bool {
	paths := marks(e.provided(u.owner))
	if u.direct {
		return covers(paths, u.path)
	}
	return slices.ContainsFunc(paths, u.path.Overlaps)
}

func (e *evaluation) anyHits(found *findings, marks func(nodes.Values) []nodes.Path) bool {
	return slices.ContainsFunc(found.uses, func(u use) bool { return e.hits(u, marks) })
}

func (e *evaluation) isUnknown(found *findings) bool {
	return slices.ContainsFunc(found.uses, func(u use) bool { return !u.derived && e.hits(u, unknownPaths) })
}

// fill gives a site its value, or as much of it as is known.
func (e *evaluation) fill(s site) {
	if !e.isUnknown(s.found) {
		e.fillKnown(s)
		return
	}
	container, members := e.split(s.v)
	if container == nil {
		e.values.Unknown = append(e.values.Unknown, s.path)
		e.filled = append(e.filled, s)
		return
	}
	put(e.values.Data, s.path, container)
	for _, member := range members {
		e.fill(e.member(s, member))
	}
}

func (e *evaluation) member(s site, v *vertex) site {
	return site{v, data.Below(s.path, v.label.name), e.a.deep(v, e.plan.v)}
}

func (e *evaluation) fillKnown(s site) {
	e.filled = append(e.filled, s)
	if value, ok := e.verbatim(s); ok {
		put(e.values.Data, s.path, clone(value))
		return
	}
	e.pieces = append(e.pieces, &piece{
		site: s, optional: e.a.presence(s.v) != present, tentative: e.anyHits(s.found, unknownPaths),
		mandatory: s.v.isMandatory(),
	})
}

// verbatim returns the value of a site that is nothing but one output.
func (e *evaluation) verbatim(s site) (any, bool) {
	var only *source
	for _, p := range s.v.parts {
		switch {
		case len(p.guards) > 0 || p.isProvided() && only != nil || !p.isProvided() && !p.isNeutral():
			return nil, false
		case p.isProvided():
			only = p.source
		}
	}
	if only == nil || len(s.found.uses) != 1 {
		return nil, false
	}
	return e.get(only.owner, only.path)
}

// split returns an empty struct or list for v, and its members, if it is known
// which they are.
func (e *evaluation) split(v *vertex) (container any, members []*vertex) {
	a := e.a
	if e.isUnknown(a.shape(v, e.plan.v)) || v.hasWildFields() || a.needsParent(v) {
		return nil, nil
	}
	var labels []label
	for _, p := range v.parts {
		if len(p.guards) > 0 && (!p.isContainer() || p.isList()) || !p.hasOnlyConditions() {
			return nil, nil
		}
		if p.isContainer() && len(p.guards) == 0 && container == nil && a.presence(v) == present && a.isWritten(v) {
			container = emptyLike(v, len(a.members(v)))
		}
		if p.isProvided() {
			if like, more := e.providedMembers(p.source); like != nil {
				container, labels = like, append(labels, more...)
			}
		}
	}
	if slices.ContainsFunc(v.references, func(r *reference) bool { return a.isConditional(r.target) }) {
		return nil, nil
	}
	members = a.members(v)
	for _, l := range labels {
		if member := a.child(v, l); !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return container, members
}

// isWritten reports whether the file or a kind's outputs make v a container, and
// not the schema alone.
func (a *analysis) isWritten(v *vertex) bool {
	return slices.ContainsFunc(v.parts, func(p conjunct) bool { return p.isContainer() && !p.isSchema() })
}

// isConditional reports whether a guard decides if v exists.
func (a *analysis) isConditional(v *vertex) bool {
	return a.presence(v) != present && slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return len(c.guards) > 0 })
}

func (e *evaluation) providedMembers(s *source) (container any, labels []label) {
	value, ok := e.get(s.owner, s.path)
	if list, isList := value.([]any); isList {
		for i := range list {
			labels = append(labels, index(i))
		}
		return make([]any, len(list)), labels
	}
	fields, isStruct := value.(map[string]any)
	for _, name := range sortedKeys(fields) {
		labels = append(labels, field(name))
	}
	for _, unknown := range e.provided(s.owner).Unknown {
		if len(unknown) > len(s.path) && s.path.Covers(unknown) && ok {
			labels = append(labels, field(unknown[len(s.path)]))
		}
	}
	if !isStruct {
		return nil, nil
	}
	return map[string]any{}, labels
}

// marked returns the parts of a site that come from marked outputs. A struct is
// marked whole if they have a say in which fields it has.
func (e *evaluation) marked(s site, marks func(nodes.Values) []nodes.Path) []nodes.Path {
	if !e.anyHits(s.found, marks) {
		return nil
	}
	value, exists := e.values.Get(s.path...)
	if !exists && e.values.IsKnown(s.path...) {
		return nil
	}
	var labels []label
	switch value := value.(type) {
	case map[string]any:
		for _, name := range sortedKeys(value) {
			labels = append(labels, field(name))
		}
	case []any:
		for i := range value {
			labels = append(labels, label{name: strconv.Itoa(i), class: element})
		}
	}
	if len(labels) == 0 || e.anyHits(e.a.shape(s.v, e.plan.v), marks) {
		return []nodes.Path{s.path}
	}
	var paths []nodes.Path
	for _, l := range labels {
		paths = append(paths, e.marked(e.member(s, e.a.child(s.v, l)), marks)...)
	}
	return paths
}

// supply gives a lifter what is known of a provided value.
func (e *evaluation) supply(owner *vertex, path nodes.Path) ast.Expr {
	value, ok := e.get(owner, path)
	if !ok {
		return nil
	}
	return dataExprWith(value, path, e.provided(owner).Unknown)
}
