package graph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// export turns a concrete value into plain data.
func export(v cue.Value) (any, error) {
	v, _ = v.Default()
	if err := v.Validate(cue.Concrete(true), cue.Final()); err != nil {
		return nil, err
	}
	return exportValid(v)
}

func exportValid(v cue.Value) (any, error) {
	v, _ = v.Default()
	switch v.Kind() {
	case cue.StringKind:
		return v.String()
	case cue.BoolKind:
		return v.Bool()
	case cue.StructKind:
		fields := map[string]any{}
		it, err := v.Fields()
		for err == nil && it.Next() {
			fields[it.Selector().Unquoted()], err = exportValid(it.Value())
		}
		return fields, err
	case cue.ListKind:
		list := []any{}
		it, err := v.List()
		for err == nil && it.Next() {
			var element any
			element, err = exportValid(it.Value())
			list = append(list, element)
		}
		return list, err
	default:
		text, err := v.MarshalJSON()
		if err != nil {
			return nil, err
		}
		var value any
		err = data.Unmarshal(text, &value)
		return value, err
	}
}

// plainSyntax gives a struct or list as a literal. It returns nil unless that
// says all there is to say: no default, pattern, hidden or optional field.
func plainSyntax(v cue.Value) ast.Expr {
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

// dataExpr writes plain data as syntax, in which no text can be taken for CUE.
func dataExpr(value any) ast.Expr { return dataExprWith(value, nil, nil) }

// dataExprWith leaves the values at some paths open.
func dataExprWith(value any, at nodes.Path, holes []nodes.Path) ast.Expr {
	if slices.ContainsFunc(holes, func(hole nodes.Path) bool { return hole.Covers(at) }) {
		return ast.NewIdent("_")
	}
	below := func(key string, value any) ast.Expr {
		if len(holes) == 0 {
			return dataExpr(value)
		}
		return dataExprWith(value, data.Below(at, key), holes)
	}
	switch value := value.(type) {
	case nil:
		return ast.NewNull()
	case bool:
		return ast.NewBool(value)
	case string:
		return ast.NewString(value)
	case json.Number:
		return numberExpr(string(value))
	case []any:
		list := &ast.ListLit{}
		for i, element := range value {
			list.Elts = append(list.Elts, below(strconv.Itoa(i), element))
		}
		return list
	case map[string]any:
		lit := &ast.StructLit{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			lit.Elts = append(lit.Elts, &ast.Field{Label: stringLabel(key), Value: below(key, value[key])})
		}
		return lit
	}
	panic(fmt.Sprintf("an output of type %T is not plain data", value))
}

func numberExpr(text string) ast.Expr {
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		return &ast.UnaryExpr{Op: token.SUB, X: numberExpr(rest)}
	}
	if strings.ContainsAny(text, ".eE") {
		return ast.NewLit(token.FLOAT, text)
	}
	return ast.NewLit(token.INT, text)
}

// clone copies plain data.
func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = clone(field)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = clone(element)
		}
		return list
	}
	return value
}

// put sets a value in a tree whose containers exist already.
func put(tree map[string]any, path nodes.Path, value any) {
	parent, _ := nodes.Values{Data: tree}.Get(path[:len(path)-1]...)
	switch last := path[len(path)-1]; parent := parent.(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		if i, err := strconv.Atoi(last); err == nil && i < len(parent) {
			parent[i] = value
		}
	}
}
