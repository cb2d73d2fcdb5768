package terragrunt

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

func (e evaluator) call(expr *hclsyntax.FunctionCallExpr) cty.Value {
	s, name := e.site(expr), expr.Name
	switch {
	case name == "try":
		return e.try(s, expr.Args)
	case name == "can" && len(expr.Args) == 1:
		return e.can(expr.Args[0])
	case name == "lookup" && (len(expr.Args) == 2 || len(expr.Args) == 3):
		return s.lookup(e.lazily(expr.Args[0]), mapped(expr.Args[1:], e.eval))
	}
	args := mapped(expr.Args, e.eval)
	if expr.ExpandFinal {
		last := s.open(args[len(args)-1])
		if symbolOf(last) != nil {
			return valueOf(s.draft.Obstacle(s.at, name, formOf(last)))
		} else if !isSequence(last) {
			return s.fail("only a list can be expanded with ...")
		}
		args = append(args[:len(args)-1], last.AsValueSlice()...)
	}
	if v, ok := e.callInContext(s, name, args); ok {
		return v
	}
	switch {
	case name == "coalesce":
		return s.compute(name, args, coalesce, coalesceForm(args))
	case name == "deep_merge":
		return fold(args, s.deepMerge)
	case name == "sensitive" && len(args) == 1:
		return s.sensitive(args[0])
	case name == "nonsensitive" && len(args) == 1:
		return args[0]
	case (name == "yamldecode" || name == "jsondecode") && len(args) == 1:
		if data, ok := e.tree.secretData(s, name, args[0]); ok {
			return data
		}
	}
	f, known := e.tree.library[name]
	if !known {
		return valueOf(s.draft.TodoFor(mapped(args, formOf), s.at, name,
			"the function %s has no translation. Write its result here, or compute it in the module", name))
	}
	return s.callLibrary(name, f, args)
}

func fold(args []cty.Value, combine func(a, b cty.Value) cty.Value) cty.Value {
	result := cty.EmptyObjectVal
	for _, arg := range args {
		if !arg.IsNull() {
			result = combine(result, arg)
		}
	}
	return result
}

func (s site) callLibrary(name string, f function.Function, args []cty.Value) cty.Value {
	do := func(args []cty.Value) (cty.Value, error) {
		call := hclsyntax.FunctionCallExpr{Name: name, Args: mapped(args, literal)}
		return evaluated(call.Value(&hcl.EvalContext{Functions: map[string]function.Function{name: f}}))
	}
	if isConstant(args...) {
		return s.compute(name, args, do, nil)
	}
	// These only move elements about, and so work as well on those that are symbols.
	if slices.Contains(strings.Fields("merge concat keys values length element slice zipmap reverse coalescelist one flatten"), name) {
		if name == "merge" || name == "flatten" || name == "element" || name == "slice" {
			args = mapped(args, s.open)
		}
		isSymbol := func(v cty.Value) bool { return symbolOf(v) != nil }
		mayBeList := func(sym *symbol) bool { return !sym.sample.Type().IsPrimitiveType() }
		if !slices.ContainsFunc(args, isSymbol) && (name != "flatten" || !slices.ContainsFunc(symbols(args...), mayBeList)) {
			if v, err := do(args); err == nil {
				return v
			}
		}
	}
	return s.compute(name, args, do, translate(name, args))
}

// lookup takes a key, and perhaps a default.
func (s site) lookup(from cty.Value, args []cty.Value) cty.Value {
	if sym := symbolOf(from); sym != nil && sym.fields == nil && failure(from) != nil || failure(args[0]) != nil {
		return s.index(from, args[0])
	}
	found := s.index(from, args[0])
	if len(args) == 1 {
		return found
	}
	found = force(found)
	test := existence(found)
	if exists, decided := test.(bool); decided && !exists {
		return args[1]
	} else if sym := symbolOf(from); decided || sym == nil && symbolOf(s.open(args[0])) == nil {
		return found
	}
	return valueOf(migrate.Compute("[if $0 {$1}, $2][0]", test, formOf(found), formOf(args[1])))
}

// deepMerge lays one value over another: objects are merged, and lists are joined.
func (s site) deepMerge(base, over cty.Value) cty.Value {
	isPlain := func(v cty.Value) bool { return v.IsNull() || sampleOf(v).Type().IsPrimitiveType() }
	if isPlain(base) || isPlain(over) {
		return over
	}
	switch base, over = s.open(base), s.open(over); {
	case isObject(base) && isObject(over):
		fields, added := map[string]cty.Value{}, over.AsValueMap()
		maps.Copy(fields, base.AsValueMap())
		for _, name := range slices.Sorted(maps.Keys(added)) {
			if below, ok := fields[name]; ok {
				fields[name] = s.deepMerge(below, added[name])
			} else {
				fields[name] = added[name]
			}
		}
		return cty.ObjectVal(fields)
	case isSequence(base) && isSequence(over):
		return cty.TupleVal(append(base.AsValueSlice(), over.AsValueSlice()...))
	case symbolOf(base) == nil && symbolOf(over) == nil:
		return over
	case isSequence(base) || isSequence(over):
		return valueOf(migrate.Compute("list.Concat($0)", []any{formOf(base), formOf(over)}))
	}
	// A unit often repeats an ID that its include gives. A list would be doubled, so CUE refuses one.
	if selection, ok := formOf(over).(migrate.Select); ok && migrate.Identity(selection) == migrate.Identity(formOf(base)) {
		s.draft.Note(s.at, "a deep merge has the same output on both sides, which was taken to be no list and no object. A plan fails if it is one")
		return valueOf(migrate.Compute("$0 & (string | number | bool)", selection))
	}
	return valueOf(s.draft.Obstacle(s.at, "this deep merge", []any{formOf(base), formOf(over)}))
}
