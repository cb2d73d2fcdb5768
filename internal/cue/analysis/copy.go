package analysis

import (
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// A copier copies an expression into a slice. A reference to something outside the
// expression becomes a reference to that vertex, which the slice includes in turn.
type copier struct {
	slice *Slice
	env   *frame
	// inside holds the scopes that are part of the expression.
	inside map[ast.Node]bool
}

func (s *Slice) expr(x closure) ast.Expr {
	c := copier{slice: s, env: x.env, inside: map[ast.Node]bool{}}
	return c.copy(x.expr)
}

// isOutside reports whether x needs none of the scopes being copied.
func (c copier) isOutside(x ast.Expr) bool {
	outside := true
	if len(c.inside) > 0 {
		ast.Walk(x, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok {
				scope := id.Scope
				if alias, ok := id.Node.(*ast.Alias); ok {
					scope = alias
				}
				outside = outside && !c.inside[scope]
			}
			return outside
		}, nil)
	}
	return outside
}

// replacement returns what the analysis has made of x, or nil.
func (c copier) replacement(x ast.Expr) ast.Expr {
	if substitute := c.slice.substitutes[x]; substitute != nil {
		return substitute
	}
	switch e := x.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if c.isOutside(x) {
			if v := resolve(closure{x, c.env}); v != nil {
				return c.referenceAt(x, v)
			}
		}
	case *ast.BinaryExpr:
		if existenceOperand(e) != nil && c.isOutside(x) {
			if result, ok := existence(e, c.env); ok {
				return c.argument(ast.NewBool(result))
			}
		}
	case *ast.CallExpr:
		if calleeName(e, c.env) == "len" && c.isOutside(x) {
			if n, ok := length(e, c.env); ok {
				return c.argument(ast.NewLit(token.INT, strconv.Itoa(n)))
			}
		}
	}
	return nil
}

// referenceAt refers to v in place of x. It keeps the position, by which CUE orders fields.
func (c copier) referenceAt(x ast.Expr, v *Vertex) ast.Expr {
	if c.slice.supply == nil && c.slice.substitutes == nil {
		if lit := c.slice.program.decider.inlined(v); lit != nil {
			return c.argument(lit)
		}
	}
	ref := c.slice.reference(v)
	if id, ok := leftmost(ref).(*ast.Ident); ok {
		id.NamePos = x.Pos()
	}
	if lit, ok := ref.(*ast.BasicLit); ok {
		return c.argument(lit)
	}
	return &ast.ParenExpr{Lparen: x.Pos(), X: ref}
}

// leftmost returns a of a.b[0].
func leftmost(x ast.Expr) ast.Expr {
	switch x := x.(type) {
	case *ast.IndexExpr:
		return leftmost(x.X)
	case *ast.SelectorExpr:
		return leftmost(x.X)
	}
	return x
}

// argument writes a literal in place of an expression.
func (c copier) argument(lit *ast.BasicLit) ast.Expr {
	c.slice.arguments.WriteString(lit.Value + "\x00")
	return &ast.ParenExpr{X: lit}
}

func (c copier) copy(x ast.Expr) ast.Expr {
	if replaced := c.replacement(x); replaced != nil {
		return replaced
	}
	switch x := x.(type) {
	case nil:
		return nil
	case *ast.BasicLit, *ast.BottomLit:
		return x
	case *ast.Ident:
		return c.ident(x)
	case *ast.Alias:
		defer c.within(x)()
		return &ast.Alias{Ident: c.ident(x.Ident), Expr: c.copy(x.Expr)}
	case *ast.Interpolation:
		return c.interpolation(x)
	case *ast.ParenExpr:
		return &ast.ParenExpr{Lparen: x.Lparen, X: c.copy(x.X), Rparen: x.Rparen}
	case *ast.SelectorExpr:
		return &ast.SelectorExpr{X: c.copy(x.X), Sel: c.fieldLabel(x.Sel)}
	case *ast.IndexExpr:
		return &ast.IndexExpr{X: c.copy(x.X), Lbrack: x.Lbrack, Index: c.copy(x.Index), Rbrack: x.Rbrack}
	case *ast.SliceExpr:
		return &ast.SliceExpr{
			X: c.copy(x.X), Lbrack: x.Lbrack, Low: c.copy(x.Low), High: c.copy(x.High), Rbrack: x.Rbrack,
		}
	case *ast.CallExpr:
		return &ast.CallExpr{Fun: c.copy(x.Fun), Lparen: x.Lparen, Args: c.all(x.Args), Rparen: x.Rparen}
	case *ast.UnaryExpr:
		return &ast.UnaryExpr{OpPos: x.OpPos, Op: x.Op, X: c.copy(x.X)}
	case *ast.BinaryExpr:
		return &ast.BinaryExpr{X: c.copy(x.X), OpPos: x.OpPos, Op: x.Op, Y: c.copy(x.Y)}
	case *ast.Ellipsis:
		return &ast.Ellipsis{Ellipsis: x.Ellipsis, Type: c.copy(x.Type)}
	case *ast.ListLit:
		return &ast.ListLit{Lbrack: x.Lbrack, Elts: c.all(x.Elts), Rbrack: x.Rbrack}
	case *ast.StructLit:
		return c.structure(x)
	case *ast.Comprehension:
		return c.comprehension(x)
	}
	panic(unsupported(c.slice.program, x))
}

func (c copier) within(scope ast.Node) (leave func()) {
	c.inside[scope] = true
	return func() { delete(c.inside, scope) }
}

func (c copier) all(list []ast.Expr) []ast.Expr {
	copies := make([]ast.Expr, len(list))
	for i, x := range list {
		copies[i] = c.copy(x)
	}
	return copies
}

func (c copier) ident(id *ast.Ident) *ast.Ident {
	if id == nil {
		return nil
	}
	if path := builtinPackage(id, c.env); path != "" {
		if c.slice.imports[path] == "" {
			c.slice.imports[path] = c.slice.fresh(false)
		}
		return &ast.Ident{NamePos: id.NamePos, Name: c.slice.imports[path]}
	}
	return &ast.Ident{NamePos: id.NamePos, Name: c.slice.qualify(id.Name, c.env.pkg)}
}

func (c copier) fieldLabel(l ast.Label) ast.Label {
	switch l := l.(type) {
	case *ast.Ident:
		return c.ident(l)
	case *ast.Alias:
		inner, _ := l.Expr.(ast.Label)
		copied, _ := c.fieldLabel(inner).(ast.Expr)
		return &ast.Alias{Ident: c.ident(l.Ident), Expr: copied}
	}
	x, _ := l.(ast.Expr)
	copied, _ := c.copy(x).(ast.Label)
	return copied
}

func (c copier) structure(lit *ast.StructLit) ast.Expr {
	defer c.within(lit)()
	copied := &ast.StructLit{Lbrace: lit.Lbrace, Rbrace: lit.Rbrace}
	for _, decl := range lit.Elts {
		if decl = c.decl(decl); decl != nil {
			copied.Elts = append(copied.Elts, decl)
		}
	}
	return copied
}

// decl returns nil for what has no bearing on values.
func (c copier) decl(decl ast.Decl) ast.Decl {
	switch decl := decl.(type) {
	case *ast.Field:
		defer c.within(decl)()
		return &ast.Field{Label: c.fieldLabel(decl.Label), Constraint: decl.Constraint, Value: c.copy(decl.Value)}
	case *ast.LetClause:
		return c.let(decl)
	case *ast.EmbedDecl:
		return &ast.EmbedDecl{Expr: c.copy(decl.Expr)}
	case *ast.Ellipsis:
		return &ast.Ellipsis{Ellipsis: decl.Ellipsis}
	case *ast.Comprehension:
		return c.comprehension(decl)
	case *ast.Attribute, *ast.CommentGroup, *ast.Package, *ast.ImportDecl:
		return nil
	}
	panic(unsupported(c.slice.program, decl))
}

func (c copier) let(x *ast.LetClause) *ast.LetClause {
	return &ast.LetClause{Let: x.Let, Ident: c.ident(x.Ident), Expr: c.copy(x.Expr)}
}

func (c copier) comprehension(x *ast.Comprehension) *ast.Comprehension {
	copied := &ast.Comprehension{}
	for _, clause := range x.Clauses {
		copied.Clauses = append(copied.Clauses, c.clause(clause))
		defer c.within(clause)()
	}
	copied.Value = c.copy(x.Value)
	return copied
}

func (c copier) clause(x ast.Clause) ast.Clause {
	switch x := x.(type) {
	case *ast.IfClause:
		return &ast.IfClause{If: x.If, Condition: c.copy(x.Condition)}
	case *ast.LetClause:
		return c.let(x)
	case *ast.ForClause:
		return &ast.ForClause{For: x.For, Key: c.ident(x.Key), Value: c.ident(x.Value), Source: c.copy(x.Source)}
	}
	panic(unsupported(c.slice.program, x))
}

// interpolation copies "\(x)". CUE would put U+FFFD for each byte of x that is not UTF-8.
func (c copier) interpolation(x *ast.Interpolation) ast.Expr {
	copied := &ast.Interpolation{Elts: c.all(x.Elts)}
	if open, _ := x.Quotes(); c.slice.KeepsBytes && strings.HasPrefix(strings.TrimLeft(open.Value, "#"), `"`) {
		for i := 1; i < len(copied.Elts); i += 2 {
			copied.Elts[i] = onlyText(copied.Elts[i])
		}
	}
	return copied
}

// onlyText writes `[for v in [x] if '\("\(v)")' == '\(v)' {v}][0]`, which is x, or
// an error if x does not survive being made a string.
func onlyText(x ast.Expr) ast.Expr {
	v := func() *ast.Ident { return ast.NewIdent(diag.Generated + "text") }
	quote := func(mark string, x ast.Expr) ast.Expr {
		open, end := ast.NewLit(token.STRING, mark+`\(`), ast.NewLit(token.STRING, ")"+mark)
		return &ast.Interpolation{Elts: []ast.Expr{open, x, end}}
	}
	survivors := ast.NewList(&ast.Comprehension{
		Clauses: []ast.Clause{
			&ast.ForClause{Value: v(), Source: ast.NewList(x)},
			&ast.IfClause{Condition: ast.NewBinExpr(token.EQL, quote("'", quote(`"`, v())), quote("'", v()))},
		},
		Value: ast.NewStruct(ast.Embed(v())),
	})
	return &ast.IndexExpr{X: survivors, Index: ast.NewLit(token.INT, "0")}
}
