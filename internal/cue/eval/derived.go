package eval

import (
	"maps"
	"reflect"
	"slices"

	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A derivation is the value of one derived output, kept for the nodes that use it.
type derivation struct {
	values nodes.Values
	errs   []*diag.Error
	// exact holds the parts that CUE evaluated, by their paths from the output.
	exact map[string]*convert.Exact

	// read is what the value was made from. It holds for as long as that is the same.
	read map[*analysis.Vertex]nodes.Values
	// offline is set if it was made with no outputs at all, and with these secrets.
	offline bool
	secrets map[string]string
}

// derive returns the value of a derived output. Known cannot say whether it has changed,
// so a derivation that was kept is used only after looking up what it was made from.
func (s *supplier) derive(output *analysis.Vertex) *derivation {
	if d, ok := s.current[output]; ok {
		if d == nil {
			circular := s.env.program.Errorf(output.Pos(), "%s depends on itself", output.Path(output.Node))
			d = failedDerivation([]*diag.Error{inNode(circular, output.Node)})
			s.current[output] = d
		}
		return d
	}
	s.current[output] = nil
	d := s.env.derivations[output]
	if d == nil || !s.stillHolds(d) {
		d = s.deriveAfresh(output)
		s.env.derivations[output] = d
	}
	s.current[output] = d
	return d
}

func failedDerivation(errs []*diag.Error) *derivation {
	return &derivation{values: nodes.Values{Data: map[string]any{}, Unknown: []nodes.Path{{}}}, errs: errs}
}

func (s *supplier) stillHolds(d *derivation) bool {
	if d.offline && s.known.Outputs == nil && maps.Equal(d.secrets, s.known.Secrets) {
		return true
	}
	for owner, before := range d.read {
		now := s.lookUp(owner)
		// Values are not modified once shared, so the same map has the same data. Equal data
		// is not enough for a derived output, which has an order and types as well.
		isSameMap := reflect.ValueOf(now.Data).UnsafePointer() == reflect.ValueOf(before.Data).UnsafePointer()
		if !isSameMap && (owner.Role == analysis.Ordinary || !reflect.DeepEqual(now.Data, before.Data)) {
			return false
		}
		for _, m := range []mark{unknownPaths, secretPaths, volatilePaths} {
			if !slices.EqualFunc(m(now), m(before), slices.Equal) {
				return false
			}
		}
	}
	return true
}

func (s *supplier) deriveAfresh(output *analysis.Vertex) *derivation {
	d, inner := &derivation{exact: map[string]*convert.Exact{}}, newSupplier(s.env, s.known, s.withheld)
	inner.current = s.current
	e := &evaluation{node: output.Node, supplier: inner, derivation: d, values: nodes.Values{Data: map[string]any{}}}
	values, errs := e.run(func() { e.fillChecked(newDynamicField(output, nodes.Path{valueKey}, output.Node)) })
	if d.values = withinKey(values, func(nodes.Path) bool { return true }); len(errs) > 0 {
		d = failedDerivation(errs)
	}
	d.read, d.offline, d.secrets = inner.fetched, s.known.Outputs == nil, maps.Clone(s.known.Secrets)
	return d
}

// withinKey drops the first label of the marks that it keeps.
func withinKey(values nodes.Values, keep func(nodes.Path) bool) nodes.Values {
	shorten := func(paths []nodes.Path) (kept []nodes.Path) {
		for _, path := range paths {
			if keep(path[1:]) {
				kept = append(kept, path[1:])
			}
		}
		return kept
	}
	return nodes.Values{
		Data:    values.Data,
		Unknown: shorten(values.Unknown), Secret: shorten(values.Secret), Volatile: shorten(values.Volatile),
	}
}

// write returns a part of the output, which exists, as syntax.
func (d *derivation) write(path nodes.Path) ast.Expr {
	for i := range len(path) + 1 {
		if exact := d.exact[path[:i].String()]; exact != nil {
			for _, key := range path[i:] {
				exact = exact.Members[key]
			}
			return exact.Syntax
		}
	}
	if covers(d.values.Unknown, path) {
		return ast.NewIdent("_")
	}
	// It is a copy of an output, whose fields are sorted, or partly unknown, and then
	// nothing that is known can depend on their order.
	value, _ := d.values.Get(slices.Concat(nodes.Path{valueKey}, path)...)
	switch value.(type) {
	case []any:
		list := &ast.ListLit{}
		for _, key := range convert.Keys(value) {
			list.Elts = append(list.Elts, d.write(data.Below(path, key)))
		}
		return list
	case map[string]any:
		lit := &ast.StructLit{}
		for _, key := range convert.Keys(value) {
			lit.Elts = append(lit.Elts, &ast.Field{Label: convert.Label(key), Value: d.write(data.Below(path, key))})
		}
		return lit
	}
	return convert.Expr(value)
}
