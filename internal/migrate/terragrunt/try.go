package terragrunt

import (
	"os"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// try gives the first of some expressions that does not fail.
func (e evaluator) try(s site, candidates []hclsyntax.Expression) cty.Value {
	if len(candidates) == 0 {
		return s.fail("no argument of try can be evaluated")
	}
	if len(candidates) > 1 && e.needsUnset(candidates[0]) {
		return e.try(s, candidates[1:])
	}
	v := e.lazily(candidates[0])
	if sym := symbolOf(v); sym != nil && sym.fields != nil {
		return v
	}
	test := existence(v)
	switch exists, decided := test.(bool); {
	case decided && !exists:
		return e.try(s, candidates[1:])
	case decided:
		return v
	}
	rest := force(e.try(s, candidates[1:]))
	if failure(rest) != nil {
		return v
	}
	return symbolic(migrate.Compute("[if $0 {$1}, $2][0]", test, formOf(v), formOf(rest)), cty.DynamicVal)
}

// needsUnset reports whether an expression has a get_env that fails. Outside try and can,
// that becomes a tag or a secret which has yet to be given.
func (e evaluator) needsUnset(expr hclsyntax.Expression) bool {
	for _, call := range callsOf(expr, "get_env") {
		if len(call.Args) != 1 {
			continue
		}
		name, _ := formOf(e.eval(call.Args[0])).(string)
		if _, set := os.LookupEnv(name); name != "" && !set {
			e.tree.draft.Note(e.site(call).at, "$%s is not set now, and the import went by that. Import again if it is set where Terragrunt runs", name)
			return true
		}
	}
	return false
}

// existence returns true, false or a test for whether a value can be evaluated.
func existence(v cty.Value) any {
	if failure(v) != nil {
		return false
	}
	form := formOf(v)
	if sampleOf(v).IsWhollyKnown() || len(migrate.Find[migrate.Select](form)) == 0 {
		return true
	}
	selection, _ := form.(migrate.Select)
	switch from := selection.From.(type) {
	case migrate.Output:
		// A null output is missing from Terraform's state, so Terragrunt does not have it.
		return migrate.Compute("[if $0 != _|_ {$0 != null}, false][0]", form)
	case migrate.Formula:
		// CUE may test for a field before a comprehension has made it, and then fails.
		if isComprehension(from) {
			return migrate.Compute("list.Contains([for $2, _ in $0 {$2}], $1)", from, selection.Key, freshName("k", migrate.Find[migrate.Bound](form)))
		}
	}
	return migrate.Compute("$0 != _|_", form)
}

func (e evaluator) can(expr hclsyntax.Expression) cty.Value {
	if e.needsUnset(expr) {
		return cty.False
	}
	v := e.eval(expr)
	test := existence(v)
	if failure(v) == nil && len(migrate.Find[*migrate.Todo](formOf(v))) > 0 {
		return valueOf(e.tree.draft.Obstacle(e.site(expr).at, "can", formOf(v)))
	}
	if decided, ok := test.(bool); ok {
		e.tree.draft.Fix(e.site(expr).at, formOf(v))
		return cty.BoolVal(decided)
	}
	return symbolic(test, cty.UnknownVal(cty.Bool))
}
