package source

import (
	"fmt"
	"io/fs"
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/schemas"
)

const (
	// SchemaField is the hidden top-level field that holds the schemas.
	SchemaField = "_" + diag.Generated
	// schemaImportPath is where a user's module has a copy of the schemas.
	schemaImportPath = "github.com/orchestrate/orchestrate/schemas"
)

// settings are the reserved top-level fields, apart from nodes.
func settings() []string { return []string{"name", "state", "groups", "secrets", "orchestrate"} }

// schemaFile joins the embedded schemas into one file of the user's package,
// which applies them to the settings. The nodes are added once their kinds are
// known, which is far cheaper than having CUE choose.
func schemaFile() (*ast.File, error) {
	names, err := fs.Glob(schemas.FS(), "*.cue")
	if err != nil {
		return nil, err
	}
	file, all := &ast.File{Filename: diag.SchemaPrefix + "all"}, &ast.StructLit{}
	for _, name := range names {
		text, err := fs.ReadFile(schemas.FS(), name)
		if err != nil {
			return nil, err
		}
		parsed, err := parser.ParseFile(diag.SchemaPrefix+name, text)
		if err != nil {
			return nil, fmt.Errorf("reading the schema %s: %w", name, err)
		}
		for _, decl := range parsed.Decls {
			switch decl := decl.(type) {
			case *ast.ImportDecl:
				if decl.Specs = newImports(file, decl.Specs); len(decl.Specs) > 0 {
					file.Decls = append(file.Decls, decl)
				}
			case *ast.Field:
				trimSchema(decl)
				all.Elts = append(all.Elts, decl)
			}
		}
	}
	file.Decls = append(file.Decls, &ast.Field{Label: ast.NewIdent(SchemaField), Value: all})
	for _, name := range settings() {
		file.Decls = append(file.Decls, SchemaFor(name, "#Env", name))
	}
	ast.Walk(file, nil, func(n ast.Node) {
		switch n := n.(type) {
		case *ast.Ident:
			n.Node, n.Scope = nil, nil
		case *ast.StructLit:
			// `[string]: _` means `...`, but would put a definition of ours on each of the
			// user's values, and then CUE can lose the closedness of a disjunction there.
			if len(n.Elts) == 1 && allowsAnything(n.Elts[0]) {
				n.Elts = []ast.Decl{&ast.Ellipsis{}}
			}
		}
	})
	astutil.Resolve(file, func(token.Pos, string, ...any) {})
	return file, nil
}

func allowsAnything(decl ast.Decl) bool {
	f, ok := decl.(*ast.Field)
	if !ok {
		return false
	}
	isNamed := func(x ast.Expr, name string) bool { id, ok := x.(*ast.Ident); return ok && id.Name == name }
	pattern, ok := f.Label.(*ast.ListLit)
	return ok && isNamed(pattern.Elts[0], "string") && isNamed(f.Value, "_")
}

func newImports(file *ast.File, specs []*ast.ImportSpec) []*ast.ImportSpec {
	for have := range file.ImportSpecs() {
		specs = slices.DeleteFunc(specs, func(s *ast.ImportSpec) bool { return s.Path.Value == have.Path.Value })
	}
	return specs
}

// SchemaFor writes `name?: _Ω.definition[key]`.
func SchemaFor(name, definition, key string) *ast.Field {
	value := &ast.IndexExpr{X: ast.NewSel(ast.NewIdent(SchemaField), definition), Index: ast.NewString(key)}
	return &ast.Field{Label: convert.Label(name), Constraint: token.OPTION, Value: value}
}

// trimSchema drops what is there for the reference docs and for `cue vet`. A
// kind's typed outputs would read as [] or {} while they are unknown.
func trimSchema(f *ast.Field) {
	body, _ := f.Value.(*ast.StructLit)
	switch name, _, _ := ast.LabelName(f.Label); name {
	case "#Env":
		dropField(body, "nodes")
		for _, decl := range body.Elts {
			if setting, ok := decl.(*ast.Field); ok {
				setting.Constraint = token.ILLEGAL
			}
		}
	case "#Secret":
		// The value is a string, unless it is not UTF-8.
		for _, decl := range body.Elts {
			if value, ok := decl.(*ast.Field); ok && declares(decl, "value") {
				value.Value = ast.NewIdent("_")
			}
		}
	case "#Kinds":
		for _, decl := range body.Elts {
			if kind, ok := decl.(*ast.Field); ok {
				fields, _ := kind.Value.(*ast.StructLit)
				dropField(fields, "outputs")
			}
		}
	}
}

// neutralise keeps a user's copy of the schemas, which is there for editors and may be
// out of date, from being applied on top of ours.
func neutralise(file *ast.File) {
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.Field); ok {
			if name, _, _ := ast.LabelName(f.Label); name == "#Env" {
				f.Value = ast.NewStruct(&ast.Ellipsis{})
			} else {
				trimSchema(f)
			}
		}
	}
}

func dropField(lit *ast.StructLit, name string) {
	if lit != nil {
		lit.Elts = slices.DeleteFunc(lit.Elts, func(decl ast.Decl) bool { return declares(decl, name) })
	}
}

func declares(decl ast.Decl, name string) bool {
	f, ok := decl.(*ast.Field)
	if !ok {
		return false
	}
	label, _, _ := ast.LabelName(f.Label)
	return label == name
}
