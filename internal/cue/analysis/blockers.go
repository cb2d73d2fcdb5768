package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
)

// Blockers find the values that plain CUE cannot be asked for. While an output
// is missing, CUE gives up on any struct that the output has a say in, or takes a
// default for a reference into it:
//
//	_h: {port: 80, if db.outputs.tls {cert: "a.pem"}}
//	x: *_h.port | 8080
//
// x uses no output, yet without db's outputs CUE makes it 8080. Here _h is the
// blocker, and x is blocked. A difference from plain CUE blocks in the same way.
type Blockers struct {
	// lacks reports whether the program that CUE is given lacks an output that is used.
	lacks func(*Findings) bool
	// countsBroken makes a struct with a failing clause a blocker, since CUE may still select
	// a default from it.
	countsBroken bool
	// blocked holds the answers so far, and open and asked the questions of the present search.
	blocked map[question]bool
	open    map[question]bool
	asked   []question
	// lacking holds the answers of lacksWithin.
	lacking map[*Vertex]bool
}

// A question asks whether a vertex is blocked.
type question struct {
	v *Vertex
	// whole asks about its value, and not only about which members it has.
	whole bool
	// caught is set where an error would not show, but pick a default or fail a test.
	caught bool
}

// NewBlockers is for the whole program with some outputs. lacks reports whether findings
// use one of the others.
func NewBlockers(lacks func(*Findings) bool) *Blockers {
	return &Blockers{
		lacks: lacks, blocked: map[question]bool{}, open: map[question]bool{}, lacking: map[*Vertex]bool{},
	}
}

// NewStaticBlockers is for the whole program with no outputs. failures are the vertices
// in which it has errors.
func NewStaticBlockers(failures []*Vertex) *Blockers {
	for _, v := range failures {
		if v.Role == Ordinary && ErrorUses(v).IsDynamic() {
			for ; v.Role == Ordinary || v.Role == RoleNode; v = v.Parent {
				v.failsEarly = true
			}
		}
	}
	b := NewBlockers((*Findings).IsDynamic)
	b.countsBroken = true
	return b
}

// BlocksValue reports whether CUE cannot be asked for the value of v.
func (b *Blockers) BlocksValue(v *Vertex) bool { return b.answer(question{v: v, whole: true}) }

// BlocksShape reports whether CUE cannot be asked which members v has.
func (b *Blockers) BlocksShape(v *Vertex) bool { return b.answer(question{v: v}) }

// answer starts a search. Vertices refer to each other in cycles, so a "no" is only sure
// once the whole search has found nothing.
func (b *Blockers) answer(q question) bool {
	blocked := b.search(q)
	for _, asked := range b.asked {
		if delete(b.open, asked); !blocked {
			b.blocked[asked] = false
		}
	}
	b.asked = b.asked[:0]
	return blocked
}

func (b *Blockers) search(q question) bool {
	if blocked, ok := b.blocked[q]; ok || b.open[q] {
		return blocked
	}
	b.open[q], b.asked = true, append(b.asked, q)
	q.v.expand()
	if q.whole && b.inValue(q.v, q.caught) || !q.whole && b.inShape(q.v, q.caught) {
		b.blocked[q] = true
	}
	return b.blocked[q]
}

func (b *Blockers) inShape(v *Vertex, caught bool) bool {
	expr := func(x closure) bool { return b.expr(x, caught) }
	return b.isBlocker(v) || v.Parent != nil && b.search(question{v: v.Parent}) ||
		slices.ContainsFunc(v.decided, expr) ||
		slices.ContainsFunc(v.pending, func(g *guard) bool { return expr(g.closure) }) ||
		slices.ContainsFunc(v.ranged, func(x closure) bool { return b.source(x, caught) }) ||
		slices.ContainsFunc(v.references, func(r *reference) bool {
			caught := caught || r.by.isUnderChoice()
			return !r.by.isSchema() && (b.route(r.by.closure, caught) || b.around(r.target, caught) ||
				r.target.standsFor != nil && b.search(question{r.target, true, caught}))
		})
}

func (b *Blockers) inValue(v *Vertex, caught bool) bool {
	if b.search(question{v, false, caught}) || v.standsFor != nil && b.search(question{v.standsFor, true, caught}) {
		return true
	}
	for i := 0; i < len(v.parts); i++ {
		p := v.parts[i]
		if p.isOpaque() {
			p.closure = p.source.whole.closure
		}
		if (p.isOpaque() || p.isUsers()) && !isDefault(p) && b.operands(p.closure, caught || p.isUnderChoice()) {
			return true
		}
	}
	for i := 0; i < len(v.children); i++ {
		child := v.children[i]
		child.watch()
		if child.Label.class != definition && !isRecursion(child) && b.search(question{child, true, caught}) {
			return true
		}
	}
	return false
}

// isBlocker reports whether v itself keeps CUE from giving what is in it.
func (b *Blockers) isBlocker(v *Vertex) bool {
	if hasTwoDefaults(v) || b.countsBroken && v.broken && (v.Role == Ordinary || v.Role == RoleNode) ||
		slices.ContainsFunc(v.pending, func(g *guard) bool { return b.lacks(usesOf(g.closure)) }) {
		return true
	}
	// These are settled only once all the members have values.
	waits := v.failsEarly || len(v.children) > 0 && slices.ContainsFunc(v.parts, func(p conjunct) bool {
		return isValidator(p) || slices.ContainsFunc(p.guards, func(g *guard) bool { return g.choice == v })
	})
	return waits && b.lacksWithin(v)
}

func (b *Blockers) lacksWithin(v *Vertex) bool {
	lacks, ok := b.lacking[v]
	if !ok {
		lacks = b.lacks(ErrorUses(v))
		b.lacking[v] = lacks
	}
	return lacks
}

// around asks about the structs that a reference leads through. Whether one that lacks
// a value can be selected from depends on the order in which CUE happens to work.
func (b *Blockers) around(target *Vertex, caught bool) bool {
	for v := target.Parent; caught && v != nil && (v.Role == Ordinary || v.Role == RoleNode); v = v.Parent {
		if b.lacksWithin(v) {
			return true
		}
	}
	return target.Parent != nil && b.search(question{v: target.Parent})
}

func (b *Blockers) expr(x closure, caught bool) bool {
	if x.expr = unparen(x.expr); isBuiltin(x.expr, x.env) {
		return false
	}
	if isComputation(x.expr) {
		return b.operands(x, caught)
	}
	v := vertexOf(x)
	return b.around(v, caught) || b.search(question{v, true, caught}) || b.route(x, caught)
}

// source asks about what a loop ranges over, or what len counts.
func (b *Blockers) source(x closure, caught bool) bool {
	v := vertexOf(x)
	if v.Force(); HasFixedShape(v) {
		return b.around(v, caught) || b.search(question{v, false, caught}) || b.route(x, caught)
	}
	return b.expr(x, caught)
}

func (b *Blockers) operands(x closure, caught bool) bool {
	switch e := x.expr.(type) {
	case *ast.BinaryExpr:
		caught = caught || existenceOperand(e) != nil
		if _, decided := existence(e, x.env); decided {
			operand := x.at(existenceOperand(e))
			v := resolve(operand)
			return b.around(v, true) || b.route(operand, true) || firstAbsent(v) == nil && b.lacksWithin(v)
		}
	case *ast.CallExpr:
		caught = caught || calleeName(e, x.env) == "or"
		if _, decided := length(e, x.env); decided {
			return b.source(x.at(e.Args[0]), caught)
		}
	}
	return slices.ContainsFunc(operandsOf(x.expr), func(operand ast.Expr) bool {
		return b.expr(x.at(operand), caught)
	})
}

// route asks about the steps of a reference: its indexes, and a stack's outputs.
func (b *Blockers) route(x closure, caught bool) bool {
	var from ast.Expr
	switch e := unparen(x.expr).(type) {
	case *ast.SelectorExpr:
		from = e.X
	case *ast.IndexExpr:
		if from = e.X; b.expr(x.at(e.Index), caught) {
			return true
		}
	case *ast.Ident:
		f := x.env.of(e.Scope)
		return e.Name == "outputs" && f != nil && f.self != nil && isBeyondPlainCUE(f.self)
	default:
		return false
	}
	container, target := base(x.at(from)), follow(x)
	return target != nil && target.Parent != container && isBeyondPlainCUE(container) || b.route(x.at(from), caught)
}
