package terragrunt

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// freshName returns a name for a CUE loop's variable that hides no other.
func freshName(wanted string, taken []migrate.Bound) migrate.Bound {
	if migrate.IsReserved(wanted) {
		wanted = "x"
	}
	name := migrate.Bound(wanted)
	for i := 2; slices.Contains(taken, name); i++ {
		name = migrate.Bound(fmt.Sprint(wanted, i))
	}
	return name
}

func (e evaluator) bind(wanted string) (evaluator, migrate.Bound) {
	name := freshName(wanted, e.bound)
	e.bound = append(slices.Clone(e.bound), name)
	return e.with(wanted, valueOf(name)), name
}

// loop unrolls a `for` expression, unless its collection is not known yet.
func (e evaluator) loop(expr *hclsyntax.ForExpr) cty.Value {
	s := e.site(expr)
	collection := s.open(e.eval(expr.CollExpr))
	if sym := symbolOf(collection); sym != nil {
		return e.comprehension(expr, sym.form, isSet(sym))
	}
	if collection.IsNull() || !collection.CanIterateElements() {
		return s.fail("this loop is not over a collection")
	}
	var elements []cty.Value
	var late []any
	groups := map[string][]cty.Value{}
	for key, element := range collection.Elements() {
		inner := e.with(expr.KeyVar, key).with(expr.ValVar, element)
		if expr.CondExpr != nil {
			wanted, todo := s.settleAs("this loop's condition", inner.eval(expr.CondExpr), cty.Bool)
			if todo != nil {
				return valueOf(todo)
			}
			if wanted.False() {
				continue
			}
		}
		if expr.KeyExpr == nil {
			elements = append(elements, inner.eval(expr.ValExpr))
			continue
		}
		name := inner.eval(expr.KeyExpr)
		if isLateKey(name) && !expr.Group {
			late = append(late, migrate.Join(formOf(name)), formOf(inner.eval(expr.ValExpr)))
			continue
		}
		name, todo := s.settleAs("this loop's key", name, cty.String)
		if todo != nil {
			return valueOf(todo)
		}
		groups[name.AsString()] = append(groups[name.AsString()], inner.eval(expr.ValExpr))
	}
	if expr.KeyExpr == nil {
		return cty.TupleVal(elements)
	}
	return withLateKeys(s.grouped(groups, expr.Group), late)
}

func (s site) grouped(groups map[string][]cty.Value, asLists bool) cty.Value {
	fields := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if fields[name] = groups[name][0]; asLists {
			fields[name] = cty.TupleVal(groups[name])
		} else if len(groups[name]) > 1 {
			return s.fail("this loop gives the key %q twice", name)
		}
	}
	return cty.ObjectVal(fields)
}

// comprehension translates a loop into one of CUE.
func (e evaluator) comprehension(expr *hclsyntax.ForExpr, collection any, overSet bool) cty.Value {
	if expr.Group {
		return valueOf(e.tree.draft.Obstacle(e.site(expr).at, "this loop", collection))
	}
	if expr.KeyExpr == nil {
		collection = inOrder(collection)
	}
	args := []any{collection}
	arg := func(form any) string {
		args = append(args, form)
		return fmt.Sprintf("$%d", len(args)-1)
	}
	clauses := "for "
	var name migrate.Bound
	if expr.KeyVar != "" && !overSet {
		e, name = e.bind(expr.KeyVar)
		clauses += arg(name) + ", "
	}
	e, name = e.bind(expr.ValVar)
	clauses += arg(name) + " in $0"
	// The key of a set's element is the element.
	if expr.KeyVar != "" && overSet {
		e = e.with(expr.KeyVar, valueOf(name))
	}
	if expr.CondExpr != nil {
		clauses += " if " + arg(formAs(e.eval(expr.CondExpr), cty.Bool))
	}
	element := arg(formOf(e.eval(expr.ValExpr)))
	form := "[" + clauses + " {" + element + "}]"
	if expr.KeyExpr != nil {
		form = "{" + clauses + " {(" + arg(migrate.Join(formOf(e.eval(expr.KeyExpr)))) + "): " + element + "}}"
	}
	// One todo cannot stand for a value that differs with each element.
	if len(migrate.Find[*migrate.Todo](args[1:])) > 0 {
		return valueOf(e.tree.draft.Obstacle(e.site(expr).at, "this loop", args))
	}
	return valueOf(migrate.Compute(form, args...))
}

func (e evaluator) splat(expr *hclsyntax.SplatExpr) cty.Value {
	each := func(e evaluator, item cty.Value) cty.Value {
		items := map[*hclsyntax.AnonSymbolExpr]cty.Value{expr.Item: item}
		maps.Copy(items, e.items)
		e.items = items
		return e.eval(expr.Each)
	}
	switch source := e.site(expr).open(e.eval(expr.Source)); {
	case symbolOf(source) != nil:
		inner, name := e.bind("")
		return valueOf(migrate.Compute("[for $0 in $1 {$2}]", name, formOf(source), formOf(each(inner, valueOf(name)))))
	case source.IsNull():
		return cty.EmptyTupleVal
	case isSequence(source):
		return cty.TupleVal(mapped(source.AsValueSlice(), func(item cty.Value) cty.Value { return each(e, item) }))
	default:
		return cty.TupleVal([]cty.Value{each(e, source)})
	}
}
