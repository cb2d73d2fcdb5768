package analysis

import (
	"slices"
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/cue/convert"
	"github.com/orchestrate/orchestrate/internal/cue/diag"
)

// Iterate returns the members of a struct or list, if no output has a say in which they are.
func Iterate(v *Vertex) ([]*Vertex, bool) {
	v.Force()
	members := v.Members()
	v.read = true
	if isCertain(v) && HasFixedShape(v) && all(members, func(m *Vertex) bool { return m.Presence() == Present }) {
		return members, true
	}
	found := Uses(v, nil)
	if found.IsDynamic() {
		return nil, false
	}
	value, _ := Value(v).Default()
	labels, ok := labelsOf(value)
	if !ok {
		return nil, false
	}
	// Plain data can stand for v, unless the members come from nodes and so make edges.
	if plain := convert.PlainSyntax(value); plain != nil && !found.Crossed {
		v = literalVertex(closure{plain, v.program.topFrame()})
	}
	members = nil
	for _, l := range labels {
		members = append(members, v.Child(l))
	}
	return members, true
}

func labelsOf(value cue.Value) (labels []Label, ok bool) {
	if value.Err() != nil {
		return nil, false
	}
	if list, err := value.List(); err == nil {
		for list.Next() {
			labels = append(labels, Element(strconv.Itoa(len(labels))))
		}
		return labels, true
	}
	fields, err := value.Fields()
	if err != nil || value.Kind() != cue.StructKind {
		return nil, false
	}
	for fields.Next() {
		labels = append(labels, Field(fields.Selector().Unquoted()))
	}
	return labels, true
}

// HasFixedShape reports whether an expanded vertex is a struct or a list, and every
// member that it can have is among its children.
func HasFixedShape(v *Vertex) bool {
	isSure := false
	for _, p := range v.parts {
		switch {
		case p.isReplaced():
		case p.isOpaque() || p.isProvided() || !p.hasOnlyConditions():
			return false
		case isContainer(p):
			isSure = isSure || !p.isGuarded()
		case !isNeutral(p) && !isValidator(p):
			return false
		}
	}
	return isSure && !v.IsOpen() && copiesOnlyCertain(v)
}

// Force expands v, and replaces its calls that use no node, such as yaml.Unmarshal, with
// their results, so that their members can be told apart.
func (v *Vertex) Force() {
	v.expand()
	for int(v.forced) < len(v.parts) {
		part := v.parts[v.forced]
		if v.forced++; !part.isOpaque() || part.source.whole.of != v {
			continue
		}
		call := part.source.whole
		if found := usesOf(call.closure); found.Crossed || found.IsDynamic() {
			continue
		}
		if x := convert.PlainSyntax(valueOf(call.closure)); x != nil {
			call.replaced = true
			process(v, part.with(x))
		}
	}
	v.expand()
}

// inOrder sorts the fields of a struct as a loop in CUE meets them. Unless they are all
// written out, that depends on how CUE schedules its work, so it is asked.
func inOrder(v *Vertex, members []*Vertex) []*Vertex {
	if !v.computed || len(members) < 2 || members[0].Label.class != regular || members[0].Parent != v {
		return members
	}
	if len(v.order) == len(members) {
		return v.order
	}
	// The slice may come back to v, and then has the order of the declarations.
	v.more().order = members
	s, key := NewSlice(v.program, nil), diag.Generated+"key"
	clause := &ast.ForClause{Key: ast.NewIdent(key), Value: ast.NewIdent("_"), Source: s.include(sliced{v, true})}
	keys, _ := convert.Data(s.evaluate(ast.NewList(&ast.Comprehension{
		Clauses: []ast.Clause{clause}, Value: ast.NewStruct(ast.Embed(ast.NewIdent(key))),
	})))
	if names, _ := keys.([]any); len(names) == len(members) {
		rank := map[any]int{}
		for i, name := range names {
			rank[name] = i
		}
		v.order = slices.Clone(members)
		slices.SortStableFunc(v.order, func(x, y *Vertex) int { return rank[x.Label.Name] - rank[y.Label.Name] })
	}
	return v.order
}

// existence decides a test against _|_ when the structure alone does: the field is not
// declared, or it is a node, or a struct or list that is there whatever its outputs are.
func existence(x *ast.BinaryExpr, env *frame) (result, ok bool) {
	operand := existenceOperand(x)
	if operand == nil {
		return false, false
	}
	v := resolve(closure{operand, env})
	if v == nil {
		return false, false
	}
	v.expand()
	v.read = true
	if firstAbsent(v) != nil {
		return x.Op == token.EQL, true
	}
	// `let fits = #Schema & value` may be an error, and the program still sound.
	isTrial := v.Parent == nil && len(v.parts) > 1
	if v.Role == RoleNode || !isTrial && isCertain(v) && HasFixedShape(v) && Uses(v, nil).IsDynamic() {
		return x.Op == token.NEQ, true
	}
	return false, false
}

// length decides len of a struct or list, whatever its members' values are.
func length(call *ast.CallExpr, env *frame) (int, bool) {
	if calleeName(call, env) != "len" || len(call.Args) != 1 {
		return 0, false
	}
	v := vertexOf(closure{call.Args[0], env})
	if v.Force(); !HasFixedShape(v) {
		return 0, false
	}
	if v.length == nil || v.length.generation != v.program.generation {
		members, ok := Iterate(v)
		if !ok {
			return 0, false
		}
		v.more().length = &decision{value: len(members), generation: v.program.generation}
	}
	n, ok := v.length.value.(int)
	return n, ok
}
