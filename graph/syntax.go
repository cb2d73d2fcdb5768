package graph

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
	"golang.org/x/text/unicode/norm"
)

func unalias(x ast.Expr) ast.Expr {
	if alias, ok := x.(*ast.Alias); ok {
		return alias.Expr
	}
	return x
}

func unparen(x ast.Expr) ast.Expr {
	for {
		paren, ok := x.(*ast.ParenExpr)
		if !ok {
			return x
		}
		x = paren.X
	}
}

func labelExpr(l ast.Label) ast.Expr {
	x, _ := l.(ast.Expr)
	return unalias(x)
}

// staticLabel returns a label that is written out, and not computed or a pattern.
func staticLabel(l ast.Label, pkg *build.Instance) (label, bool) {
	switch x := labelExpr(l).(type) {
	case *ast.Ident:
		return identLabel(x.Name, pkg), true
	case *ast.BasicLit:
		if name, err := literal.Unquote(x.Value); err == nil {
			return field(norm.NFC.String(name)), true
		}
		return field(x.Value), true
	}
	return label{}, false
}

// stringLabel writes a label exactly. CUE normalises a quoted label's Unicode,
// and not a computed one's.
func stringLabel(name string) ast.Label {
	if norm.NFC.IsNormalString(name) {
		return ast.NewString(name)
	}
	return &ast.ParenExpr{X: ast.NewString(name)}
}

// hasAlias reports whether a pattern names its label or its field.
func hasAlias(f *ast.Field) bool {
	list, ok := f.Label.(*ast.ListLit)
	return !ok || unalias(list.Elts[0]) != list.Elts[0]
}

// isEmbedding reports whether a declaration embeds a value, if only under a clause.
func isEmbedding(decl ast.Decl) bool {
	switch decl := decl.(type) {
	case *ast.EmbedDecl:
		return true
	case *ast.Comprehension:
		body, ok := decl.Value.(*ast.StructLit)
		return !ok || slices.ContainsFunc(body.Elts, isEmbedding)
	}
	return false
}

// isEmbeddingOnly reports whether a struct literal merely wraps other values.
func isEmbeddingOnly(lit *ast.StructLit) bool {
	embeds := false
	for _, decl := range lit.Elts {
		switch decl := decl.(type) {
		case *ast.EmbedDecl:
			embeds = true
		case *ast.Field:
			if l, ok := staticLabel(decl.Label, nil); !ok || l.class == regular {
				return false
			}
		}
	}
	return embeds
}

func importPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value)
	return path
}

// builtinPackage returns the path of the standard package that x names, or "".
func builtinPackage(x ast.Expr, env *frame) string {
	if id, ok := x.(*ast.Ident); ok {
		if spec, ok := id.Node.(*ast.ImportSpec); ok && env.pkg.LookupImport(importPath(spec)) == nil {
			return importPath(spec)
		}
	}
	return ""
}

// isBuiltin reports whether x is a name that CUE itself defines.
func isBuiltin(x ast.Expr, env *frame) bool {
	switch x := x.(type) {
	case *ast.Ident:
		if _, ok := x.Node.(*ast.ImportSpec); ok {
			return builtinPackage(x, env) != ""
		}
		return x.Scope == nil
	case *ast.SelectorExpr:
		return builtinPackage(x.X, env) != ""
	}
	return false
}

// calleeName gives "len" or "strings.Join", and "" for what is not a builtin.
func calleeName(call *ast.CallExpr, env *frame) string {
	if !isBuiltin(call.Fun, env) {
		return ""
	}
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		name, _, _ := ast.LabelName(selector.Sel)
		return builtinPackage(selector.X, env) + "." + name
	}
	name, _, _ := ast.LabelName(call.Fun.(*ast.Ident))
	return name
}

// isValidator reports whether a builtin only constrains, and adds no member.
func isValidator(name string) bool {
	return slices.Contains([]string{
		"matchN", "matchIf", "error", "struct.MinFields", "struct.MaxFields",
		"list.MinItems", "list.MaxItems", "list.UniqueItems", "list.MatchN",
		"strings.MinRunes", "strings.MaxRunes",
	}, name)
}

// existenceOperand returns x of `x != _|_` or `x == _|_`, or nil.
func existenceOperand(x *ast.BinaryExpr) ast.Expr {
	if x.Op != token.EQL && x.Op != token.NEQ {
		return nil
	}
	if _, ok := unparen(x.Y).(*ast.BottomLit); ok {
		return x.X
	}
	if _, ok := unparen(x.X).(*ast.BottomLit); ok {
		return x.Y
	}
	return nil
}

func (c conjunct) isContainer() bool {
	if c.source != nil {
		return c.source.under != ""
	}
	switch c.expr.(type) {
	case *ast.StructLit, *ast.ListLit, *ast.Ellipsis:
		return true
	}
	return false
}

func (c conjunct) isList() bool {
	_, ok := c.expr.(*ast.ListLit)
	return ok && c.source == nil
}

// isNeutral reports whether a part is `_`.
func (c conjunct) isNeutral() bool {
	id, ok := c.expr.(*ast.Ident)
	return ok && c.source == nil && id.Name == "_"
}

func (c conjunct) isValidator() bool {
	call, ok := c.expr.(*ast.CallExpr)
	return ok && c.source == nil && isValidator(calleeName(call, c.env))
}

// isDefault reports whether a part is the mark of a default.
func (c conjunct) isDefault() bool {
	x, ok := c.expr.(*ast.UnaryExpr)
	return ok && x.Op == token.MUL
}

// isDefinite reports whether a part, if it has a value at all, has exactly one,
// which no other conjunct can add to.
func (c conjunct) isDefinite() bool {
	if c.source != nil {
		return c.isOpaque() && !c.isReplaced()
	}
	switch x := c.expr.(type) {
	case *ast.BasicLit, *ast.Interpolation, *ast.BinaryExpr:
		return true
	case *ast.UnaryExpr:
		return x.Op == token.SUB || x.Op == token.ADD || x.Op == token.NOT
	case *ast.ListLit:
		if len(x.Elts) == 0 {
			return true
		}
		_, isOpen := x.Elts[len(x.Elts)-1].(*ast.Ellipsis)
		return !isOpen
	}
	return false
}
