package terragrunt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/orchestrate/orchestrate/internal/migrate"
	"github.com/orchestrate/orchestrate/internal/suggest"
)

// An evaluator evaluates HCL as far as constants go, and gives a symbol for the rest.
type evaluator struct {
	*scope
	// variables are those of loops, or of a template.
	variables map[string]cty.Value
	// items has the present element of each splat.
	items map[*hclsyntax.AnonSymbolExpr]cty.Value
	// bound has the variables of the loops that are being translated to CUE.
	bound []migrate.Bound
	// templates counts the calls of templatefile that are under way.
	templates int
}

func (e evaluator) site(node hclsyntax.Node) site {
	return site{e.tree.draft, positionOf(node.Range())}
}

func (e evaluator) eval(expr hclsyntax.Expression) cty.Value { return force(e.lazily(expr)) }

// lazily may return a lazy object.
func (e evaluator) lazily(expr hclsyntax.Expression) cty.Value {
	s := e.site(expr)
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return expr.Val
	case *hclsyntax.ParenthesesExpr:
		return e.lazily(expr.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return e.lazily(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		return s.concatenate(mapped(expr.Parts, e.eval))
	case *hclsyntax.TemplateJoinExpr:
		return s.concatenateAll(e.eval(expr.Tuple))
	case *hclsyntax.ScopeTraversalExpr:
		return s.traverse(e.variable(s, expr.Traversal.RootName()), expr.Traversal[1:])
	case *hclsyntax.RelativeTraversalExpr:
		return s.traverse(e.lazily(expr.Source), expr.Traversal)
	case *hclsyntax.IndexExpr:
		return s.index(e.lazily(expr.Collection), e.eval(expr.Key))
	case *hclsyntax.TupleConsExpr:
		return cty.TupleVal(mapped(expr.Exprs, e.eval))
	case *hclsyntax.ObjectConsExpr:
		return e.object(expr)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(expr.Wrapped); name != "" && !expr.ForceNonLiteral {
			return cty.StringVal(name)
		}
		return e.eval(expr.Wrapped)
	case *hclsyntax.UnaryOpExpr:
		return e.unary(expr)
	case *hclsyntax.BinaryOpExpr:
		return e.binary(expr)
	case *hclsyntax.ConditionalExpr:
		return e.conditional(expr)
	case *hclsyntax.ForExpr:
		return e.loop(expr)
	case *hclsyntax.SplatExpr:
		return e.splat(expr)
	case *hclsyntax.AnonSymbolExpr:
		return e.items[expr]
	case *hclsyntax.FunctionCallExpr:
		return e.call(expr)
	}
	return s.todo("expression", "this kind of expression has no translation. Write its value here")
}

func (e evaluator) variable(s site, name string) cty.Value {
	if v, ok := e.variables[name]; ok {
		return v
	}
	if v, ok := e.global(name); ok && e.templates == 0 {
		return v
	}
	return s.fail("there is no variable %q", name)
}

func (e evaluator) with(name string, v cty.Value) evaluator {
	variables := map[string]cty.Value{}
	maps.Copy(variables, e.variables)
	variables[name], e.variables = v, variables
	return e
}

func (e evaluator) object(expr *hclsyntax.ObjectConsExpr) cty.Value {
	fields := map[string]cty.Value{}
	var late []any
	for _, item := range expr.Items {
		key := e.eval(item.KeyExpr)
		if isLateKey(key) {
			late = append(late, migrate.Join(formOf(key)), formOf(e.eval(item.ValueExpr)))
			continue
		}
		key, todo := e.site(item.KeyExpr).settleAs("this key", key, cty.String)
		if todo != nil {
			return valueOf(todo)
		}
		fields[key.AsString()] = e.eval(item.ValueExpr)
	}
	return withLateKeys(cty.ObjectVal(fields), late)
}

// isLateKey reports whether a key waits for an output, and for nothing that a person has to give.
func isLateKey(key cty.Value) bool {
	form := formOf(key)
	return len(migrate.Find[migrate.Output](form)) > 0 && len(migrate.Find[*migrate.Todo](form))+len(migrate.Find[*migrate.Secret](form)) == 0
}

// withLateKeys adds fields to an object. Late has the form of each key, and then of its value.
func withLateKeys(object cty.Value, late []any) cty.Value {
	if len(late) == 0 || !isObject(object) {
		return object
	}
	var entries []string
	for i := 0; i < len(late); i += 2 {
		entries = append(entries, fmt.Sprintf("($%d): $%d", i, i+1))
	}
	if object.LengthInt() > 0 {
		entries, late = append(entries, fmt.Sprint("$", len(late))), append(late, formOf(object))
	}
	return valueOf(migrate.Compute("{"+strings.Join(entries, ", ")+"}", late...))
}

func (s site) traverse(v cty.Value, steps hcl.Traversal) cty.Value {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			v = s.index(v, cty.StringVal(step.Name))
		case hcl.TraverseIndex:
			v = s.index(v, step.Key)
		}
	}
	return v
}

func (s site) index(from, key cty.Value) cty.Value {
	sym := symbolOf(from)
	if sym == nil || sym.fields != nil {
		key = s.open(key)
	}
	if sym != nil && sym.fields != nil {
		return s.field(sym, key)
	}
	do := func(args []cty.Value) (cty.Value, error) { return evaluated(hcl.Index(args[0], args[1], nil)) }
	if sym != nil || symbolOf(key) != nil {
		return s.compute("this selection", []cty.Value{from, key}, do, migrate.Select{From: formOf(from), Key: formOf(key)})
	}
	v, err := do([]cty.Value{from, key})
	switch {
	case err == nil:
		return v
	case isObject(from) && key.Type() == cty.String && !key.IsNull():
		return s.noAttribute(key.AsString(), slices.Sorted(maps.Keys(from.AsValueMap())))
	}
	return s.fail("this selects an element that does not exist")
}

func isTodo(form any) bool {
	_, is := form.(*migrate.Todo)
	return is
}

func (s site) field(object *symbol, key cty.Value) cty.Value {
	name, todo := s.settleAs("this key", key, cty.String)
	switch {
	case todo != nil:
		return valueOf(todo)
	case object.fields[name.AsString()] != nil:
		return object.fields[name.AsString()]()
	case object.missing != nil:
		return object.missing(name.AsString())
	}
	return s.noAttribute(name.AsString(), slices.Sorted(maps.Keys(object.fields)))
}

func (s site) noAttribute(name string, names []string) cty.Value {
	return s.fail("there is no attribute %q%s", name, suggest.DidYouMean(name, names))
}

// concatenate evaluates a template.
func (s site) concatenate(parts []cty.Value) cty.Value {
	forms := mapped(parts, func(part cty.Value) any {
		if text, err := convert.Convert(part, cty.String); err == nil {
			return formOf(text)
		}
		return asDecimal(formOf(part))
	})
	return s.compute("this template", parts, func(args []cty.Value) (cty.Value, error) {
		// The empty part keeps a lone value from being passed through unconverted.
		return evaluated((&hclsyntax.TemplateExpr{Parts: append(mapped(args, literal), literal(cty.StringVal("")))}).Value(nil))
	}, migrate.Join(forms...))
}

func (s site) concatenateAll(parts cty.Value) cty.Value {
	if isSequence(parts) {
		return s.concatenate(parts.AsValueSlice())
	}
	return symbolic(migrate.Compute(`strings.Join($0, "")`, formOf(parts)), cty.UnknownVal(cty.String))
}

func literal(v cty.Value) hclsyntax.Expression { return &hclsyntax.LiteralValueExpr{Val: v} }
