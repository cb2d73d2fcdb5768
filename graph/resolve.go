package graph

import (
	"encoding/json"
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
)

// resolve returns the vertex that a reference names. It returns nil for any
// other expression, and for an index that cannot be decided.
func (a *analysis) resolve(x closure) *vertex {
	if isBuiltin(x.expr, x.env) {
		return nil
	}
	switch e := x.expr.(type) {
	case *ast.ParenExpr:
		return a.resolve(closure{e.X, x.env})
	case *ast.Ident:
		return a.lookup(e, x.env)
	case *ast.SelectorExpr:
		if l, ok := staticLabel(e.Sel, x.env.pkg); ok {
			return a.selectField(a.vertexOf(closure{e.X, x.env}), l)
		}
	case *ast.IndexExpr:
		switch key := a.decide(closure{e.Index, x.env}).value.(type) {
		case string:
			return a.selectField(a.vertexOf(closure{e.X, x.env}), field(key))
		case json.Number:
			return a.selectField(a.vertexOf(closure{e.X, x.env}), label{name: string(key), class: element})
		}
	}
	return nil
}

// vertexOf returns the vertex that an expression names, or one that holds it.
func (a *analysis) vertexOf(x closure) *vertex {
	if v := a.resolve(x); v != nil {
		return v
	}
	return a.holder(x)
}

func (a *analysis) holder(x closure) *vertex {
	v := a.anonymous[x]
	if v == nil {
		var depth int16
		for f := x.env; f != nil; f = f.up {
			if f.self != nil {
				depth = max(depth, f.self.depth)
			}
		}
		v = a.newVertex(depth+1, x.expr.Pos)
		v.conjuncts = []conjunct{{closure: x}}
		a.anonymous[x] = v
	}
	return v
}

// lookup follows the parser's resolution of an identifier.
func (a *analysis) lookup(id *ast.Ident, env *frame) *vertex {
	scope := id.Scope
	switch node := id.Node.(type) {
	case *ast.ImportSpec:
		return a.packageVertex(env.pkg.LookupImport(importPath(node)))
	case *ast.Alias:
		scope = node
	}
	f := env
	for f != nil && f.scope != scope {
		f = f.up
	}
	if f == nil {
		panic(a.errorf(id.Pos(), "cannot follow the reference %s", id.Name))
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
		return a.holder(closure{scope.Expr, f.up})
	case *ast.Field:
		if id.Node == ast.Node(scope) {
			return f.self
		}
		return f.key
	}
	return a.lookupInStruct(id, f)
}

func (a *analysis) lookupInStruct(id *ast.Ident, f *frame) *vertex {
	switch node := id.Node.(type) {
	case *ast.LetClause:
		return a.holder(closure{node.Expr, f})
	case *ast.Field:
		if l, ok := staticLabel(node.Label, f.pkg); ok {
			return a.selectField(f.self, l)
		}
		if name, ok := a.decide(closure{labelExpr(node.Label), f}).value.(string); ok {
			return a.selectField(f.self, field(name))
		}
		return a.child(f.self, label{class: wildcard})
	}
	return a.selectField(f.self, identLabel(id.Name, f.pkg))
}

func (a *analysis) packageVertex(pkg *build.Instance) *vertex {
	v := a.packages[pkg]
	if v == nil {
		v = &vertex{role: rolePackage}
		for _, file := range pkg.Files {
			v.conjuncts = append(v.conjuncts, a.fileConjunct(file, &frame{pkg: pkg}))
		}
		// What one file embeds leaves room for the fields of the others.
		if slices.ContainsFunc(pkg.Files, func(f *ast.File) bool { return slices.ContainsFunc(f.Decls, isEmbedding) }) {
			group := a.newGroup()
			for i := range v.conjuncts {
				v.conjuncts[i].group = group
			}
		}
		a.packages[pkg] = v
	}
	return v
}

func (a *analysis) fileConjunct(file *ast.File, env *frame) conjunct {
	lit := &ast.StructLit{Elts: file.Decls}
	a.files[lit] = file
	return conjunct{closure: closure{lit, env}}
}

func (a *analysis) selectField(v *vertex, l label) *vertex {
	a.force(v)
	if l == field("outputs") {
		if placed := a.placements(v); len(placed) == 1 {
			v = placed[0]
		}
	}
	return a.child(v, l)
}

// placements returns the nodes that v declares, when v lies elsewhere, as in a
// stack whose members are copied into nodes. To CUE the copies are other values,
// whose outputs the stack would never see; here they are the same nodes.
func (a *analysis) placements(v *vertex) []*vertex {
	a.start(v)
	if v.placed != nil {
		return []*vertex{v.placed}
	}
	if a.nodes == nil || slices.ContainsFunc(v.parts, func(c conjunct) bool { return c.source != nil && c.source.under != "" }) {
		return nil
	}
	if !a.linked {
		a.linked = true
		for _, node := range a.members(a.nodes) {
			a.expandTo(node, phaseReference)
		}
	}
	placed := a.nodesCopiedFrom(v)
	if len(placed) == 0 {
		for _, origin := range a.origins(v) {
			if !origin.inDefinition {
				placed = append(placed, a.nodesCopiedFrom(origin)...)
			}
		}
	}
	if placed = slices.Compact(placed); len(placed) == 1 {
		v.placed = placed[0]
	}
	return placed
}

func (a *analysis) nodesCopiedFrom(v *vertex) []*vertex {
	var found []*vertex
	seen := map[*vertex]bool{v: true}
	for queue := []*vertex{v}; len(queue) > 0 && len(found) < 2; queue = queue[1:] {
		for _, image := range a.images(queue[0]) {
			switch {
			case seen[image]:
			case image.role == roleNode:
				found = append(found, image)
			default:
				queue = append(queue, image)
			}
			seen[image] = true
		}
	}
	return found
}

// images returns the copies of v: those made of it, and those made of a parent.
func (a *analysis) images(v *vertex) []*vertex {
	var images []*vertex
	for _, r := range v.copies {
		images = append(images, r.into)
	}
	if v.parent != nil {
		images = append(images, sameChildren(a.images(v.parent), v.label)...)
	}
	return images
}

// origins returns what v is a copy of, by itself or through a parent.
func (a *analysis) origins(v *vertex) []*vertex {
	var origins []*vertex
	for _, r := range v.references {
		origins = append(origins, r.target)
	}
	if v.parent != nil {
		parents := a.origins(v.parent)
		for _, parent := range parents {
			a.expand(parent)
		}
		origins = append(origins, sameChildren(parents, v.label)...)
	}
	return origins
}

func sameChildren(parents []*vertex, l label) []*vertex {
	var children []*vertex
	for _, parent := range parents {
		if parent.expansion == nil {
			continue
		}
		if child := parent.find(l); child != nil {
			children = append(children, child)
		}
	}
	return children
}

// holdsNodes reports whether v is the top-level nodes or a copy of it.
func (a *analysis) holdsNodes(v *vertex) bool {
	a.expand(v)
	return v == a.nodes || slices.ContainsFunc(v.references, func(r *reference) bool { return r.target == a.nodes }) ||
		slices.ContainsFunc(v.copies, func(r *reference) bool { return r.into == a.nodes })
}
