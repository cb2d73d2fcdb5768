package analysis

import (
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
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
	return strings.TrimPrefix(name, "__")
}

// onlyConstrains reports whether a builtin is a validator that adds no member.
func onlyConstrains(callee string) bool {
	return slices.Contains([]string{
		"matchN", "matchIf", "error", "struct.MinFields", "struct.MaxFields",
		"list.MinItems", "list.MaxItems", "list.UniqueItems", "list.MatchN",
		"strings.MinRunes", "strings.MaxRunes",
	}, callee)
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

// isComputation reports whether x is a literal, or an operation that gives a scalar.
func isComputation(x ast.Expr) bool {
	switch x := x.(type) {
	case *ast.BasicLit, *ast.BottomLit, *ast.Interpolation, *ast.UnaryExpr:
		return true
	case *ast.BinaryExpr:
		return x.Op != token.AND && x.Op != token.OR
	}
	return false
}

// operandsOf returns what an operation, a call, a slice or an index is applied to.
func operandsOf(x ast.Expr) []ast.Expr {
	switch x := x.(type) {
	case *ast.Interpolation:
		return x.Elts
	case *ast.UnaryExpr:
		return []ast.Expr{x.X}
	case *ast.BinaryExpr:
		return []ast.Expr{x.X, x.Y}
	case *ast.SliceExpr:
		return slices.DeleteFunc([]ast.Expr{x.X, x.Low, x.High}, func(bound ast.Expr) bool { return bound == nil })
	case *ast.CallExpr:
		return append([]ast.Expr{x.Fun}, x.Args...)
	case *ast.IndexExpr:
		return []ast.Expr{x.X, x.Index}
	}
	return nil
}

// passesValuesOn reports whether a builtin's result may hold its arguments' members
// as they are, with hidden fields and defaults.
func passesValuesOn(callee string) bool {
	return callee == "or" || callee == "and" || strings.HasPrefix(callee, "list.")
}

// isTemplate reports whether a builtin unifies an argument with other values, as
// list.Sort fills x and y of {x: {}, y: {}, less: x.age < y.age}.
func isTemplate(callee string, isLast bool) bool {
	switch callee {
	case "matchN", "matchIf":
		return true
	case "list.Sort", "list.SortStable", "list.IsSorted", "list.MatchN",
		"encoding/json.Validate", "encoding/yaml.Validate", "encoding/yaml.ValidatePartial":
		return isLast
	}
	return false
}

// matchesAll reports whether a pattern is [string] or [_].
func matchesAll(pattern closure) bool {
	id, ok := pattern.expr.(*ast.Ident)
	return ok && id.Scope == nil && (id.Name == "string" || id.Name == "_")
}
