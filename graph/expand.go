package graph

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/data"
)

// process breaks one conjunct of v into parts, children and tasks.
func (a *analysis) process(v *vertex, c conjunct) {
	if v.read {
		a.generation++
	}
	if c.source != nil {
		a.processSource(v, c)
		return
	}
	switch x := c.expr.(type) {
	case *ast.ParenExpr:
		a.process(v, c.with(x.X))
	case *ast.Alias:
		c.env = c.env.enter(x, v, nil)
		a.process(v, c.with(x.Expr))
	case *ast.StructLit:
		a.processStruct(v, c, x)
	case *ast.ListLit:
		a.processList(v, c, x)
	case *ast.BinaryExpr:
		a.processBinary(v, c, x)
	case *ast.UnaryExpr:
		v.parts = append(v.parts, c)
		if x.Op == token.MUL {
			a.process(v, c.with(x.X))
		}
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if isBuiltin(x, c.env) {
			v.parts = append(v.parts, c)
		} else {
			v.schedule(phaseReference, task{run: func() { a.processReference(v, c) }})
		}
	case *ast.CallExpr:
		a.processCall(v, c, x)
	case *ast.SliceExpr:
		a.processOpaque(v, c)
	default:
		v.parts = append(v.parts, c)
	}
}

func (a *analysis) processBinary(v *vertex, c conjunct, x *ast.BinaryExpr) {
	switch x.Op {
	case token.AND:
	case token.OR:
		if n := len(c.guards); n == 0 || c.guards[n-1].choice != v {
			c = c.guarded(&guard{closure: c.closure, kind: guardChoice, choice: v})
			a.choices = append(a.choices, v)
		}
	default:
		v.parts = append(v.parts, c)
		return
	}
	a.process(v, c.with(x.X))
	a.process(v, c.with(x.Y))
}

func (a *analysis) processSource(v *vertex, c conjunct) {
	switch s := c.source; {
	case s.link != nil:
		a.copyFrom(v, s.link, c)
	case s.under != "":
		// A node that is declared as a copy of another has outputs of its own.
		if v.role != roleNode || s.owner == v {
			v.parts = append(v.parts, c)
			c.source, c.constraint = &source{owner: s.owner}, token.ILLEGAL
			a.addField(v, field(s.under), c)
		}
	default:
		v.parts = append(v.parts, c)
		c.constraint = token.ILLEGAL
		a.addPattern(v, pattern{conjunct: c})
	}
}

func (a *analysis) processOpaque(v *vertex, c conjunct) {
	c.source = &source{whole: &opaque{closure: c.closure, at: v}}
	a.processSource(v, c)
}

func (a *analysis) processCall(v *vertex, c conjunct, call *ast.CallExpr) {
	switch name := calleeName(call, c.env); {
	case name == "close" && len(call.Args) == 1:
		c.sealed = true
		a.process(v, c.with(call.Args[0]))
	case name == "and" && len(call.Args) == 1:
		v.schedule(phaseReference, task{run: func() {
			elements, ok := a.iterate(a.vertexOf(closure{call.Args[0], c.env}))
			if !ok {
				a.processOpaque(v, c)
			}
			for _, e := range elements {
				a.copyFrom(v, e, c)
			}
		}})
	case isValidator(name):
		v.parts = append(v.parts, c)
	default:
		a.processOpaque(v, c)
	}
}

func (a *analysis) processReference(v *vertex, c conjunct) {
	if target := a.resolve(c.closure); target != nil {
		a.copyFrom(v, target, c)
	} else {
		a.processOpaque(v, c)
	}
}

// copyFrom makes v a copy of target.
func (a *analysis) copyFrom(v, target *vertex, by conjunct) {
	// Either list shows a copy that was made before; one of them may be very long.
	made := v.references
	if len(target.copies) < len(made) && !by.isSchema() {
		made = target.copies
	}
	if target == v || slices.ContainsFunc(made, func(r *reference) bool {
		return r.target == target && r.into == v && len(r.by.guards) <= len(by.guards) && slices.Equal(r.by.guards, by.guards[:len(r.by.guards)])
	}) {
		return
	}
	repeats := 0
	for t := by.trail; t != nil; t = t.up {
		if t.expr == by.expr && t.target == target {
			repeats++
		}
	}
	by.cyclic = by.cyclic || repeats > 1
	by.trail = &trail{by.trail, by.expr, target}
	r := &reference{target: target, into: v, by: by, group: by.group}
	if r.group == 0 && target.inDefinition {
		r.group = a.newGroup()
	}
	v.references = append(v.references, r)
	if target.role == roleNode {
		a.expand(target)
	}
	if target == a.nodes {
		// Each member of the copy gets what makes a node: its schema and outputs.
		mirror := by
		mirror.source, mirror.constraint = &source{link: target}, token.OPTION
		a.addPattern(v, pattern{conjunct: mirror})
	}
	a.watch(target)
	conjuncts := target.conjuncts
	if !by.isSchema() {
		target.copies = append(target.copies, r)
	}
	for _, c := range conjuncts {
		a.copyConjunct(r, c)
	}
}

func (a *analysis) newGroup() int32 {
	a.groups++
	return int32(a.groups)
}

func (a *analysis) copyConjunct(r *reference, c conjunct) {
	by := r.by
	c.guards = slices.Concat(by.guards, c.guards)
	c.trail, c.cyclic, c.sealed = by.trail, by.cyclic, by.sealed
	c.closed = c.closed || by.closed || r.target.inDefinition
	if r.group != 0 {
		c.group = r.group
	}
	pos := by.pos()
	if by.expr != nil {
		pos = by.expr.Pos()
	}
	switch target := r.target; {
	case by.via != nil && (r.into.node == nil || len(by.via.path) == 0 || by.via.path[0] != r.into.node.label.name):
		c.via = by.via
	case target.role == roleNodes || target.node != nil && (target.node != r.into.node || c.via == nil && c.isProvided()):
		c.via = &crossing{path: target.path(a.nodes), pos: pos}
	case c.via != nil && c.via.inherited:
		c.via = &crossing{path: c.via.path, pos: pos}
	}
	a.process(r.into, c)
}

// addField gives a child of v a conjunct that has the history of one of v's.
func (a *analysis) addField(v *vertex, l label, c conjunct) {
	a.add(a.slot(v, l), c.inherit(l))
}

func (c conjunct) inherit(l label) conjunct {
	c.sealed = false
	if c.via != nil && l.class != wildcard {
		c.via = &crossing{path: data.Below(c.via.path, l.name), pos: c.via.pos, inherited: true}
	}
	return c
}

func (a *analysis) processStruct(v *vertex, c conjunct, lit *ast.StructLit) {
	if !isEmbeddingOnly(lit) {
		v.parts = append(v.parts, c)
	}
	a.processDecls(v, c, lit)
}

func (a *analysis) processDecls(v *vertex, c conjunct, lit *ast.StructLit) {
	var scope ast.Node = lit
	if file := a.files[lit]; file != nil {
		scope = file
	}
	c.env = c.env.enter(scope, v, nil)
	if c.group == 0 && slices.ContainsFunc(lit.Elts, isEmbedding) {
		c.group = a.newGroup()
	}
	for _, decl := range lit.Elts {
		switch decl := decl.(type) {
		case *ast.Field:
			a.processField(v, c, decl)
		case *ast.EmbedDecl:
			a.process(v, c.with(decl.Expr))
		case *ast.Comprehension:
			body, _ := decl.Value.(*ast.StructLit)
			v.schedule(phaseComputed, task{body: body, run: func() {
				a.comprehend(comprehension{v: v, clauses: decl.Clauses, retry: true, yield: func(c conjunct) {
					a.processDecls(v, c, body)
				}}, c)
			}})
		case *ast.Ellipsis:
			v.parts = append(v.parts, c.with(decl))
		}
	}
}

func (a *analysis) processField(v *vertex, c conjunct, f *ast.Field) {
	c = c.with(f.Value)
	c.decl, c.constraint = f, f.Constraint
	if l, ok := staticLabel(f.Label, c.env.pkg); ok {
		// The kind chose the schema, so the schema has nothing to add to it.
		if !c.env.schema || v.node != v || l != field("kind") {
			a.addField(v, l, c)
		}
		return
	}
	name := labelExpr(f.Label)
	if list, ok := name.(*ast.ListLit); ok {
		c.constraint = token.OPTION
		if len(list.Elts) == 1 {
			a.addPattern(v, pattern{conjunct: c, match: unalias(list.Elts[0])})
		}
		return
	}
	a.scheduleComputed(v, c, closure{name, c.env}, phaseComputed)
}

func (a *analysis) scheduleComputed(v *vertex, c conjunct, name closure, p phase) {
	v.schedule(p, task{body: &ast.StructLit{Elts: []ast.Decl{c.decl}}, run: func() {
		d := a.decide(name)
		text, ok := d.value.(string)
		switch {
		case ok:
			a.addField(v, field(text), c)
		case d.err != nil && p != phaseRetry:
			a.scheduleComputed(v, c, name, phaseRetry)
		default:
			a.addPattern(v, pattern{conjunct: c.guarded(a.undecidedIn(v, name, guardLabel))})
		}
	}})
}

func (a *analysis) processList(v *vertex, c conjunct, list *ast.ListLit) {
	v.parts = append(v.parts, c)
	c.decl, c.constraint = nil, token.ILLEGAL
	// Once an element may or may not be there, those after it have no fixed place.
	next, shifted := 0, (*guard)(nil)
	add := func(e conjunct) {
		if len(e.guards) > len(c.guards) && shifted == nil {
			shifted = &guard{closure: e.guards[len(c.guards)].closure, kind: guardLabel}
		}
		if shifted != nil {
			a.addPattern(v, pattern{conjunct: e.guarded(shifted), list: true, from: next})
			return
		}
		a.addField(v, index(next), e)
		next++
	}
	run := func() {
		for _, x := range list.Elts {
			switch x := x.(type) {
			case *ast.Comprehension:
				a.comprehend(comprehension{v: v, clauses: x.Clauses, inList: true, yield: func(e conjunct) { add(e.with(x.Value)) }}, c)
			case *ast.Ellipsis:
				if x.Type != nil {
					rest := c.with(x.Type)
					rest.constraint = token.OPTION
					a.addPattern(v, pattern{conjunct: rest, list: true, from: next})
				}
			default:
				add(c.with(x))
			}
		}
	}
	if slices.ContainsFunc(list.Elts, func(x ast.Expr) bool { _, ok := x.(*ast.Comprehension); return ok }) {
		v.schedule(phaseComputed, task{run: run})
	} else {
		run()
	}
}

func (a *analysis) addPattern(v *vertex, p pattern) {
	v.patterns = append(v.patterns, p)
	for i := 0; i < len(v.children); i++ {
		if v.children[i].watched {
			a.watch(v.children[i])
		}
	}
}

// watch applies the parent's patterns to v, now and as more arrive.
func (a *analysis) watch(v *vertex) {
	v.watched = true
	if v.parent == nil || v.label.class == definition || v.label.class == hidden && !v.parent.isOpen() {
		return
	}
	for int(v.patternsSeen) < len(v.parent.patterns) {
		p := v.parent.patterns[v.patternsSeen]
		v.patternsSeen++
		if c, ok := a.applyPattern(v, p); ok {
			a.add(v, c.inherit(v.label))
		}
	}
}

func (a *analysis) applyPattern(v *vertex, p pattern) (conjunct, bool) {
	c, l := p.conjunct, v.label
	switch {
	case c.isOpaque():
		return c, l.class != wildcard
	case l.class == hidden:
		return c, false
	case c.source != nil && c.source.link != nil:
		node := a.nodes.find(l)
		c.source = &source{link: node}
		return c, node != nil
	case c.isProvided():
		c.source = &source{owner: c.source.owner, path: data.Below(c.source.path, l.name)}
		return c, l.class != wildcard
	case p.list:
		i, _ := strconv.Atoi(l.name)
		return c, l.class == wildcard || l.class == element && i >= p.from
	case p.match == nil:
		return c, l.class != element
	case l.class == element:
		return c, false
	}
	match := closure{p.match, c.env}
	if hasAlias(c.decl) {
		c.env = c.env.enter(c.decl, v, a.keyOf(l, match))
	}
	if l.class == wildcard {
		return c, true
	}
	matches, decided := a.matches(match, l.name)
	if !decided {
		return c.guarded(a.undecidedIn(v.parent, match, guardLabel)), true
	}
	return c, matches
}
