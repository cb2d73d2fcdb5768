package eval

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// An evaluation fills some dynamic fields of one node. Whether one is known is decided from
// what it uses, and never from what CUE makes of it, since CUE gives defaults and empty
// lists for what it lacks.
type evaluation struct {
	node     *analysis.Vertex
	supplier *supplier
	// derivation is set when the evaluation makes one. It then runs within another
	// evaluation, which holds the lock.
	derivation *derivation

	values nodes.Values
	// filled are the dynamic fields that have a value, or will.
	filled  []dynamicField
	queries []query
	errs    []*diag.Error
}

// run calls fill, and then has CUE answer the queries that it made. It holds the lock
// only while it reads the program, so that CUE evaluates different nodes in parallel.
func (e *evaluation) run(fill func()) (nodes.Values, []*diag.Error) {
	var batches []*batch
	e.locked(func() {
		if fill(); len(e.errs)+len(e.supplier.errs) == 0 {
			batches = newBatches(e)
		}
	})
	for _, b := range batches {
		b.run()
	}
	if errs := slices.Concat(e.supplier.errs, e.errs); len(errs) > 0 {
		return nodes.Values{}, errs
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

func (e *evaluation) program() *analysis.Program { return e.supplier.env.program }

func (e *evaluation) locked(f func()) {
	if e.derivation == nil {
		e.program().Lock()
		defer e.program().Unlock()
	}
	f()
}

// fillChecked is fill for a dynamic field whose references must all lead somewhere.
func (e *evaluation) fillChecked(s dynamicField) {
	for _, d := range s.found.Demands {
		if problem := checkDemand(e.supplier, d, s.found); problem != nil {
			e.errs = append(e.errs, inNode(problem, e.node))
		}
	}
	e.fill(s)
}

// fill gives a dynamic field its value, or as much of it as is known.
func (e *evaluation) fill(s dynamicField) {
	if !e.supplier.isUnknown(s.found) {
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

func (e *evaluation) member(s dynamicField, v *analysis.Vertex) dynamicField {
	return newDynamicField(v, data.Below(s.path, v.Label.Name), e.node)
}

func (e *evaluation) fillKnown(s dynamicField) {
	e.filled = append(e.filled, s)
	binary := binarySecret(e.supplier.known, s.found)
	// A dynamic field that is nothing but one output needs no CUE.
	if from, ok := analysis.SoleSource(s.v); ok && len(s.found.Uses) == 1 && !from.IsDerived() && binary == nil {
		if value, ok := e.supplier.get(from); ok {
			put(e.values.Data, s.path, clone(value))
			return
		}
	}
	e.queries = append(e.queries, query{
		dynamicField: s, optional: s.v.Presence() != analysis.Present, mandatory: analysis.IsMandatory(s.v),
		tentative: e.supplier.anyHits(s.found, unknownPaths), binary: binary,
	})
}

// split returns an empty struct or list for v, and its members, if it is known which they are.
func (e *evaluation) split(v *analysis.Vertex) (container any, members []*analysis.Vertex) {
	if e.supplier.isUnknown(analysis.ShapeUses(v, e.node)) {
		return nil, nil
	}
	written, sources, ok := analysis.Split(v)
	if !ok {
		return nil, nil
	}
	if members = v.Members(); written {
		container = emptyLike(v, len(members))
	}
	for _, from := range sources {
		value, _ := e.supplier.get(from)
		keys := convert.Keys(value)
		switch value.(type) {
		case []any:
			container = make([]any, len(keys))
		case map[string]any:
			container = map[string]any{}
			for _, unknown := range e.supplier.valuesOf(from.Owner).Unknown {
				if len(unknown) > len(from.Path) && from.Path.Covers(unknown) {
					keys = append(keys, unknown[len(from.Path)])
				}
			}
		}
		for _, key := range keys {
			if member := v.Child(labelIn(value, key)); !slices.Contains(members, member) {
				members = append(members, member)
			}
		}
	}
	return container, members
}

// marked returns the parts of a dynamic field that come from marked outputs. A struct is marked
// whole if they have a say in which fields it has.
func (e *evaluation) marked(s dynamicField, m mark) []nodes.Path {
	hits := func(shapeOnly bool) bool { return e.supplier.anyHits(analysis.ValueUses(s.v, e.node, shapeOnly), m) }
	if !e.supplier.anyHits(s.found, m) || !hits(false) {
		return nil
	}
	value, exists := e.values.Get(s.path...)
	if !exists && e.values.IsKnown(s.path...) {
		return nil
	}
	keys := convert.Keys(value)
	if len(keys) == 0 || hits(true) {
		return []nodes.Path{s.path}
	}
	var paths []nodes.Path
	for _, key := range keys {
		paths = append(paths, e.marked(e.member(s, s.v.Child(labelIn(value, key))), m)...)
	}
	return paths
}
