package graph

import (
	"slices"

	"cuelang.org/go/cue/ast"
)

// Tasks run in this order, so that a condition sees all that it can.
type phase int

const (
	phaseReference phase = iota
	phaseSchema
	phaseComputed
	phaseRetry
	phases
)

// A task is the part of a vertex's expansion that has to look at other vertices.
type task struct {
	run func()
	// body, if set, shows which fields the task may add.
	body *ast.StructLit
}

// An agenda holds a vertex's tasks. A task may look up a field of the vertex
// that it is expanding; those that could add to that field then run first.
type agenda struct {
	queues [phases][]task
	busy   bool
	queued int
	// settled holds the count of queued at which no task could add to a field.
	settled map[label]int
}

func (v *vertex) schedule(p phase, t task) {
	if v.agenda == nil {
		v.agenda = &agenda{}
	}
	v.agenda.queues[p] = append(v.agenda.queues[p], t)
	v.agenda.queued++
	v.computed = true
}

// start does the part of the expansion that needs no other vertex.
func (a *analysis) start(v *vertex) {
	if v.expansion != nil {
		return
	}
	a.watch(v)
	if v.expansion != nil {
		return
	}
	v.expansion = &expansion{}
	for _, c := range v.conjuncts {
		a.process(v, c)
	}
	if v.role == roleNode {
		v.schedule(phaseSchema, task{run: func() { a.applySchema(v) }})
	}
}

// expand gives v all its parts and children, unless it is being expanded already.
func (a *analysis) expand(v *vertex) { a.expandTo(v, phaseRetry) }

func (a *analysis) expandTo(v *vertex, last phase) {
	a.start(v)
	if v.agenda == nil || v.agenda.busy {
		return
	}
	v.agenda.busy = true
	for a.step(v.agenda, last, nil) {
	}
	v.agenda.busy = false
	if last == phaseRetry {
		v.agenda = nil
	}
}

// step runs the first task that may add to a field, or any task if that is nil.
func (a *analysis) step(g *agenda, last phase, l *label) bool {
	for p := range last + 1 {
		for i, t := range g.queues[p] {
			if l != nil && t.body != nil && !mayDeclare(t.body, *l) {
				continue
			}
			if i == 0 {
				g.queues[p] = g.queues[p][1:]
			} else {
				g.queues[p] = slices.Delete(g.queues[p], i, i+1)
			}
			t.run()
			return true
		}
	}
	return false
}

// child returns a field of v with everything that can be known of it by now.
func (a *analysis) child(v *vertex, l label) *vertex {
	a.expand(v)
	if g := v.agenda; g != nil && l.class != definition && g.settled[l] != g.queued {
		for a.step(g, phaseComputed, &l) {
		}
		if g.settled == nil {
			g.settled = map[label]int{}
		}
		g.settled[l] = g.queued
	}
	return a.slot(v, l)
}

func mayDeclare(body *ast.StructLit, l label) bool {
	return slices.ContainsFunc(body.Elts, func(decl ast.Decl) bool {
		switch decl := decl.(type) {
		case *ast.Field:
			if declared, ok := staticLabel(decl.Label, l.pkg); ok {
				return declared == l
			}
			return l.class == regular
		case *ast.Comprehension:
			inner, ok := decl.Value.(*ast.StructLit)
			return !ok || mayDeclare(inner, l)
		case *ast.EmbedDecl:
			return true
		}
		return false
	})
}

// add gives v one more conjunct, and passes it on to whatever has copied v.
func (a *analysis) add(v *vertex, c conjunct) {
	v.conjuncts = append(v.conjuncts, c)
	if v.read || v.parent != nil && v.parent.read && !v.watched {
		a.generation++
	}
	copies := v.copies
	if v.expansion != nil {
		a.process(v, c)
	}
	for _, r := range copies {
		a.copyConjunct(r, c)
	}
}
