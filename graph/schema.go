package graph

import (
	"fmt"
	"io/fs"
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/schemas"
)

const (
	// schemaField is the hidden top-level field that holds the schemas.
	schemaField = "_" + generated
	// schemaPrefix starts the file names of the schemas.
	schemaPrefix = "orchestrate schemas: "
	// schemaImportPath is where a user's module has a copy of the schemas.
	schemaImportPath = "github.com/orchestrate/orchestrate/schemas"
)

// settings are the reserved top-level fields, apart from nodes.
func settings() []string { return []string{"name", "state", "groups", "secrets", "orchestrate"} }

// isCommon reports whether every kind of node has the field.
func isCommon(name string) bool {
	return slices.Contains([]string{
		"kind", "outputs", "dependsOn", "timeout", "checks", "soak", "group", "protect", "onDelete", "movedFrom",
	}, name)
}

// schemaFile joins the embedded schemas into one file of the user's package,
// which applies them to the settings. The nodes are added once their kinds are
// known, which is far cheaper than having CUE choose.
func schemaFile() (*ast.File, error) {
	names, err := fs.Glob(schemas.FS(), "*.cue")
	if err != nil {
		return nil, err
	}
	file, all := &ast.File{Filename: schemaPrefix + "all"}, &ast.StructLit{}
	for _, name := range names {
		text, err := fs.ReadFile(schemas.FS(), name)
		if err != nil {
			return nil, err
		}
		parsed, err := parser.ParseFile(schemaPrefix+name, text)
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
	file.Decls = append(file.Decls, &ast.Field{Label: ast.NewIdent(schemaField), Value: all})
	for _, name := range settings() {
		file.Decls = append(file.Decls, schemaFor(name, "#Env", name))
	}
	ast.Walk(file, nil, func(n ast.Node) {
		if id, ok := n.(*ast.Ident); ok {
			id.Node, id.Scope = nil, nil
		}
	})
	astutil.Resolve(file, func(token.Pos, string, ...any) {})
	return file, nil
}

func newImports(file *ast.File, specs []*ast.ImportSpec) []*ast.ImportSpec {
	for have := range file.ImportSpecs() {
		specs = slices.DeleteFunc(specs, func(spec *ast.ImportSpec) bool { return spec.Path.Value == have.Path.Value })
	}
	return specs
}

// schemaFor writes `name?: _Ω.definition[key]`.
func schemaFor(name, definition, key string) *ast.Field {
	value := &ast.IndexExpr{X: ast.NewSel(ast.NewIdent(schemaField), definition), Index: ast.NewString(key)}
	return &ast.Field{Label: stringLabel(name), Constraint: token.OPTION, Value: value}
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
	case "#Kinds":
		for _, decl := range body.Elts {
			if kind, ok := decl.(*ast.Field); ok {
				fields, _ := kind.Value.(*ast.StructLit)
				dropField(fields, "outputs")
			}
		}
	}
}

// disarm keeps a user's copy of the schemas, which is there for editors and may be
// out of date, from being applied on top of ours.
func disarm(file *ast.File) {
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
	l, ok := staticLabel(f.Label, nil)
	return ok && l == field(name)
}

// applySchema gives a node the schema of its kind.
func (a *analysis) applySchema(node *vertex) {
	kind := a.child(node, field("kind"))
	if a.deep(kind, nil).isDynamic() {
		return
	}
	name, ok := a.constant(kind).value.(string)
	if !ok {
		return
	}
	a.kindOf[node] = name
	if schema := a.kinds.find(field(name)); schema != nil {
		env := a.kinds.conjuncts[0].env
		a.add(node, conjunct{closure: closure{env: env}, source: &source{link: schema}, constraint: token.OPTION})
	}
}

// kindsDecl applies each node's schema.
func (a *analysis) kindsDecl(nodes []*vertex) ast.Decl {
	all := &ast.StructLit{}
	for _, node := range nodes {
		if kind := a.kindOf[node]; a.kinds.find(field(kind)) != nil {
			all.Elts = append(all.Elts, schemaFor(node.label.name, "#Kinds", kind))
		}
	}
	return &ast.Field{Label: ast.NewString("nodes"), Constraint: token.OPTION, Value: all}
}

// hasTwoDefaults reports whether the user and the schema both give v a default.
// CUE would cancel them out; here the user's wins.
func (v *vertex) hasTwoDefaults() bool {
	has := func(schema bool) bool {
		return slices.ContainsFunc(v.parts, func(p conjunct) bool {
			return p.isDefault() && p.isSchema() == schema && all(p.guards, func(g *guard) bool { return g.kind == guardChoice })
		})
	}
	return has(true) && has(false)
}

func withoutDefault(x ast.Expr) ast.Expr {
	switch e := unparen(x).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.MUL {
			return e.X
		}
	case *ast.BinaryExpr:
		return &ast.ParenExpr{X: &ast.BinaryExpr{X: withoutDefault(e.X), OpPos: e.OpPos, Op: e.Op, Y: withoutDefault(e.Y)}}
	}
	return x
}

type opening struct {
	lit  *ast.StructLit
	name string
}

// open lets the user's closed structs in v accept the fields that the schema
// adds, such as timeout and outputs, so that a definition need not end in "...".
func (a *analysis) open(v *vertex, members []*vertex) {
	for _, p := range v.parts {
		lit, ok := p.expr.(*ast.StructLit)
		if !ok || !p.isUsers() || !p.closed && !p.sealed {
			continue
		}
		extend := func(name string, decl ast.Decl) {
			if !a.opened[opening{lit, name}] {
				a.opened[opening{lit, name}] = true
				lit.Elts = append(slices.Clip(lit.Elts), decl)
			}
		}
		if v.parent == v.node && v.label == field("outputs") {
			extend("", &ast.Ellipsis{})
		}
		for _, member := range members {
			if member.label.class == regular && slices.ContainsFunc(member.conjuncts, func(c conjunct) bool {
				return c.isSchema() && c.constraint == token.ILLEGAL
			}) {
				name := member.label.name
				extend(name, &ast.Field{Label: ast.NewString(name), Constraint: token.OPTION, Value: ast.NewIdent("_")})
			}
		}
	}
}
