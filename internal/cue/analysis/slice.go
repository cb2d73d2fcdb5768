package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// A Supply gives a provided value as syntax, or nil if there is none.
type Supply func(Source) ast.Expr

// A Slice is a CUE program that holds some vertices and what they refer to, each as a
// top-level field, and nothing else.
type Slice struct {
	// KeepsBytes makes it an error to interpolate bytes that are not UTF-8 into a string.
	KeepsBytes bool

	program *Program
	// supply is nil in a slice of static values. References to scalars are then written
	// as literals, which arguments lists.
	supply    Supply
	arguments strings.Builder
	// substitutes replace some of the user's expressions.
	substitutes map[ast.Expr]ast.Expr

	decls []ast.Decl
	// names make new references to what has been included, since syntax cannot be shared.
	names    map[sliced]func() ast.Expr
	imports  map[string]string
	packages map[*build.Instance]int
	count    int
}

type sliced struct {
	v *Vertex
	// whole asks for a node's own conjuncts, where a list of its fields would do.
	whole bool
}

// NewSlice returns an empty slice. supply may be nil.
func NewSlice(p *Program, supply Supply) *Slice {
	return &Slice{
		program: p, supply: supply,
		names: map[sliced]func() ast.Expr{}, imports: map[string]string{}, packages: map[*build.Instance]int{},
	}
}

// Value has CUE evaluate a static vertex.
func Value(v *Vertex) cue.Value {
	s := NewSlice(v.program, nil)
	return s.evaluate(s.reference(v))
}

func valueOf(x closure) cue.Value {
	s := NewSlice(x.env.program, nil)
	return s.evaluate(s.expr(x))
}

// Add includes v. It returns the field of the program that is a struct or a list, and has
// v under its own label if v exists.
func (s *Slice) Add(v *Vertex) cue.Selector {
	x := s.reference(v)
	if selected, ok := x.(*ast.IndexExpr); ok {
		x = selected.X
	} else {
		x = ast.NewStruct(&ast.Field{Label: convert.Label(v.Label.Name), Value: x})
	}
	s.count++
	name := diag.Generated + "result" + strconv.Itoa(s.count)
	s.decls = append(s.decls, declare(name, x))
	return cue.Str(name)
}

// Build evaluates the program. It does not touch the analysis, so it needs no lock. Each
// program has a context of its own, since a context keeps the files built in it.
func (s *Slice) Build() cue.Value {
	file := &ast.File{}
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		spec := ast.NewImport(ast.NewIdent(s.imports[path]), path)
		file.Decls = append(file.Decls, &ast.ImportDecl{Specs: []*ast.ImportSpec{spec}})
	}
	file.Decls = append(file.Decls, s.decls...)
	astutil.Resolve(file, func(token.Pos, string, ...any) {})
	return cuecontext.New().BuildFile(file)
}

func (s *Slice) evaluate(x ast.Expr) cue.Value {
	if len(s.decls)+len(s.imports) == 0 {
		// CUE panics if a test against _|_ is not within a value, hence the list.
		return convert.Lookup(s.program.decider.context.BuildExpr(ast.NewList(x)), cue.Index(0))
	}
	name := s.fresh(false)
	s.decls = append(s.decls, declare(name, x))
	return convert.Lookup(s.Build(), cue.Str(name))
}

func (s *Slice) fresh(isDefinition bool) string {
	s.count++
	if isDefinition {
		return "#" + diag.Generated + strconv.Itoa(s.count)
	}
	return diag.Generated + strconv.Itoa(s.count)
}

func declare(name string, value ast.Expr) ast.Decl {
	return &ast.Field{Label: ast.NewIdent(name), Value: value}
}

// reference returns an expression for the value of v.
func (s *Slice) reference(v *Vertex) ast.Expr { return s.include(sliced{v: v}) }

func (s *Slice) include(key sliced) ast.Expr {
	if name := s.names[key]; name != nil {
		return name()
	}
	v := key.v
	if v.expand(); needsParent(v) {
		if x := sureLiteral(v); x != nil && isCertain(v) {
			return x
		}
		parent := sliced{v.Parent, v.Parent.Role == RoleNode}
		s.names[key] = func() ast.Expr { return s.selector(s.include(parent), v.Label) }
		return s.names[key]()
	}
	name := s.fresh(v.inDefinition)
	if ast.IsValidIdent(diag.Generated + v.Label.Name) {
		// CUE's messages quote references; diag.Reason leaves this part of the name.
		name += diag.Generated + v.Label.Name
	}
	s.names[key] = func() ast.Expr { return ast.NewIdent(name) }
	var decls []ast.Decl
	switch {
	case firstAbsent(v) != nil:
		decls = []ast.Decl{declare(name, s.selector(ast.NewStruct(), Field(v.Label.Name)))}
	case !key.whole && v.Role != Ordinary && v.Role != RoleSecret || v.placedAs != nil:
		decls = []ast.Decl{declare(name, s.view(v))}
	case v.Parent != nil && v.Presence() != Present || slices.ContainsFunc(v.conjuncts, conjunct.isGuarded):
		s.names[key] = func() ast.Expr { return s.selector(ast.NewIdent(name), Field(v.Label.Name)) }
		decls = s.conjuncts(name, v, true)
	default:
		decls = s.conjuncts(name, v, false)
	}
	// CUE evaluates in the order of declaration, and sees a struct's errors only if it has
	// finished with it before selecting from it. So v comes after what it refers to.
	s.decls = append(s.decls, decls...)
	return s.names[key]()
}

// needsParent reports whether v can only be had by evaluating its parent.
func needsParent(v *Vertex) bool { return needsParentBut(v, func(*guard) bool { return false }) }

// needsParentBut is needsParent as if some guards were decided.
func needsParentBut(v *Vertex, decided func(*guard) bool) bool {
	if v.Parent == nil || v.Role != Ordinary || v.Label.class == wildcard || v.standsFor != nil {
		return false
	}
	if isWithinBroken(v) {
		return true
	}
	unconditional := false
	standsAlone := func(g *guard) bool { return g.kind == guardIf || decided(g) }
	for _, c := range v.conjuncts {
		if c.isOpaque() && !c.isReplaced() || !all(c.guards, standsAlone) {
			return true
		}
		unconditional = unconditional || c.isRegular() && c.source == nil && !c.isGuarded()
	}
	for up := v.Parent; unconditional && up.Parent != nil; up = up.Parent {
		if up.Presence() == Maybe {
			return true
		}
	}
	return false
}

// sureLiteral returns a literal that v is sure to be, whichever side of a disjunction
// wins, or nil.
func sureLiteral(v *Vertex) ast.Expr {
	if v.expansion == nil || !all(v.parts, func(p conjunct) bool { return p.source == nil && p.hasOnlyChoices() }) {
		return nil
	}
	for _, p := range v.parts {
		if is[*ast.BasicLit](p) && !p.isGuarded() && p.isRegular() && !isWithinBroken(v) {
			return p.expr
		}
	}
	return nil
}

func (s *Slice) selector(x ast.Expr, name Label) ast.Expr {
	switch name.class {
	case element:
		return &ast.IndexExpr{X: x, Index: ast.NewLit(token.INT, name.Name)}
	case regular, wildcard:
		return &ast.IndexExpr{X: x, Index: ast.NewString(name.Name)}
	default:
		return &ast.SelectorExpr{X: x, Sel: s.label(name)}
	}
}

func (s *Slice) label(name Label) ast.Label {
	if name.isData() || name.class == wildcard {
		return convert.Label(name.Name)
	}
	return ast.NewIdent(s.qualify(name.Name, name.pkg))
}

// qualify keeps the hidden names of different packages apart in one program.
func (s *Slice) qualify(name string, pkg *build.Instance) string {
	// A name that starts with two underscores is CUE's own.
	if name == "_" || name[0] != '_' || name[1] == '_' || pkg == s.program.Files.Main {
		return name
	}
	if _, ok := s.packages[pkg]; !ok {
		s.packages[pkg] = len(s.packages)
	}
	return fmt.Sprint(name, diag.Generated, s.packages[pkg])
}

// view lists the fields of a node, or of what holds nodes, one by one.
func (s *Slice) view(v *Vertex) ast.Expr {
	view, outputs := &ast.StructLit{}, Field("outputs")
	if v.placedAs != nil {
		value := s.reference(v.placedAs.Child(outputs))
		view.Elts = append(view.Elts, &ast.Field{Label: s.label(outputs), Value: value})
	}
	children := v.Children()
	if v.Role == RoleNodes {
		children = inOrder(v, v.Members())
	}
	for _, child := range children {
		if !isDeclared(child) || v.placedAs != nil && child.Label == outputs {
			continue
		}
		var decl ast.Decl = &ast.Field{Label: s.label(child.Label), Value: s.reference(child)}
		if child.Presence() == Maybe {
			decl = conditional(&ast.BinaryExpr{X: s.reference(child), Op: token.NEQ, Y: &ast.BottomLit{}}, decl)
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

// conjuncts declares the conjuncts of v under name. Wrapped, they go in a struct with one
// field, which their conditions may leave out. Those that came out of a definition go in
// a definition for each group, so that they stay closed.
func (s *Slice) conjuncts(name string, v *Vertex, wrapped bool) []ast.Decl {
	decls, groups := []ast.Decl{declare(name, ast.NewIdent("_"))}, map[int32]string{}
	if wrapped {
		decls = append(decls, declare(name, ast.NewStruct()))
	}
	for _, c := range v.conjuncts {
		if c.isSchema() && c.source == nil && hasTwoDefaults(v) {
			c.expr = withoutDefault(c.expr)
		}
		value := s.conjunct(c)
		if value == nil {
			continue
		}
		if wrapped {
			var decl ast.Decl = &ast.Field{Label: convert.Label(v.Label.Name), Constraint: c.constraint, Value: value}
			for _, g := range slices.Backward(c.guards) {
				decl = conditional(s.expr(g.closure), decl)
			}
			value = &ast.StructLit{Elts: []ast.Decl{decl}}
		}
		if v.inDefinition || !staysClosed(v, c.group) {
			decls = append(decls, declare(name, value))
			continue
		}
		if groups[c.group] == "" {
			groups[c.group] = s.fresh(true)
			decls = append(decls, declare(name, ast.NewIdent(groups[c.group])))
		}
		if wrapped {
			decls = append(decls, declare(groups[c.group], ast.NewStruct(&ast.Ellipsis{})))
		}
		decls = append(decls, declare(groups[c.group], value))
	}
	return decls
}

// staysClosed reports whether a group of conjuncts came out of a definition, and says
// which fields are allowed.
func staysClosed(v *Vertex, group int32) bool {
	return group != 0 && slices.ContainsFunc(v.conjuncts, func(c conjunct) bool {
		if c.group != group || !c.closed || c.source != nil {
			return false
		}
		binary, ok := unparen(c.expr).(*ast.BinaryExpr)
		return isContainer(c) || ok && binary.Op == token.OR
	})
}

// conjunct returns nil for one that adds nothing.
func (s *Slice) conjunct(c conjunct) ast.Expr {
	switch from := c.source; {
	case from == nil:
		return s.expr(c.closure)
	case from.link != nil:
		return s.reference(from.link)
	case from.whole != nil:
		return nil
	}
	var value ast.Expr
	if s.supply != nil {
		value = s.supply(sourceOf(c))
	}
	if c.source.under == "" {
		return value
	}
	if value == nil {
		value = ast.NewIdent("_")
	}
	return ast.NewStruct(ast.NewString(c.source.under), value)
}
