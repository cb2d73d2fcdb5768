package analysis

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

// An agenda holds a vertex's tasks. A task may look up a field of the vertex that it is
// expanding; those that could add to that field then run first.
type agenda struct {
	queues [phases][]task
	busy   bool
	// queued counts the tasks that were ever added.
	queued int
	// settled holds the count of queued at which no task could add to a field.
	settled map[Label]int
}

// step runs the first task that may add to a field, or any task if that is nil.
func (g *agenda) step(last phase, l *Label) bool {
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

func mayDeclare(body *ast.StructLit, l Label) bool {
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

func (v *Vertex) schedule(p phase, t task) {
	if v.agenda == nil {
		v.agenda = &agenda{}
	}
	v.agenda.queues[p] = append(v.agenda.queues[p], t)
	v.agenda.queued++
	v.computed = true
}

// start does the part of the expansion that needs no other vertex.
func (v *Vertex) start() {
	if v.expansion != nil {
		return
	}
	// Matching a pattern may come back to v.
	if v.watch(); v.expansion != nil {
		return
	}
	v.expansion = &expansion{extras: &v.program.noExtras}
	for _, c := range v.conjuncts {
		process(v, c)
	}
	if v.Role == RoleNode {
		v.schedule(phaseSchema, task{run: func() { applySchema(v) }})
	}
}

// expand gives v all its parts and children, unless it is being expanded already.
func (v *Vertex) expand() { expandTo(v, phaseRetry) }

func expandTo(v *Vertex, last phase) {
	if v.start(); v.agenda == nil || v.agenda.busy {
		return
	}
	v.agenda.busy = true
	for v.agenda.step(last, nil) {
	}
	v.agenda.busy = false
	if last == phaseRetry {
		v.agenda = nil
	}
}

// Child returns a child of v, which may be absent, with all that can be known of it by now.
func (v *Vertex) Child(l Label) *Vertex {
	v.expand()
	if g := v.agenda; g != nil && l.class != definition && g.settled[l] != g.queued {
		for g.step(phaseComputed, &l) {
		}
		if g.settled == nil {
			g.settled = map[Label]int{}
		}
		g.settled[l] = g.queued
	}
	return v.slot(l)
}

// add gives v one more conjunct, and passes it on to whatever has copied v.
func (v *Vertex) add(c conjunct) {
	v.conjuncts = append(v.conjuncts, c)
	if v.read || v.Parent != nil && v.Parent.read && !v.watched {
		v.program.generation++
	}
	copies := v.copies
	if v.expansion != nil {
		process(v, c)
	}
	for _, r := range copies {
		r.copy(c)
	}
}
