package analysis

import (
	"encoding/json"

	"cuelang.org/go/cue/ast"
)

// resolve returns the vertex that a reference means. It returns nil for any other
// expression, and for an index that cannot be decided.
func resolve(x closure) *Vertex {
	if v := follow(x); v != nil {
		return proxyFor(v, x.env)
	}
	return nil
}

// vertexOf returns the vertex that an expression means, or one that holds it.
func vertexOf(x closure) *Vertex {
	if v := resolve(x); v != nil {
		return v
	}
	return holder(x)
}

// follow is resolve without proxies.
func follow(x closure) *Vertex {
	if isBuiltin(x.expr, x.env) {
		return nil
	}
	switch e := x.expr.(type) {
	case *ast.ParenExpr:
		return follow(x.at(e.X))
	case *ast.Ident:
		return lookup(e, x.env)
	case *ast.SelectorExpr:
		if l, ok := staticLabel(e.Sel, x.env.pkg); ok {
			return selectField(base(x.at(e.X)), l)
		}
	case *ast.IndexExpr:
		switch key := decide(x.at(e.Index)).value.(type) {
		case string:
			return selectField(base(x.at(e.X)), Field(key))
		case json.Number:
			return selectField(base(x.at(e.X)), Element(string(key)))
		}
	}
	return nil
}

// base returns the vertex that a selector or an index is applied to.
func base(x closure) *Vertex {
	if v := follow(x); v != nil {
		return v
	}
	return holder(x)
}

// holder returns the vertex whose one conjunct is x.
func holder(x closure) *Vertex {
	p := x.env.program
	if v := p.anonymous[x]; v != nil {
		return v
	}
	var depth int16
	for f := x.env; f != nil; f = f.up {
		if f.self != nil {
			depth = max(depth, f.self.depth)
		}
	}
	v := p.newVertex(depth+1, x.expr.Pos)
	v.conjuncts, p.anonymous[x] = []conjunct{{closure: x}}, v
	return v
}

// lookup follows the parser's resolution of an identifier.
func lookup(id *ast.Ident, env *frame) *Vertex {
	scope := id.Scope
	switch node := id.Node.(type) {
	case *ast.ImportSpec:
		return env.program.packageVertex(env.pkg.LookupImport(importPath(node)))
	case *ast.Alias:
		scope = node
	}
	f := env.of(scope)
	if f == nil {
		panic(env.program.Errorf(id.Pos(), "cannot follow the reference %s", id.Name))
	}
	switch scope := scope.(type) {
	case *ast.Alias:
		return f.self
	case *ast.ForClause:
		if id.Node == ast.Node(scope.Value) {
			return f.self
		}
		return f.key
	case *ast.LetClause:
		return holder(closure{scope.Expr, f.up})
	case *ast.Field:
		if id.Node == ast.Node(scope) {
			return f.self
		}
		return f.key
	}
	return lookupInStruct(id, f)
}

func lookupInStruct(id *ast.Ident, f *frame) *Vertex {
	switch node := id.Node.(type) {
	case *ast.LetClause:
		return holder(closure{node.Expr, f})
	case *ast.Field:
		if l, ok := staticLabel(node.Label, f.pkg); ok {
			return selectField(f.self, l)
		}
		if name, ok := decide(closure{labelExpr(node.Label), f}).value.(string); ok {
			return selectField(f.self, Field(name))
		}
		return f.self.Child(Label{class: wildcard})
	}
	return selectField(f.self, identLabel(id.Name, f.pkg))
}

func selectField(v *Vertex, l Label) *Vertex {
	v.Force()
	if l == Field("outputs") {
		if placed := placements(v); len(placed) == 1 {
			v = placed[0]
		}
	}
	return v.Child(l)
}
