package terragrunt

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A symbol stands inside an HCL value for a part that is not a constant. With $STAGE unset:
//
//	HCL                                 form                       sample
//	"app-${get_env("STAGE", "dev")}"    "app-\(settings.stage)"    "app-dev"
//	upper(dependency.db.outputs.host)   strings.ToUpper(nodes.…)   an unknown string
type symbol struct {
	// form is what is written, as a value of package migrate.
	form any
	// sample is the value with each tag at its default. Outputs and secrets are unknown.
	sample cty.Value
	// fields is set for an object whose attributes are evaluated only when they are read,
	// such as `local`. So a value that no node uses fixes no tag and runs no command.
	fields map[string]func() cty.Value
	// missing, if set, gives the value of an attribute that is not among the fields.
	missing func(name string) cty.Value
}

var symbolType = cty.Capsule("symbol", reflect.TypeFor[symbol]())

func symbolic(form any, sample cty.Value) cty.Value {
	return cty.CapsuleVal(symbolType, &symbol{form: form, sample: sample})
}

func lazyObject(fields map[string]func() cty.Value) cty.Value {
	return cty.CapsuleVal(symbolType, &symbol{fields: fields})
}

// symbolOf returns nil unless the value itself is a symbol.
func symbolOf(v cty.Value) *symbol {
	if v.Type() != symbolType || v.IsNull() {
		return nil
	}
	return v.EncapsulatedValue().(*symbol)
}

// force evaluates all that is left of a lazy object.
func force(v cty.Value) cty.Value {
	s := symbolOf(v)
	if s == nil || s.fields == nil {
		return v
	}
	fields := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(s.fields)) {
		fields[name] = force(s.fields[name]())
	}
	return cty.ObjectVal(fields)
}

func isObject(v cty.Value) bool {
	return !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

func isSequence(v cty.Value) bool { return !v.IsNull() && v.CanIterateElements() && !isObject(v) }

// symbols returns those in a value, at any depth.
func symbols(values ...cty.Value) (found []*symbol) {
	for _, v := range values {
		if s := symbolOf(v); s != nil {
			found = append(found, s)
		} else if !v.IsNull() && v.CanIterateElements() {
			found = append(found, symbols(v.AsValueSlice()...)...)
		}
	}
	return found
}

func isConstant(values ...cty.Value) bool { return len(symbols(values...)) == 0 }

// failure returns the first part of a value at which Terragrunt would fail, or nil.
func failure(values ...cty.Value) *migrate.Todo {
	for _, s := range symbols(values...) {
		for _, todo := range migrate.Find[*migrate.Todo](s.form) {
			if todo.Failed {
				return todo
			}
		}
	}
	return nil
}

func sampleOf(v cty.Value) cty.Value {
	switch s := symbolOf(v); {
	case s != nil:
		return s.sample
	case isConstant(v):
		return v
	case isObject(v):
		fields := v.AsValueMap()
		for name, field := range fields {
			fields[name] = sampleOf(field)
		}
		return cty.ObjectVal(fields)
	}
	return cty.TupleVal(mapped(v.AsValueSlice(), sampleOf))
}

// formOf returns a value as it is written.
func formOf(v cty.Value) any {
	switch s := symbolOf(v); {
	case s != nil:
		return s.form
	case v.IsNull():
		return nil
	case v.Type() == cty.String:
		return v.AsString()
	case v.Type() == cty.Bool:
		return v.True()
	case v.Type() == cty.Number:
		return json.Number(v.AsBigFloat().Text('f', -1))
	case isObject(v):
		fields := map[string]any{}
		for name, field := range v.AsValueMap() {
			fields[name] = formOf(field)
		}
		return fields
	}
	return mapped(v.AsValueSlice(), formOf)
}

// valueOf is the inverse of formOf.
func valueOf(form any) cty.Value {
	switch form := form.(type) {
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	case string:
		return cty.StringVal(form)
	case bool:
		return cty.BoolVal(form)
	case json.Number:
		return cty.MustParseNumberVal(string(form))
	case []any:
		return cty.TupleVal(mapped(form, valueOf))
	case map[string]any:
		fields := map[string]cty.Value{}
		for name, field := range form {
			fields[name] = valueOf(field)
		}
		return cty.ObjectVal(fields)
	case *migrate.Tag:
		if form.Value != nil {
			return symbolic(form, valueOf(form.Value))
		}
	}
	if migrate.IsString(form) {
		return symbolic(form, cty.UnknownVal(cty.String).RefineNotNull())
	}
	return symbolic(form, cty.DynamicVal)
}

// isWritable reports whether CUE can hold a constant.
func isWritable(v cty.Value) bool {
	switch {
	case !v.IsWhollyKnown():
		return false
	case v.IsNull():
		return true
	case v.Type() == cty.String:
		return utf8.ValidString(v.AsString())
	}
	return v.Type() != cty.Number || !v.AsBigFloat().IsInf()
}

func mapped[T, U any](items []T, change func(T) U) []U {
	changed := make([]U, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

func stringList(items ...string) cty.Value { return cty.TupleVal(mapped(items, cty.StringVal)) }
