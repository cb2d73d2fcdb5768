package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
)

// packages are those that a Formula may use, with their import paths.
func packages() map[string]string {
	return map[string]string{
		"base64": "encoding/base64", "hex": "encoding/hex", "json": "encoding/json", "yaml": "encoding/yaml",
		"list": "list", "md5": "crypto/md5", "sha1": "crypto/sha1", "sha256": "crypto/sha256", "strings": "strings",
		"strconv": "strconv",
	}
}

// IsReserved reports whether the file gives a name a meaning of its own. A field of that
// name would capture references to it, unless its label is quoted.
func IsReserved(name string) bool {
	const others = "nodes secrets settings todo len error string bool number int div mod quo rem " +
		"null true false for in if let else try fallback otherwise package import func"
	return packages()[name] != "" || slices.Contains(strings.Fields(others), name) || !isIdentifier(name)
}

func isIdentifier(name string) bool {
	return ast.IsValidIdent(name) && !strings.ContainsAny(name[:1], "_#$")
}

// A printer turns values into syntax, and collects what they refer to.
type printer struct {
	// names has the label of each *Tag, *Secret and *Todo, and of each Named by its identity.
	names   map[any]string
	imports map[string]bool
	// bound has the variables of the comprehensions that are open.
	bound []Bound
	// depth is the indentation of the lines inside a multi-line string.
	depth int
	err   error
}

func (p *printer) label(name string) ast.Label {
	if IsReserved(name) || slices.Contains(p.bound, Bound(name)) {
		return ast.NewString(name)
	}
	return ast.NewIdent(name)
}

func (p *printer) expr(value any) ast.Expr {
	switch value := value.(type) {
	case nil:
		return ast.NewNull()
	case bool:
		return ast.NewBool(value)
	case json.Number:
		return p.parse(string(value))
	case string:
		return p.text(Text{value})
	case Text:
		return p.text(value)
	case []any:
		return p.list(value)
	case map[string]any:
		return p.fields(value, slices.Sorted(maps.Keys(value)))
	case Formula:
		return p.formula(value)
	case Select:
		return p.selection(p.expr(value.From), value.Key)
	case Bound:
		return ast.NewIdent(string(value))
	case Named:
		return ast.NewIdent(p.names[Identity(value)])
	case Output:
		return ast.NewSel(p.selection(ast.NewIdent("nodes"), string(value)), "outputs")
	case *Tag:
		return p.selection(ast.NewIdent("settings"), p.names[value])
	case *Todo:
		return p.selection(ast.NewIdent("todo"), p.names[value])
	case *Secret:
		return ast.NewSel(p.selection(ast.NewIdent("secrets"), p.names[value]), "value")
	}
	p.err = fmt.Errorf("a value of the type %T cannot be written as CUE", value)
	return ast.NewNull()
}

func (p *printer) parse(text string) ast.Expr {
	parsed, err := parser.ParseExpr("", text)
	if err != nil {
		p.err = fmt.Errorf("writing %s as CUE: %w", text, err)
		return ast.NewNull()
	}
	ast.SetRelPos(parsed, token.NoRelPos)
	return parsed
}

func (p *printer) selection(from ast.Expr, key any) ast.Expr {
	if name, _ := key.(string); !IsReserved(name) {
		return ast.NewSel(operand(from), name)
	}
	return &ast.IndexExpr{X: operand(from), Index: p.expr(key)}
}

func operand(expr ast.Expr) ast.Expr {
	switch expr.(type) {
	case *ast.BinaryExpr, *ast.UnaryExpr:
		return &ast.ParenExpr{X: expr}
	}
	return expr
}

func (p *printer) formula(f Formula) ast.Expr {
	outer := p.bound
	defer func() { p.bound = outer }()
	for _, arg := range f.Args {
		if name, ok := arg.(Bound); ok {
			p.bound = append(slices.Clone(p.bound), name)
		}
	}
	replaced := astutil.Apply(p.parse(f.Form), nil, func(c astutil.Cursor) bool {
		name, ok := c.Node().(*ast.Ident)
		if !ok {
			return true
		}
		if path := packages()[name.Name]; path != "" {
			p.imports[path] = true
		}
		if number, isArg := strings.CutPrefix(name.Name, "$"); isArg {
			i, _ := strconv.Atoi(number)
			arg := p.expr(f.Args[i])
			if c.Parent() != nil {
				switch c.Parent().Node().(type) {
				case *ast.BinaryExpr, *ast.UnaryExpr, *ast.SelectorExpr, *ast.IndexExpr:
					arg = operand(arg)
				case *ast.CallExpr:
					if fields, ok := arg.(*ast.StructLit); ok {
						fields.Lbrace = token.NoSpace.Pos()
					}
				}
			}
			c.Replace(arg)
		}
		return true
	})
	return replaced.(ast.Expr)
}

// text quotes the whole with a placeholder for each symbolic part, and cuts the result there.
func (p *printer) text(parts Text) ast.Expr {
	placeholder := "PART"
	for slices.ContainsFunc(parts, func(part any) bool { text, _ := part.(string); return strings.Contains(text, placeholder) }) {
		placeholder += "X"
	}
	placeholder = "<" + placeholder + ">"
	var whole strings.Builder
	var inserts []ast.Expr
	for _, part := range parts {
		text, isString := part.(string)
		if !isString {
			text, inserts = placeholder, append(inserts, p.expr(part))
		}
		whole.WriteString(text)
	}
	if len(parts) == 1 && parts[0] == any(unitField) {
		return inserts[0]
	}
	form := literal.String
	if strings.Contains(strings.TrimSuffix(whole.String(), "\n"), "\n") {
		form = form.WithTabIndent(p.depth + 1)
	}
	quoted := form.Quote(whole.String())
	if len(inserts) == 0 {
		return ast.NewLit(token.STRING, quoted)
	}
	opening := `\` + quoted[:strings.IndexByte(quoted, '"')] + "("
	interpolation := &ast.Interpolation{}
	for i, piece := range strings.Split(quoted, placeholder) {
		if i > 0 {
			piece = ")" + piece
		}
		if i == len(inserts) {
			interpolation.Elts = append(interpolation.Elts, ast.NewLit(token.STRING, piece))
		} else {
			interpolation.Elts = append(interpolation.Elts, ast.NewLit(token.STRING, piece+opening), inserts[i])
		}
	}
	return interpolation
}

func (p *printer) list(values []any) ast.Expr {
	const widest = 70
	width := 0
	Walk(values, func(part any) {
		switch part := part.(type) {
		case string:
			width += len(part) + 4
		case map[string]any:
			width += widest
		case Output, *Secret, *Tag, Named:
			width += widest / 3
		default:
			width += 4
		}
	})
	list := &ast.ListLit{}
	broken := width > widest && len(values) > 1
	if broken {
		list.Rbrack = token.Newline.Pos()
		defer p.indent()()
	}
	for _, value := range values {
		element := p.expr(value)
		if inner, ok := element.(*ast.StructLit); ok {
			inner.Lbrace = token.NoSpace.Pos()
		}
		if broken {
			ast.SetRelPos(element, token.Newline)
		}
		list.Elts = append(list.Elts, element)
	}
	return list
}

func (p *printer) indent() (undo func()) {
	p.depth++
	return func() { p.depth-- }
}

// fields writes a struct with a field to a line. One with a single field has no braces.
func (p *printer) fields(values map[string]any, order []string) *ast.StructLit {
	if len(order) == 1 {
		return &ast.StructLit{Elts: []ast.Decl{&ast.Field{Label: p.label(order[0]), Value: p.expr(values[order[0]])}}}
	}
	defer p.indent()()
	var fields []ast.Decl
	for _, name := range order {
		fields = append(fields, &ast.Field{Label: p.label(name), Value: p.expr(values[name])})
	}
	return block(fields...)
}

func block(fields ...ast.Decl) *ast.StructLit {
	if len(fields) == 0 {
		return &ast.StructLit{Lbrace: token.Blank.Pos(), Rbrace: token.NoSpace.Pos()}
	}
	for _, field := range fields {
		ast.SetRelPos(field, token.Newline)
	}
	return &ast.StructLit{Lbrace: token.Blank.Pos(), Elts: fields, Rbrace: token.Newline.Pos()}
}
