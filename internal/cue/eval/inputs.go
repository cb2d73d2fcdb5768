package eval

import (
	"maps"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Inputs evaluates the fields of a node that belong to its kind. The node's own outputs,
// which are those of an earlier run, have no say.
func (env *Environment) Inputs(n *Node, known Known) (nodes.Values, []*diag.Error) {
	return fillSection(&evaluation{node: n.v, supplier: newSupplier(env, known, n.v)}, n.inputs)
}

// Checks evaluates a node's checks, and the assertions about its own outputs.
func (env *Environment) Checks(n *Node, known Known) (nodes.Values, []*diag.Error) {
	if len(n.checks.static)+len(n.checks.dynamic)+len(n.checks.assertions) == 0 {
		return nodes.Values{}, nil
	}
	return fillSection(&evaluation{node: n.v, supplier: newSupplier(env, known, nil)}, n.checks)
}

func fillSection(e *evaluation, s section) (nodes.Values, []*diag.Error) {
	e.values.Data, _ = clone(s.static).(map[string]any)
	if len(s.dynamic)+len(s.assertions) == 0 {
		return e.values, nil
	}
	return e.run(func() {
		for _, field := range s.dynamic {
			e.fillChecked(field)
		}
		for _, field := range s.assertions {
			if !e.supplier.anyHits(field.found, unknownPaths) {
				e.queries = append(e.queries, query{dynamicField: field, optional: true, assertion: true})
			}
		}
	})
}

// Derived evaluates the outputs that the file derives or constrains, and returns those
// that add to the kind's.
func (env *Environment) Derived(n *Node, known Known) (nodes.Values, []*diag.Error) {
	if n.outputs == nil {
		return nodes.Values{}, nil
	}
	e := &evaluation{node: n.v, supplier: newSupplier(env, known, nil)}
	e.values.Data = map[string]any{"outputs": map[string]any{}}
	var provided nodes.Values
	all, errs := e.run(func() {
		provided = e.supplier.valuesOf(n.v)
		fillOutputs(e, n, provided)
	})
	if len(errs) > 0 {
		return nodes.Values{}, errs
	}
	fields, _ := all.Data["outputs"].(map[string]any)
	isKinds := map[string]bool{}
	for name, value := range provided.Data {
		merged, ok := fields[name]
		isKinds[name] = !ok || data.Equal(merged, value) || !all.IsKnown("outputs", name)
	}
	for _, unknown := range provided.Unknown {
		if len(unknown) > 0 {
			isKinds[unknown[0]] = true
		}
	}
	derived := withinKey(all, func(path nodes.Path) bool { return len(path) == 0 || !isKinds[path[0]] })
	maps.DeleteFunc(fields, func(name string, _ any) bool { return isKinds[name] })
	if derived.Data = fields; len(fields) == 0 {
		derived.Data = nil
	}
	return derived, nil
}

func fillOutputs(e *evaluation, n *Node, provided nodes.Values) {
	names := convert.Keys(provided.Data)
	outputs, ok := analysis.MentionedOutputs(n.v, names)
	if !ok {
		e.fillChecked(newDynamicField(n.outputs, nodes.Path{"outputs"}, n.v))
	}
	for _, v := range outputs {
		name := v.Label.Name
		switch _, isProvided := provided.Data[name]; {
		case isProvided || analysis.IsDerived(n.v, nodes.Path{name}):
			e.fillChecked(newDynamicField(v, nodes.Path{"outputs", name}, n.v))
		case provided.IsKnown(name) && analysis.IsExpected(v):
			e.errs = append(e.errs, inNode(noOutput(e.program(), v.Pos(), n.v, name, names), n.v))
		}
	}
}
