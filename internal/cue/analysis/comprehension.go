package analysis

import (
	"encoding/json"

	"cuelang.org/go/cue/ast"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
)

// A comprehension is the clauses that remain to be run for a vertex.
type comprehension struct {
	v       *Vertex
	clauses []ast.Clause
	inList  bool
	// mayRetry lets a clause that cannot be evaluated yet wait for the other tasks.
	mayRetry bool
	yield    func(conjunct)
}

// run yields a conjunct for each result. A clause that uses an output yields once,
// behind a guard.
func (k comprehension) run(c conjunct) {
	if len(k.clauses) == 0 {
		k.yield(c)
		return
	}
	switch clause := k.clauses[0].(type) {
	case *ast.LetClause:
		c.env = c.env.enter(clause, nil, nil)
		k.rest().run(c)
	case *ast.IfClause:
		k.runCondition(c, c.at(clause.Condition))
	case *ast.ForClause:
		k.runLoop(c, clause)
	default:
		panic(unsupported(k.v.program, clause))
	}
}

func (k comprehension) rest() comprehension {
	k.clauses = k.clauses[1:]
	return k
}

func (k comprehension) retry(c conjunct) {
	k.mayRetry = false
	k.v.schedule(phaseRetry, task{run: func() { k.run(c) }})
}

func (k comprehension) runCondition(c conjunct, condition closure) {
	v, d := k.v, decide(condition)
	if holds, decided := d.value.(bool); decided {
		if v.more().decided = append(v.decided, condition); holds {
			k.rest().run(c)
		}
		return
	}
	if d.err != nil && k.mayRetry {
		k.retry(c)
		return
	}
	v.broken = v.broken || !c.isGuarded() && d.isStatic()
	kind := guardIf
	if k.inList {
		kind = guardElement
	}
	k.rest().run(postpone(v, c, condition, kind))
}

func (k comprehension) runLoop(c conjunct, clause *ast.ForClause) {
	v, over := k.v, c.at(clause.Source)
	container := vertexOf(over)
	members, ok := Iterate(container)
	if !ok && k.mayRetry {
		k.retry(c)
		return
	}
	if !ok {
		v.broken = v.broken || !c.isGuarded() && !usesOf(over).IsDynamic()
		some := somePartOf(over)
		c.env = c.env.enter(clause, some, some)
		k.rest().run(postpone(v, c, over, guardLoop))
		return
	}
	v.program.decider.loops = append(v.program.decider.loops, loop{container, len(members), clause.Pos()})
	if v.more().ranged = append(v.ranged, over); k.inList {
		members = inOrder(container, members)
	}
	outer := c.env
	for _, member := range members {
		var key *Vertex
		if clause.Key != nil {
			key = keyOf(member.Label, over)
		}
		c.env = outer.enter(clause, member, key)
		k.rest().run(c)
	}
}

// somePartOf returns a vertex of which it is known only what it comes from.
func somePartOf(x closure) *Vertex {
	v := x.env.program.newVertex(0, x.expr.Pos)
	v.conjuncts = []conjunct{{closure: x, source: &origin{whole: &opaque{closure: x}}}}
	return v
}

// keyOf returns a label as a value.
func keyOf(l Label, near closure) *Vertex {
	switch l.class {
	case wildcard:
		return somePartOf(near.at(ast.NewIdent("string")))
	case element:
		return literalVertex(near.at(convert.Expr(json.Number(l.Name))))
	default:
		return literalVertex(near.at(ast.NewString(l.Name)))
	}
}

func literalVertex(x closure) *Vertex {
	v := x.env.program.newVertex(0, x.expr.Pos)
	v.conjuncts = []conjunct{{closure: x}}
	return v
}
