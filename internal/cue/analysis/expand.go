package analysis

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/data"
)

// process breaks one conjunct of v into parts, children and tasks.
func process(v *Vertex, c conjunct) {
	if v.read {
		v.program.generation++
	}
	if c.source != nil {
		processSource(v, c)
		return
	}
	switch x := c.expr.(type) {
	case *ast.ParenExpr:
		process(v, c.with(x.X))
	case *ast.Alias:
		c.env = c.env.enter(x, v, nil)
		process(v, c.with(x.Expr))
	case *ast.StructLit:
		processStruct(v, c, x)
	case *ast.ListLit:
		processList(v, c, x)
	case *ast.BinaryExpr:
		processBinary(v, c, x)
	case *ast.UnaryExpr:
		if v.parts = append(v.parts, c); x.Op == token.MUL {
			process(v, c.with(x.X))
		}
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if isBuiltin(x, c.env) {
			v.parts = append(v.parts, c)
		} else {
			v.schedule(phaseReference, task{run: func() { processReference(v, c) }})
		}
	case *ast.CallExpr:
		processCall(v, c, x)
	case *ast.SliceExpr:
		processOpaque(v, c)
	case *ast.BasicLit, *ast.BottomLit, *ast.Interpolation:
		v.parts = append(v.parts, c)
	default:
		panic(unsupported(v.program, x))
	}
}

// unsupported is for syntax that package source has let through, and that has no case here.
func unsupported(p *Program, n ast.Node) error {
	return p.Errorf(n.Pos(), "orchestrate cannot follow this syntax (%T); write it another way", n)
}

func processBinary(v *Vertex, c conjunct, x *ast.BinaryExpr) {
	switch x.Op {
	case token.AND:
	case token.OR:
		if n := len(c.guards); n == 0 || c.guards[n-1].choice != v {
			c = c.guarded(&guard{closure: c.closure, kind: guardChoice, choice: v})
		}
	default:
		v.parts = append(v.parts, c)
		return
	}
	process(v, c.with(x.X))
	process(v, c.with(x.Y))
}

func processSource(v *Vertex, c conjunct) {
	switch s := c.source; {
	case s.link != nil:
		copyFrom(v, s.link, c)
	case s.under != "":
		// A node that is declared as a copy of another has outputs of its own.
		if v.Role != RoleNode || s.owner == v {
			v.parts = append(v.parts, c)
			c.source, c.constraint = &origin{owner: s.owner}, token.ILLEGAL
			addField(v, Field(s.under), c)
		}
	default:
		// Any member of a provided or opaque value may exist.
		v.parts = append(v.parts, c)
		c.constraint = token.ILLEGAL
		addPattern(v, pattern{conjunct: c})
	}
}

func processOpaque(v *Vertex, c conjunct) {
	c.source = &origin{whole: &opaque{closure: c.closure, of: v}}
	processSource(v, c)
}

func processCall(v *Vertex, c conjunct, call *ast.CallExpr) {
	switch name := calleeName(call, c.env); {
	case name == "close" && len(call.Args) == 1:
		c.sealed = true
		process(v, c.with(call.Args[0]))
	case name == "and" && len(call.Args) == 1:
		v.schedule(phaseReference, task{run: func() {
			list := c.at(call.Args[0])
			elements, ok := Iterate(vertexOf(list))
			if !ok {
				processOpaque(v, c)
			}
			v.more().ranged = append(v.ranged, list)
			for _, e := range elements {
				copyFrom(v, e, c)
			}
		}})
	case onlyConstrains(name):
		v.parts = append(v.parts, c)
	default:
		processOpaque(v, c)
	}
}

func processReference(v *Vertex, c conjunct) {
	if target := resolve(c.closure); target != nil {
		copyFrom(v, target, c)
	} else {
		processOpaque(v, c)
	}
}

// addField gives a child of v a conjunct that has the history of one of v's.
func addField(v *Vertex, l Label, c conjunct) { v.slot(l).add(inherit(c, l)) }

func inherit(c conjunct, l Label) conjunct {
	c.sealed = false
	if c.via != nil && l.class != wildcard {
		c.via = &Crossing{Path: data.Below(c.via.Path, l.Name), Pos: c.via.Pos, inherited: true}
	}
	return c
}

func processStruct(v *Vertex, c conjunct, lit *ast.StructLit) {
	if !isEmbeddingOnly(lit) {
		if v.parts = append(v.parts, c); isCloser(c) {
			v.program.closed = append(v.program.closed, v)
		}
	}
	processDecls(v, c, lit)
}

func processDecls(v *Vertex, c conjunct, lit *ast.StructLit) {
	var scope ast.Node = lit
	if file := v.program.fileOf[lit]; file != nil {
		scope = file
	}
	c.env = c.env.enter(scope, v, nil)
	if c.group == 0 && slices.ContainsFunc(lit.Elts, isEmbedding) {
		c.group = v.program.newGroup()
	}
	for _, decl := range lit.Elts {
		switch decl := decl.(type) {
		case *ast.Field:
			processField(v, c, decl)
		case *ast.EmbedDecl:
			process(v, c.with(decl.Expr))
		case *ast.Comprehension:
			body, _ := decl.Value.(*ast.StructLit)
			k := comprehension{v: v, clauses: decl.Clauses, mayRetry: true}
			k.yield = func(c conjunct) { processDecls(v, c, body) }
			v.schedule(phaseComputed, task{body: body, run: func() { k.run(c) }})
		case *ast.LetClause:
			v.more().lets = append(v.lets, c.at(decl.Expr))
		case *ast.Ellipsis:
			v.parts = append(v.parts, c.with(decl))
		case *ast.Attribute, *ast.CommentGroup, *ast.Package, *ast.ImportDecl:
		default:
			panic(unsupported(v.program, decl))
		}
	}
}

func processField(v *Vertex, c conjunct, f *ast.Field) {
	c = c.with(f.Value)
	c.decl, c.constraint = f, f.Constraint
	if l, ok := staticLabel(f.Label, c.env.pkg); ok {
		// The kind chose the schema, so the schema has nothing to add to it.
		if !c.env.schema || v.Node != v || l != Field("kind") {
			addField(v, l, c)
		}
		return
	}
	name := labelExpr(f.Label)
	if list, ok := name.(*ast.ListLit); ok {
		if c.constraint = token.OPTION; len(list.Elts) == 1 {
			addPattern(v, pattern{conjunct: c, match: unalias(list.Elts[0])})
		}
		return
	}
	scheduleComputedField(v, c, c.at(name), phaseComputed)
}

func scheduleComputedField(v *Vertex, c conjunct, name closure, p phase) {
	v.schedule(p, task{body: &ast.StructLit{Elts: []ast.Decl{c.decl}}, run: func() {
		d := decide(name)
		text, ok := d.value.(string)
		switch {
		case ok:
			v.more().decided = append(v.decided, name)
			addField(v, Field(text), c)
		case d.err != nil && p != phaseRetry:
			scheduleComputedField(v, c, name, phaseRetry)
		default:
			v.broken = v.broken || !c.isGuarded() && d.isStatic()
			addPattern(v, pattern{conjunct: postpone(v, c, name, guardLabel)})
		}
	}})
}

// postpone notes a clause or label of v that cannot be decided, and returns c behind it.
func postpone(v *Vertex, c conjunct, x closure, kind guardKind) conjunct {
	g := &guard{closure: x, kind: kind}
	c = c.guarded(g)
	g.chain, v.pending = c.guards, append(v.pending, g)
	return c
}

func processList(v *Vertex, c conjunct, list *ast.ListLit) {
	v.parts = append(v.parts, c)
	c.decl, c.constraint = nil, token.ILLEGAL
	// Once an element may or may not be there, those after it have no fixed place.
	next, shifted := 0, (*guard)(nil)
	add := func(e conjunct) {
		if len(e.guards) > len(c.guards) && shifted == nil {
			shifted = &guard{closure: e.guards[len(c.guards)].closure, kind: guardLabel}
		}
		if shifted != nil {
			addPattern(v, pattern{conjunct: e.guarded(shifted), list: true, from: next})
			return
		}
		addField(v, Element(strconv.Itoa(next)), e)
		next++
	}
	run := func() {
		for _, x := range list.Elts {
			switch x := x.(type) {
			case *ast.Comprehension:
				yield := func(e conjunct) { add(e.with(x.Value)) }
				comprehension{v: v, clauses: x.Clauses, inList: true, yield: yield}.run(c)
			case *ast.Ellipsis:
				if x.Type != nil {
					rest := c.with(x.Type)
					rest.constraint = token.OPTION
					addPattern(v, pattern{conjunct: rest, list: true, from: next})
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
