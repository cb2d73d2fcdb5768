// Package convert carries values between CUE and plain data, as nodes.Values holds it.
package convert

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
	"golang.org/x/text/unicode/norm"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Lookup is LookupPath that keeps the error of a program that did not compile.
func Lookup(program cue.Value, selectors ...cue.Selector) cue.Value {
	v := program.LookupPath(cue.MakePath(selectors...))
	if !v.Exists() && program.Err() != nil {
		return program
	}
	return v
}

// Member returns a field of a struct or an element of a list, once defaults are taken.
func Member(container cue.Value, key string) cue.Value {
	container, _ = container.Default()
	// A container that holds an error has no kind to go by.
	field := container.LookupPath(cue.MakePath(cue.Str(key)))
	if i, err := strconv.Atoi(key); err == nil && i >= 0 && !field.Exists() {
		return container.LookupPath(cue.MakePath(cue.Index(i)))
	}
	return field
}

// Data turns a concrete value into plain data.
func Data(v cue.Value) (any, error) {
	v, _ = v.Default()
	if err := v.Validate(cue.Concrete(true), cue.Final()); err != nil {
		return nil, err
	}
	return validData(v)
}

func validData(v cue.Value) (any, error) {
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
			fields[it.Selector().Unquoted()], err = validData(it.Value())
		}
		return fields, err
	case cue.ListKind:
		list := []any{}
		it, err := v.List()
		for err == nil && it.Next() {
			var element any
			element, err = validData(it.Value())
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

// Keys returns the sorted labels of a struct, or the indexes of a list, in plain data.
func Keys(value any) []string {
	if list, ok := value.([]any); ok {
		keys := make([]string, len(list))
		for i := range list {
			keys[i] = strconv.Itoa(i)
		}
		return keys
	}
	fields, _ := value.(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

// Label writes a label exactly. CUE normalises a quoted label's Unicode, and not a
// computed one's.
func Label(name string) ast.Label {
	if norm.NFC.IsNormalString(name) {
		return ast.NewString(name)
	}
	return &ast.ParenExpr{X: ast.NewString(name)}
}

// Expr writes plain data as syntax, in which no text can be taken for CUE. A string
// that is not UTF-8 becomes bytes, since a CUE string cannot hold it.
func Expr(value any) ast.Expr { return ExprWithHoles(value, nil, nil) }

// ExprWithHoles is Expr for a value that lies at a path. It writes `_` at the holes.
func ExprWithHoles(value any, at nodes.Path, holes []nodes.Path) ast.Expr {
	if slices.ContainsFunc(holes, func(hole nodes.Path) bool { return hole.Covers(at) }) {
		return ast.NewIdent("_")
	}
	below := func(key string, value any) ast.Expr {
		if len(holes) == 0 {
			return Expr(value)
		}
		return ExprWithHoles(value, data.Below(at, key), holes)
	}
	switch value := value.(type) {
	case nil:
		return ast.NewNull()
	case bool:
		return ast.NewBool(value)
	case string:
		if !utf8.ValidString(value) {
			return ast.NewLit(token.STRING, literal.Bytes.Quote(value))
		}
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
		for _, key := range Keys(value) {
			lit.Elts = append(lit.Elts, &ast.Field{Label: Label(key), Value: below(key, value[key])})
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
