package refdoc

import (
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/token"
)

// A row describes one field, in Markdown.
type row struct{ path, typ, fallback, about string }

// rows lists the fields below a path. open names the definitions being expanded.
func (lib *library) rows(path string, expr ast.Node, open []string) []row {
	switch expr := expr.(type) {
	case *ast.Ident:
		if definition := lib.definitions[expr.Name]; definition != nil && link(expr.Name) == "" && !slices.Contains(open, expr.Name) {
			return lib.rows(path, definition.Value, append(slices.Clip(open), expr.Name))
		}
	case *ast.ParenExpr:
		return lib.rows(path, expr.X, open)
	case *ast.EmbedDecl:
		return lib.rows(path, expr.Expr, open)
	case *ast.BinaryExpr:
		return slices.Concat(lib.rows(path, expr.X, open), lib.rows(path, expr.Y, open))
	case *ast.ListLit:
		return lib.rows(path+"[]", element(expr), open)
	case *ast.StructLit:
		if isNode(expr) {
			return nil
		}
		var rows []row
		for _, decl := range expr.Elts {
			rows = append(rows, lib.rows(path, decl, open)...)
		}
		return rows
	case *ast.Field:
		return lib.fieldRows(path, expr, open)
	}
	return nil
}

func (lib *library) fieldRows(path string, field *ast.Field, open []string) []row {
	name := label(field)
	if isPattern(field) {
		return lib.rows(path+".NAME", field.Value, open)
	}
	if name == "" || name[0] == '_' || name[0] == '#' {
		return nil
	}
	r := row{path: strings.TrimPrefix(path+"."+name, "."), typ: lib.describe(field.Value, nil), about: comment(field)}
	for _, choice := range choices(field.Value) {
		if marked, ok := choice.(*ast.UnaryExpr); ok && marked.Op == token.MUL {
			r.fallback = source(marked.X)
		}
	}
	if field.Constraint == token.NOT {
		r.fallback = "required"
	}
	return append([]row{r}, lib.rows(r.path, field.Value, open)...)
}

// describe puts a type into words.
func (lib *library) describe(expr ast.Node, open []string) string {
	switch expr := expr.(type) {
	case nil:
		return "any"
	case *ast.Ident:
		return lib.describeName(expr.Name, open)
	case *ast.ParenExpr:
		return lib.describe(expr.X, open)
	case *ast.ListLit:
		return "list of " + lib.describe(element(expr), open)
	case *ast.StructLit:
		if isNode(expr) {
			return link("#Node")
		}
		if all := fields(expr.Elts); len(all) == 1 && isPattern(all[0]) {
			return "map of " + lib.describe(all[0].Value, open)
		}
		return "struct"
	case *ast.UnaryExpr:
		if expr.Op == token.MUL {
			return lib.describe(expr.X, open)
		}
	case *ast.BinaryExpr:
		if expr.Op == token.OR {
			return lib.describeChoice(choices(expr), open)
		}
		return lib.describe(expr.X, open) + ", " + lib.describe(expr.Y, open)
	}
	return source(expr)
}

func (lib *library) describeName(name string, open []string) string {
	switch definition := lib.definitions[name]; {
	case name == "_":
		return "any"
	case name == "#Duration":
		return "duration, such as `\"1h30m\"`"
	case link(name) != "":
		return link(name)
	case definition != nil && !slices.Contains(open, name):
		return lib.describe(definition.Value, append(slices.Clip(open), name))
	default:
		return name
	}
}

// describeChoice leaves out a default, unless the choice is between fixed values.
func (lib *library) describeChoice(all []ast.Expr, open []string) string {
	fixed := slices.ContainsFunc(all, func(choice ast.Expr) bool { _, ok := choice.(*ast.BasicLit); return ok })
	var words []string
	for _, choice := range all {
		if marked, ok := choice.(*ast.UnaryExpr); ok && marked.Op == token.MUL && !fixed {
			continue
		}
		if word := lib.describe(choice, open); !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}

// isNode recognises the struct that picks a schema from #Kinds.
func isNode(body *ast.StructLit) bool {
	return slices.ContainsFunc(body.Elts, func(decl ast.Decl) bool {
		_, computed := decl.(*ast.Comprehension)
		return computed && strings.Contains(source(body), "#Kinds")
	})
}

func link(definition string) string {
	for _, t := range topics() {
		if t.definition == definition {
			return "[" + t.noun + "](" + t.page + ")"
		}
	}
	return ""
}

func choices(expr ast.Expr) []ast.Expr {
	if or, ok := expr.(*ast.BinaryExpr); ok && or.Op == token.OR {
		return append(choices(or.X), choices(or.Y)...)
	}
	return []ast.Expr{expr}
}

// element returns the type of a list's last element, or nil for any.
func element(list *ast.ListLit) ast.Node {
	if len(list.Elts) == 0 {
		return nil
	}
	last := list.Elts[len(list.Elts)-1]
	if rest, ok := last.(*ast.Ellipsis); ok {
		return rest.Type
	}
	return last
}

func fields(decls []ast.Decl) []*ast.Field {
	var found []*ast.Field
	for _, decl := range decls {
		if field, ok := decl.(*ast.Field); ok {
			found = append(found, field)
		}
	}
	return found
}

func isPattern(field *ast.Field) bool {
	_, ok := field.Label.(*ast.ListLit)
	return ok
}

// label is empty for a field whose name is a pattern or is computed.
func label(field *ast.Field) string {
	name, _, _ := ast.LabelName(field.Label)
	return name
}

func comment(field *ast.Field) string {
	var text string
	for _, group := range ast.Comments(field) {
		text += group.Text()
	}
	return strings.TrimSpace(text)
}

func source(node ast.Node) string {
	text, err := format.Node(node)
	if err != nil {
		return "" // What was parsed can be formatted.
	}
	return "`" + string(text) + "`"
}
