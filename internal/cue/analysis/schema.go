package analysis

import (
	"cmp"
	"errors"
	"slices"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// applySchema gives a node the schema of its kind.
func applySchema(node *Vertex) {
	p := node.program
	name, err := decideKind(node)
	if err != nil {
		return
	}
	p.kindOf[node] = name
	if schema := p.kinds.Find(Field(name)); schema != nil {
		env := p.kinds.conjuncts[0].env
		node.add(conjunct{closure: closure{env: env}, source: &origin{link: schema}, constraint: token.OPTION})
	}
}

func decideKind(node *Vertex) (string, error) {
	kind := node.Child(Field("kind"))
	if Uses(kind, nil).IsDynamic() {
		return "", errors.New("it uses an output")
	}
	d := node.program.decider.constant(kind)
	if name, ok := d.value.(string); ok {
		return name, nil
	}
	return "", cmp.Or(d.err, errors.New("it is not a string"))
}

// KindOf returns the kind that an expanded node names, which may not be one of Kinds.
func KindOf(node *Vertex) (string, error) {
	if name, ok := node.program.kindOf[node]; ok {
		return name, nil
	}
	_, err := decideKind(node)
	return "", cmp.Or(err, errCircular)
}

// Kinds returns the names of the kinds that have a schema, sorted.
func Kinds(p *Program) []string {
	var names []string
	for _, schema := range p.kinds.Members() {
		names = append(names, schema.Label.Name)
	}
	slices.Sort(names)
	return names
}

// SchemaFields returns the fields that the schema allows in v, or nil for any.
func SchemaFields(v *Vertex) []string {
	if !v.hasPart(func(p conjunct) bool { return p.isSchema() && is[*ast.StructLit](p) }) ||
		slices.ContainsFunc(v.patterns, func(p pattern) bool { return p.isSchema() && !p.list }) ||
		v.hasPart(func(p conjunct) bool {
			return p.isSchema() && (is[*ast.Ellipsis](p) || isNeutral(p) && p.isGuarded())
		}) {
		return nil
	}
	allowed := []string{}
	if v.Role == RoleNode {
		allowed = append(allowed, "kind")
	}
	for _, child := range v.children {
		if slices.ContainsFunc(child.conjuncts, conjunct.isSchema) {
			allowed = append(allowed, child.Label.Name)
		}
	}
	return allowed
}

// hasTwoDefaults reports whether the user and the schema both give v a default. CUE would
// cancel them out; here the user's wins.
func hasTwoDefaults(v *Vertex) bool {
	has := func(schema bool) bool {
		return slices.ContainsFunc(v.parts, func(p conjunct) bool {
			return isDefault(p) && p.isSchema() == schema && p.hasOnlyChoices()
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
		both := &ast.BinaryExpr{X: withoutDefault(e.X), OpPos: e.OpPos, Op: e.Op, Y: withoutDefault(e.Y)}
		return &ast.ParenExpr{X: both}
	}
	return x
}

// An opening is a field that has been added to a struct of the user's. An empty name is `...`.
type opening struct {
	lit  *ast.StructLit
	name string
}

// MakeRoom lets the user's closed structs in v accept the fields that the schema adds,
// such as timeout and outputs, so that a definition need not end in `...`. It edits the
// user's syntax.
func MakeRoom(v *Vertex, members []*Vertex) {
	for _, p := range v.parts {
		lit, ok := p.expr.(*ast.StructLit)
		if !ok || !isCloser(p) {
			continue
		}
		extend := func(name string, decl ast.Decl) {
			if opened := v.program.opened; !opened[opening{lit, name}] {
				opened[opening{lit, name}] = true
				lit.Elts = append(slices.Clip(lit.Elts), decl)
			}
		}
		if v.IsOutputs() {
			extend("", &ast.Ellipsis{})
		}
		for _, member := range members {
			if name := member.Label.Name; member.Label.IsField() && isFromSchema(member) {
				extend(name, &ast.Field{Label: ast.NewString(name), Constraint: token.OPTION, Value: ast.NewIdent("_")})
			}
		}
	}
}

// isFromSchema reports whether the schema makes a field exist.
func isFromSchema(v *Vertex) bool {
	return slices.ContainsFunc(v.conjuncts, func(c conjunct) bool { return c.isSchema() && c.isRegular() })
}
