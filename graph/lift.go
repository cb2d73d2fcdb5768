package graph

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/nodes"
)

// generated starts every name that is not the user's.
const generated = "Ω"

// A lifter writes a CUE program that holds some vertices and what they refer to,
// each as a top-level field, and nothing else. Its cost is therefore that of the
// values, however large the environment.
type lifter struct {
	a *analysis
	// supply gives a provided value as syntax, or nil if there is none.
	supply   func(owner *vertex, path nodes.Path) ast.Expr
	decls    []ast.Decl
	names    map[lifted]func() ast.Expr
	imports  map[string]string
	packages map[*build.Instance]int
	count    int
}

type lifted struct {
	v *vertex
	// whole asks for a node's own conjuncts, where a list of its fields would do.
	whole bool
}

func (a *analysis) newLifter(supply func(*vertex, nodes.Path) ast.Expr) *lifter {
	if supply == nil {
		supply = func(*vertex, nodes.Path) ast.Expr { return nil }
	}
	return &lifter{
		a: a, supply: supply,
		names: map[lifted]func() ast.Expr{}, imports: map[string]string{}, packages: map[*build.Instance]int{},
	}
}

func (l *lifter) fresh(isDefinition bool) string {
	l.count++
	if isDefinition {
		return "#" + generated + strconv.Itoa(l.count)
	}
	return generated + strconv.Itoa(l.count)
}

func (l *lifter) declare(name string, value ast.Expr) {
	l.decls = append(l.decls, &ast.Field{Label: ast.NewIdent(name), Value: value})
}

// result declares a value and returns its path in the program.
func (l *lifter) result(x ast.Expr) cue.Path {
	name := l.fresh(false)
	l.declare(name, x)
	return cue.MakePath(cue.Str(name))
}

// build evaluates the program. It does not touch the analysis. Each program has
// a context of its own, since a context keeps all that was built in it.
func (l *lifter) build() cue.Value {
	file := &ast.File{}
	for _, path := range slices.Sorted(maps.Keys(l.imports)) {
		spec := ast.NewImport(ast.NewIdent(l.imports[path]), path)
		file.Decls = append(file.Decls, &ast.ImportDecl{Specs: []*ast.ImportSpec{spec}})
	}
	file.Decls = append(file.Decls, l.decls...)
	astutil.Resolve(file, func(token.Pos, string, ...any) {})
	return cuecontext.New().BuildFile(file)
}

func (l *lifter) evaluate(x ast.Expr) cue.Value {
	path := l.result(x)
	return lookup(l.build(), path)
}

// lookup is LookupPath that keeps the error of a program that did not compile.
func lookup(program cue.Value, path cue.Path) cue.Value {
	v := program.LookupPath(path)
	if !v.Exists() && program.Err() != nil {
		return program
	}
	return v
}

// reference returns an expression for the value of v.
func (l *lifter) reference(v *vertex) ast.Expr { return l.lift(lifted{v: v}) }

func (l *lifter) lift(key lifted) ast.Expr {
	if name := l.names[key]; name != nil {
		return name()
	}
	v := key.v
	l.a.expand(v)
	if l.a.needsParent(v) {
		if x := v.literal(); x != nil && l.a.isCertain(v) {
			return x
		}
		l.names[key] = func() ast.Expr { return l.selector(l.lift(lifted{v.parent, v.parent.role == roleNode}), v.label) }
		return l.names[key]()
	}
	name := l.fresh(v.inDefinition)
	if ast.IsValidIdent(generated + v.label.name) {
		// CUE's messages quote references; cueMessage leaves this part of the name.
		name += generated + v.label.name
	}
	l.names[key] = func() ast.Expr { return ast.NewIdent(name) }
	switch {
	case l.a.firstAbsent(v) != nil:
		l.declare(name, l.nothing(v.label))
	case !key.whole && v.role != ordinary && v.role != roleSecret || v.placed != nil:
		l.declare(name, l.view(v))
	case v.parent != nil && l.a.presence(v) != present || slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return len(c.guards) > 0 }):
		l.names[key] = func() ast.Expr { return l.selector(ast.NewIdent(name), conditionalLabel(v)) }
		l.conjuncts(name, v, true)
	default:
		l.conjuncts(name, v, false)
	}
	return l.names[key]()
}

// conditionalLabel keeps a field's name for CUE's messages.
func conditionalLabel(v *vertex) label { return field(v.label.name) }

// needsParent reports whether v can only be had by evaluating its parent.
func (a *analysis) needsParent(v *vertex) bool {
	if v.parent == nil || v.role != ordinary || v.label.class == wildcard {
		return false
	}
	unconditional := false
	for _, c := range v.conjuncts {
		if c.isOpaque() && !c.isReplaced() || !c.hasOnlyConditions() {
			return true
		}
		unconditional = unconditional || c.constraint == token.ILLEGAL && c.source == nil && len(c.guards) == 0
	}
	for up := v.parent; unconditional && up.parent != nil; up = up.parent {
		if a.presence(up) == maybe {
			return true
		}
	}
	return false
}

func (l *lifter) selector(x ast.Expr, name label) ast.Expr {
	switch name.class {
	case element:
		return &ast.IndexExpr{X: x, Index: ast.NewLit(token.INT, name.name)}
	case regular, wildcard:
		return &ast.IndexExpr{X: x, Index: ast.NewString(name.name)}
	default:
		return &ast.SelectorExpr{X: x, Sel: l.label(name)}
	}
}

func (l *lifter) label(name label) ast.Label {
	if name.isData() || name.class == wildcard {
		return stringLabel(name.name)
	}
	return ast.NewIdent(l.qualify(name.name, name.pkg))
}

// qualify keeps the hidden names of different packages apart in one program.
func (l *lifter) qualify(name string, pkg *build.Instance) string {
	if name == "_" || name[0] != '_' || pkg == l.a.root.conjuncts[0].env.pkg {
		return name
	}
	if _, ok := l.packages[pkg]; !ok {
		l.packages[pkg] = len(l.packages)
	}
	return fmt.Sprint(name, generated, l.packages[pkg])
}

// nothing is a reference to a field that does not exist.
func (l *lifter) nothing(name label) ast.Expr {
	return l.selector(ast.NewStruct(), field(name.name))
}

// view lists the fields of a node, or of what holds nodes, one by one.
func (l *lifter) view(v *vertex) ast.Expr {
	view := &ast.StructLit{}
	if v.placed != nil {
		view.Elts = append(view.Elts, &ast.Field{Label: ast.NewString("outputs"), Value: l.reference(l.a.child(v.placed, field("outputs")))})
	}
	children := slices.Clone(v.children)
	if v.role == roleNodes {
		children = l.a.inOrder(v, l.a.members(v))
	}
	for _, child := range children {
		if !l.a.isDeclared(child) || v.placed != nil && child.label == field("outputs") {
			continue
		}
		var decl ast.Decl = &ast.Field{Label: l.label(child.label), Value: l.reference(child)}
		if l.a.presence(child) == maybe {
			decl = conditional(&ast.BinaryExpr{X: l.reference(child), Op: token.NEQ, Y: &ast.BottomLit{}}, decl)
		}
		view.Elts = append(view.Elts, decl)
	}
	return view
}

func conditional(condition ast.Expr, decl ast.Decl) ast.Decl {
	return &ast.Comprehension{
		Clauses: []ast.Clause{&ast.IfClause{Condition: condition}},
		Value:   &ast.StructLit{Elts: []ast.Decl{decl}},
	}
}

// conjuncts declares the conjuncts of v under name. Wrapped, they go in a struct
// with one field, which their conditions may leave out.
func (l *lifter) conjuncts(name string, v *vertex, wrapped bool) {
	groups := map[int32]string{}
	l.declare(name, ast.NewIdent("_"))
	if wrapped {
		l.declare(name, ast.NewStruct())
	}
	for _, c := range v.conjuncts {
		if c.isSchema() && c.source == nil && v.hasTwoDefaults() {
			c.expr = withoutDefault(c.expr)
		}
		value := l.conjunct(c)
		if value == nil {
			continue
		}
		if wrapped {
			var decl ast.Decl = &ast.Field{Label: l.label(conditionalLabel(v)), Constraint: c.constraint, Value: value}
			for _, g := range slices.Backward(c.guards) {
				decl = conditional(l.expr(g.closure), decl)
			}
			value = &ast.StructLit{Elts: []ast.Decl{decl}}
		}
		if v.inDefinition || !staysClosed(v, c.group) {
			l.declare(name, value)
			continue
		}
		if groups[c.group] == "" {
			groups[c.group] = l.fresh(true)
			l.declare(name, ast.NewIdent(groups[c.group]))
		}
		if wrapped {
			l.declare(groups[c.group], ast.NewStruct(&ast.Ellipsis{}))
		}
		l.declare(groups[c.group], value)
	}
}

// staysClosed reports whether a group of conjuncts came out of a definition, and
// says which fields are allowed.
func staysClosed(v *vertex, group int32) bool {
	return group != 0 && slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
		if c.group != group || !c.closed || c.source != nil {
			return false
		}
		binary, ok := unparen(c.expr).(*ast.BinaryExpr)
		return c.isContainer() || ok && binary.Op == token.OR
	})
}

func (l *lifter) conjunct(c conjunct) ast.Expr {
	switch s := c.source; {
	case s == nil:
		return l.expr(c.closure)
	case s.link != nil:
		return l.reference(s.link)
	case s.whole != nil:
		return nil
	}
	value := l.supply(c.source.owner, c.source.path)
	switch {
	case c.source.under != "" && value == nil:
		return ast.NewStruct(ast.NewString(c.source.under), ast.NewIdent("_"))
	case c.source.under != "":
		return ast.NewStruct(ast.NewString(c.source.under), value)
	}
	return value
}
