package analysis

import (
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/ast/astutil"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/source"
)

// Whole returns the user's package with the schemas, for CUE to evaluate by itself. Each
// node is given the schema of its kind, which is far cheaper than having CUE choose.
// It may be called once.
func Whole(p *Program, nodes []*Vertex) *build.Instance {
	kinds := &ast.StructLit{}
	for _, node := range nodes {
		if kind := p.kindOf[node]; p.kinds.Find(Field(kind)) != nil {
			kinds.Elts = append(kinds.Elts, source.SchemaFor(node.Label.Name, "#Kinds", kind))
		}
	}
	schemas, main := p.Files.Schemas, p.Files.Main
	applied := &ast.Field{Label: ast.NewString("nodes"), Constraint: token.OPTION, Value: kinds}
	schemas.Decls = append(slices.Clip(schemas.Decls), applied)
	astutil.Resolve(schemas, func(token.Pos, string, ...any) {})
	main.Files = append(main.Files, schemas)
	return main
}

// Provided returns declarations that put outputs and secrets in the whole program, where
// the user's references lead. supply is asked for each whole.
func Provided(p *Program, supply Supply) []ast.Decl {
	var decls []ast.Decl
	declare := func(at, owner *Vertex, key string) {
		value := supply(Source{Owner: owner})
		if value == nil {
			return
		}
		f := &ast.Field{Label: ast.NewString(key), Value: value}
		for ; at.Parent != nil; at = at.Parent {
			label := convert.Label(at.Label.Name)
			if at.Label.class == hidden {
				label = ast.NewIdent(at.Label.Name)
			}
			f = &ast.Field{Label: label, Value: &ast.StructLit{Elts: []ast.Decl{f}}}
		}
		decls = append(decls, f)
	}
	for _, node := range p.Nodes.Members() {
		declare(node, node, "outputs")
	}
	for _, v := range p.placed {
		if isAddressable(v) {
			declare(v, v.placedAs, "outputs")
		}
	}
	for _, secret := range p.Root.Child(Field("secrets")).Members() {
		declare(secret, secret, "value")
	}
	return decls
}
