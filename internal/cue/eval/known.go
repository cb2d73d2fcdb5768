package eval

import (
	"slices"

	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/nodes"
)

// Known is what evaluation may rely on. Whatever it lacks is unknown.
type Known struct {
	// Outputs gives what a node's kind provides. It may be nil.
	Outputs func(node string) (nodes.Values, bool)
	Secrets map[string]string
}

// A mark picks the unknown, the secret or the volatile paths.
type mark func(nodes.Values) []nodes.Path

func unknownPaths(v nodes.Values) []nodes.Path  { return v.Unknown }
func secretPaths(v nodes.Values) []nodes.Path   { return v.Secret }
func volatilePaths(v nodes.Values) []nodes.Path { return v.Volatile }

// valueKey holds a secret or a derived output in the Data of its nodes.Values. The paths
// of its marks leave the key out.
const valueKey = "value"

// A supplier answers for the provided values during one evaluation. Its methods need the
// program's lock.
type supplier struct {
	env   *Environment
	known Known
	// withheld is the node whose outputs may not be used, if any.
	withheld *analysis.Vertex
	// fetched holds the values of the owners that have been asked about.
	fetched map[*analysis.Vertex]nodes.Values
	// current holds the derivations that are known to hold. The evaluations that they
	// take share it.
	current map[*analysis.Vertex]*derivation
	// errs are those of the derived outputs that have been asked about.
	errs []*diag.Error
}

func newSupplier(env *Environment, known Known, withheld *analysis.Vertex) *supplier {
	return &supplier{
		env: env, known: known, withheld: withheld,
		fetched: map[*analysis.Vertex]nodes.Values{}, current: map[*analysis.Vertex]*derivation{},
	}
}

// valuesOf returns what is known of a node's outputs, a secret or a derived output.
func (s *supplier) valuesOf(owner *analysis.Vertex) nodes.Values {
	values, ok := s.fetched[owner]
	if ok {
		return values
	}
	values = s.lookUp(owner)
	s.fetched[owner] = values
	if d := s.current[owner]; d != nil {
		s.errs = appendNew(s.errs, d.errs)
	}
	return values
}

func (s *supplier) lookUp(owner *analysis.Vertex) nodes.Values {
	unknown := nodes.Values{Unknown: []nodes.Path{{}}}
	switch {
	case owner.Role == analysis.Ordinary:
		return s.derive(owner).values
	case owner.Role == analysis.RoleSecret:
		values := unknown
		if text, ok := s.known.Secrets[owner.Label.Name]; ok {
			values = nodes.Values{Data: map[string]any{valueKey: text}}
		}
		values.Secret = []nodes.Path{{}}
		return values
	case s.known.Outputs != nil && owner != s.withheld:
		if values, ok := s.known.Outputs(owner.Label.Name); ok {
			return values
		}
	}
	return unknown
}

// get returns a provided value, as far as it is known.
func (s *supplier) get(from analysis.Source) (any, bool) {
	switch values := s.valuesOf(from.Owner); {
	case covers(values.Unknown, from.Path):
		return nil, false
	case from.Owner.Role != analysis.RoleNode:
		return values.Get(slices.Concat(nodes.Path{valueKey}, from.Path)...)
	case len(from.Path) == 0 && values.Data == nil:
		return map[string]any{}, true
	default:
		return values.Get(from.Path...)
	}
}

// supply is an analysis.Supply.
func (s *supplier) supply(from analysis.Source) ast.Expr {
	value, ok := s.get(from)
	switch {
	case !ok:
		return nil
	case from.IsDerived():
		return s.derive(from.Owner).write(from.Path)
	}
	return convert.ExprWithHoles(value, from.Path, s.valuesOf(from.Owner).Unknown)
}

// isMissing reports whether a value is known not to exist.
func (s *supplier) isMissing(from analysis.Source) bool {
	_, ok := s.get(from)
	return !ok && s.valuesOf(from.Owner).IsKnown(from.Path...)
}

// hits reports whether a use touches a mark. When only the shape of a value matters, a
// mark further down in an output that it is a copy of does not count.
func (s *supplier) hits(u analysis.Use, m mark) bool {
	paths := m(s.valuesOf(u.Owner))
	if u.Direct {
		return covers(paths, u.Path)
	}
	return slices.ContainsFunc(paths, u.Path.Overlaps)
}

func (s *supplier) anyHits(found *analysis.Findings, m mark) bool {
	return slices.ContainsFunc(found.Uses, func(u analysis.Use) bool { return s.hits(u, m) })
}

// isUnknown reports whether a value has to wait for an output.
func (s *supplier) isUnknown(found *analysis.Findings) bool {
	return slices.ContainsFunc(found.Uses, func(u analysis.Use) bool {
		return !u.Overridden && s.hits(u, unknownPaths)
	})
}
