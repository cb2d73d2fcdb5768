package analysis

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// A decision is the value that CUE gives a condition, label or index. It has neither a
// value nor an error when that uses an output.
type decision struct {
	// value is a string, a bool or a json.Number.
	value any
	// literal writes the value, if that loses nothing.
	literal    *ast.BasicLit
	err        error
	generation int
}

var errCircular = errors.New("it depends on itself")

func (d *decision) isStatic() bool { return d.value != nil || d.err != nil }

// holds reports whether a decision is under way, or there is no reason to try again.
func (d *decision) holds(generation int) bool {
	return errors.Is(d.err, errCircular) || d.err == nil && d.generation == generation
}

// A decider asks CUE for decisions, and remembers the answers.
type decider struct {
	program *Program
	// context serves for the expressions that refer to nothing.
	context   *cue.Context
	decisions map[closure]*decision
	answers   map[application]decision
	patterns  map[closure]*patternValue
	loops     []loop
}

// An application is an expression of the user's, with literals for its references.
// `if n.kind == "kudo"` in a loop over a thousand nodes comes to a handful of them.
type application struct {
	expr      ast.Expr
	arguments string
}

// A patternValue is what CUE makes of a pattern. It does not exist if that is dynamic.
type patternValue struct {
	value      cue.Value
	generation int
}

// A loop records how many times a for clause ran.
type loop struct {
	over  *Vertex
	count int
	pos   token.Pos
}

func newDecider(p *Program) *decider {
	return &decider{
		program: p, context: cuecontext.New(),
		decisions: map[closure]*decision{}, answers: map[application]decision{}, patterns: map[closure]*patternValue{},
	}
}

func decide(x closure) *decision {
	r := x.env.program.decider
	if lit, ok := x.expr.(*ast.BasicLit); ok {
		return r.literal(lit)
	}
	// A value stands once it is given; Unstable checks that it should have.
	if d := r.decisions[x]; d != nil && (d.value != nil || d.holds(r.program.generation)) {
		return d
	}
	r.decisions[x] = &decision{err: errCircular}
	d := r.afresh(x)
	r.decisions[x] = d
	return d
}

func (r *decider) afresh(x closure) *decision {
	if usesOf(x).IsDynamic() {
		return &decision{generation: r.program.generation}
	}
	if v := resolve(x); v != nil {
		return r.constant(v)
	}
	s := NewSlice(r.program, nil)
	copied := s.expr(x)
	if len(s.decls) > 0 {
		return r.read(s.evaluate(copied))
	}
	return r.recall(application{x.expr, s.arguments.String()}, func() cue.Value { return s.evaluate(copied) })
}

func (r *decider) literal(lit *ast.BasicLit) *decision {
	return r.recall(application{arguments: lit.Value}, func() cue.Value { return r.context.BuildExpr(lit) })
}

func (r *decider) recall(key application, evaluate func() cue.Value) *decision {
	d, ok := r.answers[key]
	if !ok {
		d = *r.read(evaluate())
		r.answers[key] = d
	}
	d.generation = r.program.generation
	return &d
}

func (r *decider) read(v cue.Value) *decision {
	d := &decision{generation: r.program.generation}
	d.value, d.err = convert.Data(v)
	switch d.value.(type) {
	case string, bool, json.Number:
		if v.Kind()&(cue.StringKind|cue.BoolKind|cue.IntKind) != 0 {
			d.literal, _ = convert.Expr(d.value).(*ast.BasicLit)
		}
	default:
		if d.value = nil; d.err == nil {
			d.err = errors.New("it is not a string, number or boolean")
		}
	}
	return d
}

// constant returns the value of a static vertex.
func (r *decider) constant(v *Vertex) *decision {
	if v.expand(); v.constant != nil && v.constant.holds(r.program.generation) {
		return v.constant
	}
	if lit := soleLiteral(v); lit != nil {
		return r.literal(lit)
	}
	v.read, v.constant = true, &decision{err: errCircular, generation: r.program.generation}
	v.constant = r.read(Value(v))
	return v.constant
}

// inlined returns the value of a static scalar, to stand for references to it, or nil.
// A scalar with a default has none: unifying it may give another value.
func (r *decider) inlined(v *Vertex) *ast.BasicLit {
	v.expand()
	if lit := soleLiteral(v); lit != nil {
		return lit
	}
	if len(v.children) > 0 || !v.hasPart(isDefinite) ||
		v.hasPart(func(p conjunct) bool { return p.isGuarded() || p.isProvided() || isContainer(p) }) {
		return nil
	}
	// A failure is not tried again here, which in a chain would take exponential time.
	if d := v.constant; d != nil && d.generation == r.program.generation {
		return d.literal
	}
	return r.constant(v).literal
}

// soleLiteral returns the literal that is all there is to v, or nil.
func soleLiteral(v *Vertex) *ast.BasicLit {
	var sole *ast.BasicLit
	for _, p := range v.parts {
		lit, ok := p.expr.(*ast.BasicLit)
		if !ok || p.source != nil || p.isGuarded() || sole != nil && sole.Value != lit.Value {
			return nil
		}
		sole = lit
	}
	if sole == nil || !isCertain(v) || !copiesOnlyCertain(v) || isWithinBroken(v) {
		return nil
	}
	return sole
}

// matches reports whether a pattern applies to a label.
func (r *decider) matches(pattern closure, name string) (matches, decided bool) {
	p := r.patterns[pattern]
	if p == nil || p.generation != r.program.generation {
		if p = (&patternValue{}); !usesOf(pattern).IsDynamic() {
			p.value = valueOf(pattern)
		}
		p.generation, r.patterns[pattern] = r.program.generation, p
	}
	if !p.value.Exists() || p.value.Err() != nil {
		return false, false
	}
	return p.value.FillPath(cue.Path{}, name).Err() == nil, true
}

// Unstable reports the decisions that did not survive what was added after them.
func Unstable(p *Program) []*diag.Error {
	if p.generation == 0 {
		return nil
	}
	const advice = "cannot decide this, since what it generates changes what it reads; " +
		"move what it reads to a field of its own"
	var errs []*diag.Error
	r := p.decider
	for _, x := range slices.Collect(maps.Keys(r.decisions)) {
		if d := r.decisions[x]; d.value != nil && d.generation != p.generation && r.afresh(x).value != d.value {
			errs = append(errs, p.Errorf(x.expr.Pos(), advice))
		}
	}
	counts := map[*Vertex]int{}
	for _, l := range r.loops {
		if _, ok := counts[l.over]; !ok {
			members, _ := Iterate(l.over)
			counts[l.over] = len(members)
		}
		if counts[l.over] != l.count {
			errs = append(errs, p.Errorf(l.pos, advice))
		}
	}
	return errs
}
