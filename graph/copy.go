package graph

import (
	"strconv"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// A copier copies an expression into a lifted program. A reference to something
// outside the expression becomes a reference to that vertex, lifted in turn.
type copier struct {
	*lifter
	env *frame
	// inside holds the scopes that are part of the expression.
	inside map[ast.Node]bool
}

func (l *lifter) expr(x closure) ast.Expr {
	c := copier{lifter: l, env: x.env, inside: map[ast.Node]bool{}}
	return c.copy(x.expr)
}

// isOutside reports whether x needs none of the scopes being copied.
func (c copier) isOutside(x ast.Expr) bool {
	outside := true
	if len(c.inside) > 0 {
		ast.Walk(x, func(n ast.Node) bool {
			if id, ok := n.(*ast.Ident); ok {
				_, isValueAlias := id.Node.(*ast.Alias)
				outside = outside && (isValueAlias && !c.inside[id.Node] || !isValueAlias && !c.inside[id.Scope])
			}
			return outside
		}, nil)
	}
	return outside
}

// replacement returns what the analysis has made of x, or nil.
func (c copier) replacement(x ast.Expr) ast.Expr {
	switch e := x.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr:
		if c.isOutside(x) {
			if v := c.a.resolve(closure{x, c.env}); v != nil {
				return &ast.ParenExpr{Lparen: x.Pos(), X: c.reference(v)}
			}
		}
	case *ast.BinaryExpr:
		if existenceOperand(e) != nil && c.isOutside(x) {
			if result, ok := c.a.existence(e, c.env); ok {
				return ast.NewBool(result)
			}
		}
	case *ast.CallExpr:
		if calleeName(e, c.env) == "len" && c.isOutside(x) {
			if n, ok := c.a.length(e, c.env); ok {
				return ast.NewLit(token.INT, strconv.Itoa(n))
			}
		}
	}
	return nil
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
		return &ast.Interpolation{Elts: c.all(x.Elts)}
	case *ast.ParenExpr:
		return &ast.ParenExpr{Lparen: x.Lparen, X: c.copy(x.X), Rparen: x.Rparen}
	case *ast.SelectorExpr:
		return &ast.SelectorExpr{X: c.copy(x.X), Sel: c.fieldLabel(x.Sel)}
	case *ast.IndexExpr:
		return &ast.IndexExpr{X: c.copy(x.X), Lbrack: x.Lbrack, Index: c.copy(x.Index), Rbrack: x.Rbrack}
	case *ast.SliceExpr:
		return &ast.SliceExpr{X: c.copy(x.X), Lbrack: x.Lbrack, Low: c.copy(x.Low), High: c.copy(x.High), Rbrack: x.Rbrack}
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
	panic(c.a.errorf(x.Pos(), "this syntax is not supported"))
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
		if c.imports[path] == "" {
			c.imports[path] = c.fresh(false)
		}
		return &ast.Ident{NamePos: id.NamePos, Name: c.imports[path]}
	}
	return &ast.Ident{NamePos: id.NamePos, Name: c.qualify(id.Name, c.env.pkg)}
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
		switch decl := decl.(type) {
		case *ast.Field:
			leave := c.within(decl)
			copied.Elts = append(copied.Elts, &ast.Field{Label: c.fieldLabel(decl.Label), Constraint: decl.Constraint, Value: c.copy(decl.Value)})
			leave()
		case *ast.LetClause:
			copied.Elts = append(copied.Elts, &ast.LetClause{Let: decl.Let, Ident: c.ident(decl.Ident), Expr: c.copy(decl.Expr)})
		case *ast.EmbedDecl:
			copied.Elts = append(copied.Elts, &ast.EmbedDecl{Expr: c.copy(decl.Expr)})
		case *ast.Ellipsis:
			copied.Elts = append(copied.Elts, &ast.Ellipsis{Ellipsis: decl.Ellipsis})
		case *ast.Comprehension:
			copied.Elts = append(copied.Elts, c.comprehension(decl))
		}
	}
	return copied
}

func (c copier) comprehension(x *ast.Comprehension) *ast.Comprehension {
	copied := &ast.Comprehension{}
	for _, clause := range x.Clauses {
		switch clause := clause.(type) {
		case *ast.IfClause:
			copied.Clauses = append(copied.Clauses, &ast.IfClause{If: clause.If, Condition: c.copy(clause.Condition)})
		case *ast.LetClause:
			copied.Clauses = append(copied.Clauses, &ast.LetClause{Let: clause.Let, Ident: c.ident(clause.Ident), Expr: c.copy(clause.Expr)})
		case *ast.ForClause:
			copied.Clauses = append(copied.Clauses, &ast.ForClause{
				For: clause.For, Key: c.ident(clause.Key), Value: c.ident(clause.Value), Source: c.copy(clause.Source),
			})
		}
		c.inside[clause] = true
	}
	copied.Value = c.copy(x.Value)
	for _, clause := range x.Clauses {
		delete(c.inside, clause)
	}
	return copied
}
