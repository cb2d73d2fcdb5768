package terragrunt

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// operatorSigns has CUE's sign for each operator that means the same there. Division does
// not: CUE rounds it otherwise, and gives 2.0 for 4/2.
func operatorSigns() map[*hclsyntax.Operation]string {
	return map[*hclsyntax.Operation]string{
		hclsyntax.OpLogicalOr: "||", hclsyntax.OpLogicalAnd: "&&", hclsyntax.OpLogicalNot: "!",
		hclsyntax.OpEqual: "==", hclsyntax.OpNotEqual: "!=",
		hclsyntax.OpGreaterThan: ">", hclsyntax.OpGreaterThanOrEqual: ">=",
		hclsyntax.OpLessThan: "<", hclsyntax.OpLessThanOrEqual: "<=",
		hclsyntax.OpAdd: "+", hclsyntax.OpSubtract: "-", hclsyntax.OpMultiply: "*", hclsyntax.OpNegate: "-",
	}
}

// formAs returns the form of a value after the conversion that HCL makes unasked, as of
// the "3" in an environment variable to a number.
func formAs(v cty.Value, kind cty.Type) any {
	switch from := sampleOf(v).Type(); {
	case from == kind || !from.IsPrimitiveType() || !kind.IsPrimitiveType():
	case isConstant(v):
		if converted, err := convert.Convert(v, kind); err == nil {
			return formOf(converted)
		}
	case kind == cty.String:
		return migrate.Join(asDecimal(formOf(v)))
	case kind == cty.Bool:
		return migrate.Compute(`strconv.ParseBool($0)`, formOf(v))
	default:
		return migrate.Compute("json.Unmarshal($0)", formOf(v))
	}
	return formOf(v)
}

// asDecimal is for a form that goes into a text. CUE keeps the decimal places of its operands,
// so that 4 * 1.5 would read "6.0", where HCL has "6". A sum is left as it is unless it shows a
// fraction, since most add to a port or a count.
func asDecimal(form any) any {
	isForm := func(forms ...string) func(migrate.Formula) bool {
		return func(f migrate.Formula) bool { return slices.Contains(forms, f.Form) }
	}
	if formula, _ := form.(migrate.Formula); !isForm("$0 + $1", "$0 - $1", "$0 * $1", "-$0")(formula) {
		return form
	}
	isFraction := func(n json.Number) bool { return strings.Contains(string(n), ".") }
	if slices.ContainsFunc(migrate.Find[migrate.Formula](form), isForm("$0 * $1")) || slices.ContainsFunc(migrate.Find[json.Number](form), isFraction) {
		return migrate.Compute(`strconv.FormatFloat($0, "f", -1, 64)`, form)
	}
	return form
}

func (e evaluator) unary(expr *hclsyntax.UnaryOpExpr) cty.Value {
	v := e.eval(expr.Val)
	return e.site(expr).compute("this operation", []cty.Value{v}, func(args []cty.Value) (cty.Value, error) {
		return evaluated((&hclsyntax.UnaryOpExpr{Op: expr.Op, Val: literal(args[0])}).Value(nil))
	}, migrate.Compute(operatorSigns()[expr.Op]+"$0", formAs(v, expr.Op.Type)))
}

func (e evaluator) binary(expr *hclsyntax.BinaryOpExpr) cty.Value {
	left := e.eval(expr.LHS)
	if expr.Op == hclsyntax.OpLogicalAnd && left.RawEquals(cty.False) || expr.Op == hclsyntax.OpLogicalOr && left.RawEquals(cty.True) {
		return left
	}
	right := e.eval(expr.RHS)
	var form any
	if sign := operatorSigns()[expr.Op]; sign != "" {
		kind := expr.Op.Impl.Params()[0].Type
		form = migrate.Compute("$0 "+sign+" $1", formAs(left, kind), formAs(right, kind))
	}
	return e.site(expr).compute("this operation", []cty.Value{left, right}, func(args []cty.Value) (cty.Value, error) {
		return evaluated((&hclsyntax.BinaryOpExpr{Op: expr.Op, LHS: literal(args[0]), RHS: literal(args[1])}).Value(nil))
	}, form)
}

func (e evaluator) conditional(expr *hclsyntax.ConditionalExpr) cty.Value {
	s, condition := e.site(expr), e.eval(expr.Condition)
	known := sampleOf(condition).IsWhollyKnown()
	if known && s.draft.IsFixed(formOf(condition)) {
		return e.decide(expr, condition)
	}
	yes, no := e.eval(expr.TrueResult), e.eval(expr.FalseResult)
	// The fields of an object have to be known, and a branch that is not taken must not
	// leave a todo.
	if known && (isObject(yes) || isObject(no) || len(migrate.Find[*migrate.Todo]([]any{formOf(yes), formOf(no)})) > 0) {
		return e.decide(expr, condition)
	}
	yes, no = asStringBeside(yes, no), asStringBeside(no, yes)
	sample, err := choose(sampleOf(condition), sampleOf(yes), sampleOf(no))
	if err != nil {
		return s.fail("this condition fails: %v", err)
	}
	return symbolic(migrate.Compute("[if $0 {$1}, if !$0 {$2}][0]",
		formAs(condition, cty.Bool), formOf(yes), formOf(no)), sample)
}

// asStringBeside converts one branch of a conditional to a string if the other is one.
func asStringBeside(v, other cty.Value) cty.Value {
	sample := sampleOf(v)
	if sampleOf(other).Type() != cty.String || sample.Type() == cty.String || v.IsNull() || isObject(sample) || isSequence(sample) {
		return v
	}
	text, err := convert.Convert(sample, cty.String)
	switch {
	case err != nil:
		return v
	case isConstant(v):
		return text
	}
	return symbolic(migrate.Join(asDecimal(formOf(v))), text)
}

func choose(condition, yes, no cty.Value) (cty.Value, error) {
	return evaluated((&hclsyntax.ConditionalExpr{Condition: literal(condition), TrueResult: literal(yes), FalseResult: literal(no)}).Value(nil))
}

// decide takes one branch. The other still decides its type: `true ? 1 : "a"` is "1".
func (e evaluator) decide(expr *hclsyntax.ConditionalExpr, condition cty.Value) cty.Value {
	condition, todo := e.site(expr).settleAs("this condition", condition, cty.Bool)
	if todo != nil {
		return valueOf(todo)
	}
	taken, other := expr.TrueResult, expr.FalseResult
	if condition.False() {
		taken, other = other, taken
	}
	v := e.eval(taken)
	if sampleOf(v).Type() == cty.String || hasEffects(other) {
		return v
	}
	if !isConstant(v) {
		return asStringBeside(v, e.eval(other))
	}
	if unified, err := choose(cty.True, v, sampleOf(e.eval(other))); err == nil && unified.IsWhollyKnown() {
		return unified
	}
	return v
}

// hasEffects reports whether an expression runs a command or reads another configuration.
func hasEffects(expr hclsyntax.Expression) bool {
	return len(callsOf(expr, "run_cmd"))+len(callsOf(expr, "read_terragrunt_config")) > 0
}

func callsOf(node hclsyntax.Node, name string) (calls []*hclsyntax.FunctionCallExpr) {
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == name {
			calls = append(calls, call)
		}
		return nil
	})
	return calls
}
