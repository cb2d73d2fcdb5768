package convert

import (
	"strconv"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
)

// PlainSyntax gives a struct or list as a literal. It returns nil unless that says all
// there is to say: no default, pattern, hidden or optional field.
func PlainSyntax(v cue.Value) ast.Expr {
	if kind := v.Kind(); kind != cue.StructKind && kind != cue.ListKind || v.Validate(cue.Concrete(true)) != nil {
		return nil
	}
	x, _ := v.Syntax(cue.Final()).(ast.Expr)
	plain := true
	v.Walk(func(inner cue.Value) bool {
		if _, hasDefault := inner.Default(); hasDefault && inner.Kind() != cue.ListKind {
			plain = false
		}
		if inner.Kind() == cue.StructKind {
			for it, err := inner.Fields(cue.All()); err == nil && it.Next(); {
				plain = plain && it.Selector().Type() == cue.StringLabel
			}
		}
		return plain
	}, nil)
	if !plain {
		return nil
	}
	return x
}

// An Exact is a concrete value as syntax. Unlike plain data, it keeps the order of
// fields, and tells bytes from strings and floats from integers.
type Exact struct {
	Syntax ast.Expr
	// Members holds the fields or elements, by label or index.
	Members map[string]*Exact
}

// NewExact writes a concrete value.
func NewExact(v cue.Value) *Exact {
	v, _ = v.Default()
	exact := &Exact{}
	add := func(key string, member cue.Value) ast.Expr {
		if exact.Members == nil {
			exact.Members = map[string]*Exact{}
		}
		exact.Members[key] = NewExact(member)
		return exact.Members[key].Syntax
	}
	switch v.Kind() {
	case cue.StructKind:
		lit := &ast.StructLit{}
		for it, err := v.Fields(); err == nil && it.Next(); {
			key := it.Selector().Unquoted()
			lit.Elts = append(lit.Elts, &ast.Field{Label: Label(key), Value: add(key, it.Value())})
		}
		exact.Syntax = lit
	case cue.ListKind:
		list := &ast.ListLit{}
		for it, err := v.List(); err == nil && it.Next(); {
			list.Elts = append(list.Elts, add(strconv.Itoa(len(list.Elts)), it.Value()))
		}
		exact.Syntax = list
	default:
		exact.Syntax, _ = v.Syntax(cue.Final()).(ast.Expr)
	}
	return exact
}
