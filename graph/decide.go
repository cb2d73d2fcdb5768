package graph

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
)

// A decision is the value of a condition, label or index, worked out without any
// output. It has neither a value nor an error when it does use one.
type decision struct {
	value      any
	err        error
	generation int
}

var errCircular = errors.New("it depends on itself")

// holds reports whether a decision is under way, or there is no reason to try again.
func (d *decision) holds(generation int) bool {
	return errors.Is(d.err, errCircular) || d.err == nil && d.generation == generation
}

func (a *analysis) decide(x closure) *decision {
	if lit, ok := x.expr.(*ast.BasicLit); ok {
		if value, ok := literalValue(lit); ok {
			return &decision{value: value}
		}
	}
	// A value stands once it is given; unstable checks that it should have.
	if d := a.decisions[x]; d != nil && (d.value != nil || d.holds(a.generation)) {
		return d
	}
	a.decisions[x] = &decision{err: errCircular}
	d := a.decideAfresh(x)
	a.decisions[x] = d
	return d
}

func (a *analysis) decideAfresh(x closure) *decision {
	if a.inspect(x).isDynamic() {
		return &decision{generation: a.generation}
	}
	if value, ok := a.quickValue(x); ok {
		return &decision{value: value, generation: a.generation}
	}
	l := a.newLifter(nil)
	return a.scalarDecision(l.evaluate(l.expr(x)))
}

func (a *analysis) scalarDecision(v cue.Value) *decision {
	value, err := export(v)
	switch value.(type) {
	case string, bool, json.Number:
	default:
		if value = nil; err == nil {
			err = errors.New("it is not a string, number or boolean")
		}
	}
	return &decision{value: value, err: err, generation: a.generation}
}

// constant returns the value of a vertex that uses no output.
func (a *analysis) constant(v *vertex) *decision {
	a.expand(v)
	if d := v.constant; d != nil && d.holds(a.generation) {
		return d
	}
	v.constant = &decision{err: errCircular, generation: a.generation}
	for _, p := range v.parts {
		if len(p.guards) == 0 && p.source == nil && p.isDefinite() && a.isCertain(v) {
			if value, ok := a.quickValue(p.closure); ok {
				v.constant = &decision{value: value, generation: a.generation}
				return v.constant
			}
		}
	}
	l := a.newLifter(nil)
	v.constant = a.scalarDecision(l.evaluate(l.reference(v)))
	return v.constant
}

// quickValue evaluates the commonest expressions, to spare a program for each.
func (a *analysis) quickValue(x closure) (any, bool) {
	switch e := x.expr.(type) {
	case *ast.BasicLit:
		return literalValue(e)
	case *ast.ParenExpr:
		return a.quickValue(closure{e.X, x.env})
	case *ast.Interpolation:
		return a.quickInterpolation(e, x.env)
	case *ast.BinaryExpr:
		return a.quickBinary(e, x.env)
	case *ast.CallExpr:
		if n, ok := a.length(e, x.env); ok {
			return json.Number(strconv.Itoa(n)), true
		}
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if v := a.resolve(x); v != nil {
			value := a.constant(v).value
			return value, value != nil
		}
	}
	return nil, false
}

func literalValue(lit *ast.BasicLit) (any, bool) {
	switch lit.Kind {
	case token.TRUE, token.FALSE:
		return lit.Kind == token.TRUE, true
	case token.INT:
		n, err := strconv.Atoi(lit.Value)
		return json.Number(strconv.Itoa(n)), err == nil
	case token.STRING:
		text, err := literal.Unquote(lit.Value)
		return text, err == nil && strings.HasPrefix(lit.Value, `"`)
	default:
		return nil, false
	}
}

func smallInt(value any) (int64, bool) {
	number, _ := value.(json.Number)
	n, err := strconv.ParseInt(string(number), 10, 32)
	return n, err == nil
}

func (a *analysis) quickInterpolation(x *ast.Interpolation, env *frame) (any, bool) {
	var out strings.Builder
	for i, e := range x.Elts {
		if lit, ok := e.(*ast.BasicLit); ok && i%2 == 0 {
			text, opened := strings.CutPrefix(lit.Value, map[bool]string{true: `"`, false: ")"}[i == 0])
			text, closed := strings.CutSuffix(text, map[bool]string{true: `"`, false: `\(`}[i == len(x.Elts)-1])
			if !opened || !closed || strings.ContainsAny(text, "\\\"\n") {
				return nil, false
			}
			out.WriteString(text)
			continue
		}
		value, _ := a.quickValue(closure{e, env})
		if text, ok := value.(string); ok {
			out.WriteString(text)
		} else if n, ok := smallInt(value); ok {
			out.WriteString(strconv.FormatInt(n, 10))
		} else {
			return nil, false
		}
	}
	return out.String(), true
}

func (a *analysis) quickBinary(x *ast.BinaryExpr, env *frame) (any, bool) {
	if existenceOperand(x) != nil {
		return a.existence(x, env)
	}
	if x.Op == token.AND || x.Op == token.OR {
		return nil, false
	}
	left, _ := a.quickValue(closure{x.X, env})
	right, _ := a.quickValue(closure{x.Y, env})
	s, isText := left.(string)
	if t, ok := right.(string); ok && isText {
		result, ok := map[token.Token]any{token.EQL: s == t, token.NEQ: s != t, token.ADD: s + t}[x.Op]
		return result, ok
	}
	m, isInt := smallInt(left)
	if n, ok := smallInt(right); ok && isInt {
		number := func(n int64) any { return json.Number(strconv.FormatInt(n, 10)) }
		result, ok := map[token.Token]any{
			token.EQL: m == n, token.NEQ: m != n, token.LSS: m < n, token.GTR: m > n,
			token.ADD: number(m + n), token.SUB: number(m - n),
		}[x.Op]
		return result, ok
	}
	return nil, false
}

// existence decides a test against _|_ when the structure alone does.
func (a *analysis) existence(x *ast.BinaryExpr, env *frame) (result, ok bool) {
	operand := existenceOperand(x)
	if operand == nil {
		return false, false
	}
	v := a.resolve(closure{operand, env})
	if v == nil {
		return false, false
	}
	a.expand(v)
	v.read = true
	if a.firstAbsent(v) != nil {
		return x.Op == token.EQL, true
	}
	if v.role == roleNode || a.isCertain(v) && a.hasFixedShape(v) && a.deep(v, nil).isDynamic() {
		a.unsettled = a.unsettled || v.role != roleNode
		return x.Op == token.NEQ, true
	}
	return false, false
}

// length decides len of a struct or list, whatever its members' values are.
func (a *analysis) length(call *ast.CallExpr, env *frame) (int, bool) {
	if calleeName(call, env) != "len" || len(call.Args) != 1 {
		return 0, false
	}
	v := a.vertexOf(closure{call.Args[0], env})
	if a.force(v); !a.hasFixedShape(v) {
		return 0, false
	}
	if v.length == nil || v.length.generation != a.generation {
		members, ok := a.iterate(v)
		if !ok {
			return 0, false
		}
		v.length = &decision{value: len(members), generation: a.generation}
	}
	n, ok := v.length.value.(int)
	return n, ok
}

// matches reports whether a pattern applies to a label.
func (a *analysis) matches(pattern closure, name string) (matches, decided bool) {
	switch x := pattern.expr.(type) {
	case *ast.Ident:
		if x.Scope == nil && (x.Name == "string" || x.Name == "_") {
			return true, true
		}
	case *ast.UnaryExpr:
		if text, ok := a.decide(closure{x.X, pattern.env}).value.(string); ok && (x.Op == token.MAT || x.Op == token.NMAT) {
			if found, err := regexp.MatchString(text, name); err == nil {
				return found == (x.Op == token.MAT), true
			}
		}
	}
	if a.inspect(pattern).isDynamic() {
		return false, false
	}
	l := a.newLifter(nil)
	both := &ast.BinaryExpr{X: &ast.ParenExpr{X: l.expr(pattern)}, Op: token.AND, Y: ast.NewString(name)}
	return l.evaluate(both).Err() == nil, true
}

// evaluateLiteral gives a concrete struct or list as syntax, or nil.
func (a *analysis) evaluateLiteral(x closure) ast.Expr {
	l := a.newLifter(nil)
	return plainSyntax(l.evaluate(l.expr(x)))
}

// evaluateMembers asks CUE for the members of a vertex that uses no output. The
// snapshot is nil unless they are plain data.
func (a *analysis) evaluateMembers(v *vertex) (labels []label, snapshot ast.Expr, ok bool) {
	l := a.newLifter(nil)
	value, _ := l.evaluate(l.reference(v)).Default()
	if value.Err() != nil {
		return nil, nil, false
	}
	if list, err := value.List(); err == nil {
		for list.Next() {
			labels = append(labels, index(len(labels)))
		}
		return labels, plainSyntax(value), true
	}
	fields, err := value.Fields()
	if err != nil || value.Kind() != cue.StructKind {
		return nil, nil, false
	}
	for fields.Next() {
		labels = append(labels, field(fields.Selector().Unquoted()))
	}
	return labels, plainSyntax(value), true
}

// unstable reports the decisions that did not survive what was added after them.
func (a *analysis) unstable() []*Error {
	if a.generation == 0 {
		return nil
	}
	const advice = "cannot decide this, since what it generates changes what it reads; move what it reads to a field of its own"
	var errs []*Error
	for _, x := range slices.Collect(maps.Keys(a.decisions)) {
		if d := a.decisions[x]; d.value != nil && d.generation != a.generation && a.decideAfresh(x).value != d.value {
			errs = append(errs, a.errorf(x.expr.Pos(), advice))
		}
	}
	counts := map[*vertex]int{}
	for _, l := range a.loops {
		if _, ok := counts[l.source]; !ok {
			members, _ := a.iterate(l.source)
			counts[l.source] = len(members)
		}
		if counts[l.source] != l.count {
			errs = append(errs, a.errorf(l.pos, advice))
		}
	}
	return errs
}
