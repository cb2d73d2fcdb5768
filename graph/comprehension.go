package graph

import (
	"encoding/json"
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// A comprehension is the clauses that remain to be run for a vertex.
type comprehension struct {
	v       *vertex
	clauses []ast.Clause
	inList  bool
	// retry lets a clause that cannot be evaluated yet wait for the other tasks.
	retry bool
	yield func(conjunct)
}

// A loop records how many times a for clause ran.
type loop struct {
	source *vertex
	count  int
	pos    token.Pos
}

// comprehend yields a conjunct for each result. A clause that uses an output
// yields once, under a guard.
func (a *analysis) comprehend(k comprehension, c conjunct) {
	if len(k.clauses) == 0 {
		k.yield(c)
		return
	}
	rest := k
	rest.clauses = k.clauses[1:]
	switch clause := k.clauses[0].(type) {
	case *ast.LetClause:
		c.env = c.env.enter(clause, nil, nil)
		a.comprehend(rest, c)
	case *ast.IfClause:
		condition := closure{clause.Condition, c.env}
		d := a.decide(condition)
		holds, decided := d.value.(bool)
		switch {
		case holds:
			a.comprehend(rest, c)
		case decided:
		case d.err != nil && k.retry:
			a.retry(k, c)
		case k.inList:
			a.comprehend(rest, c.guarded(a.undecidedIn(k.v, condition, guardElement)))
		default:
			a.comprehend(rest, c.guarded(a.undecidedIn(k.v, condition, guardIf)))
		}
	case *ast.ForClause:
		a.comprehendLoop(k, rest, c, clause)
	}
}

func (a *analysis) retry(k comprehension, c conjunct) {
	k.retry = false
	k.v.schedule(phaseRetry, task{run: func() { a.comprehend(k, c) }})
}

func (a *analysis) comprehendLoop(k, rest comprehension, c conjunct, clause *ast.ForClause) {
	over := closure{clause.Source, c.env}
	source := a.vertexOf(over)
	members, ok := a.iterate(source)
	if !ok && k.retry {
		a.retry(k, c)
		return
	}
	if !ok {
		some := a.somePartOf(over)
		c.env = c.env.enter(clause, some, some)
		a.comprehend(rest, c.guarded(a.undecidedIn(k.v, over, guardLoop)))
		return
	}
	a.loops = append(a.loops, loop{source, len(members), clause.Pos()})
	if k.inList {
		members = a.inOrder(source, members)
	}
	outer := c.env
	for _, member := range members {
		var key *vertex
		if clause.Key != nil {
			key = a.keyOf(member.label, over)
		}
		c.env = outer.enter(clause, member, key)
		a.comprehend(rest, c)
	}
}

// inOrder sorts the fields of a struct as a loop in CUE meets them. Unless they
// are all written out, that depends on how CUE schedules its work, so it is asked.
func (a *analysis) inOrder(v *vertex, members []*vertex) []*vertex {
	if !v.computed || len(members) < 2 || members[0].label.class != regular || members[0].parent != v {
		return members
	}
	if len(v.order) != len(members) {
		// One order must hold for every list, those in the whole program included.
		v.order, a.unsettled = members, true
		l, key := a.newLifter(nil), generated+"key"
		keys, _ := export(l.evaluate(ast.NewList(&ast.Comprehension{
			Clauses: []ast.Clause{&ast.ForClause{Key: ast.NewIdent(key), Value: ast.NewIdent("_"), Source: l.lift(lifted{v, true})}},
			Value:   ast.NewStruct(ast.Embed(ast.NewIdent(key))),
		})))
		if names, _ := keys.([]any); len(names) == len(members) {
			rank := map[any]int{}
			for i, name := range names {
				rank[name] = i
			}
			v.order = slices.SortedStableFunc(slices.Values(members), func(x, y *vertex) int { return rank[x.label.name] - rank[y.label.name] })
		}
	}
	return v.order
}

// somePartOf returns a vertex of which it is known only what it comes from.
func (a *analysis) somePartOf(x closure) *vertex {
	v := a.newVertex(0, x.expr.Pos)
	v.conjuncts = []conjunct{{closure: x, source: &source{whole: &opaque{closure: x}}}}
	return v
}

// keyOf returns a label as a value.
func (a *analysis) keyOf(l label, origin closure) *vertex {
	switch l.class {
	case wildcard:
		return a.somePartOf(closure{ast.NewIdent("string"), origin.env})
	case element:
		return a.literal(dataExpr(json.Number(l.name)), origin.env)
	default:
		return a.literal(ast.NewString(l.name), origin.env)
	}
}

func (a *analysis) literal(x ast.Expr, env *frame) *vertex {
	v := a.newVertex(0, x.Pos)
	v.conjuncts = []conjunct{{closure: closure{x, env}}}
	return v
}

// iterate returns the members of a struct or list, if no output has a say in
// which they are.
func (a *analysis) iterate(v *vertex) ([]*vertex, bool) {
	a.force(v)
	members := a.members(v)
	v.read = true
	if a.isCertain(v) && a.hasFixedShape(v) && !slices.ContainsFunc(members, func(m *vertex) bool { return a.presence(m) != present }) {
		return members, true
	}
	found := a.deep(v, nil)
	if found.isDynamic() {
		return nil, false
	}
	labels, snapshot, ok := a.evaluateMembers(v)
	if !ok {
		return nil, false
	}
	if snapshot != nil && !found.crossed {
		v = a.literal(snapshot, a.root.conjuncts[0].env)
	}
	members = nil
	for _, l := range labels {
		members = append(members, a.child(v, l))
	}
	return members, true
}

// hasFixedShape reports whether v is a struct or a list, and every member that
// it can have is among its children.
func (a *analysis) hasFixedShape(v *vertex) bool {
	isContainer := false
	for _, p := range v.parts {
		switch {
		case p.isReplaced():
		case p.isOpaque() || p.isProvided() || !p.hasOnlyConditions():
			return false
		case p.isContainer():
			isContainer = isContainer || len(p.guards) == 0
		case !p.isNeutral() && !p.isValidator():
			return false
		}
	}
	return isContainer && !v.isOpen() && !slices.ContainsFunc(v.references, func(r *reference) bool { return !a.isCertain(r.target) })
}

// force replaces the calls in v that use no node, such as yaml.Unmarshal, with
// their results, so that their members can be told apart.
func (a *analysis) force(v *vertex) {
	a.expand(v)
	for v.forced < len(v.parts) {
		part := v.parts[v.forced]
		if v.forced++; !part.isOpaque() || part.source.whole.at != v {
			continue
		}
		call := part.source.whole
		if found := a.inspect(call.closure); found.crossed || found.isDynamic() {
			continue
		}
		if x := a.evaluateLiteral(call.closure); x != nil {
			call.replaced = true
			a.process(v, part.with(x))
		}
	}
	a.expand(v)
}
