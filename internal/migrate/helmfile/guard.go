package helmfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// carriers hand their arguments on without looking into them.
const carriers = "quote squote indent nindent default required coalesce ternary toString cat join empty " +
	"list tuple dict first last rest initial append prepend concat reverse compact keys values " +
	"merge mergeOverwrite mustMerge mustMergeOverwrite deepCopy mustDeepCopy kindIs kindOf typeOf " +
	"toYaml toJson toPrettyJson toRawJson mustToJson fromYaml fromJson tpl include expandSecretRefs"

// pickers look into their strings, which are keys, but only carry their mappings.
const pickers = "get getOrNil sprigGet hasKey dig pick omit pluck unset"

// textForms has CUE's form of the functions of one string that secrets are often put through.
func textForms() map[string]string {
	return map[string]string{
		"b64enc": "base64.Encode(null, $0)", "b64dec": `"\(base64.Decode(null, $0))"`, "trim": "strings.TrimSpace($0)",
		"upper": "strings.ToUpper($0)", "lower": "strings.ToLower($0)", "sha256sum": "hex.Encode(sha256.Sum256($0))",
	}
}

var otherVerb = regexp.MustCompile(`%[^svqd]`)

// carries reports whether a function only hands one of its arguments on.
func carries(name string, i int, args []reflect.Value) bool {
	switch {
	case name == "fromYaml" || name == "fromJson":
		// A text that is one token has its structure inside it.
		return !isToken(strings.TrimSpace(args[0].String()))
	case name == "printf":
		return !otherVerb.MatchString(args[0].String())
	case name == "set":
		return i != 1
	case name == "setValueAtPath" || name == "get" || name == "getOrNil":
		return i > 0
	case slices.Contains(strings.Fields(pickers), name):
		return args[i].Kind() == reflect.Map || name == "dig" || name == "pluck" && i > 0
	}
	return slices.Contains(strings.Fields(carriers), name)
}

func isToken(text string) bool { return text != "" && tokenPattern.FindString(text) == text }

// guard wraps a function so that it never computes on a token as if that were the value. It
// gets the present values of tags, which fixes them. With a secret, its result is a todo.
func (r *renderer) guard(name string, f reflect.Value) any {
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	return reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		if len(args) == 1 && args[0].Kind() == reflect.String && tokenPattern.MatchString(args[0].String()) {
			if form, ok := textForms()[name]; ok {
				return []reflect.Value{reflect.ValueOf(r.transform(form, args[0].String(), f.Interface().(func(string) string)))}
			}
		}
		var obstacle *migrate.Todo
		for i, arg := range args {
			if !carries(name, i, args) && arg.CanInterface() && arg.Interface() != nil && len(r.marks.all) > 0 {
				args[i] = reflect.New(arg.Type()).Elem()
				args[i].Set(reflect.ValueOf(mapText(arg.Interface(), func(text string) string {
					text, todo := r.marks.settle(r.at, "the function "+name, text)
					if todo != nil {
						obstacle = todo
					}
					return text
				})))
			}
		}
		if obstacle != nil {
			return r.blocked(obstacle, f.Type())
		}
		results := call(args)
		if strings.HasSuffix(name, "Json") && name != "fromJson" && results[0].Kind() == reflect.String || name == "toYaml" {
			results[0] = reflect.ValueOf(r.marks.renumber(results[0].String(), func(one *mark) { one.exact = true }))
		}
		return results
	}).Interface()
}

func (r *renderer) transform(form, text string, f func(string) string) string {
	one := mark{text: migrate.Compute(form, r.marks.text(text)), exact: true}
	if sample, known := r.marks.sample(text); known {
		one.sample, one.known, one.exact = f(sample), true, false
	}
	return r.marks.add(one)
}

// blocked returns the results of a function that could not be called.
func (r *renderer) blocked(todo *migrate.Todo, f reflect.Type) (results []reflect.Value) {
	r.draft.Require(todo)
	for kind := range f.Outs() {
		results = append(results, reflect.New(kind).Elem())
	}
	if token := reflect.ValueOf(r.marks.add(mark{text: todo})); token.Type().AssignableTo(f.Out(0)) {
		results[0].Set(token)
	}
	return results
}

// mapText returns a value with each string in it changed.
func mapText(value any, change func(string) string) any {
	if !tokenPattern.MatchString(fmt.Sprint(value)) {
		return value
	}
	switch value := value.(type) {
	case string:
		return change(value)
	case []string:
		return each(value, change)
	case []any:
		return each(value, func(element any) any { return mapText(element, change) })
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields[key] = mapText(value[key], change)
		}
		return fields
	}
	return value
}

// settle stands before a comparison.
func (r *renderer) settle(value any) any {
	if text, ok := value.(string); ok {
		return r.marks.insist(r.at, "this comparison", text)
	}
	return value
}

// test stands before `if` and `with`. A secret that is a string is never empty, so it holds.
func (r *renderer) test(value any) any {
	text, _ := value.(string)
	form := r.marks.text(text)
	r.draft.Fix(r.at, form)
	if isToken(text) && r.marks.of(text).typed != nil {
		r.draft.Require(r.draft.Obstacle(r.at, "this condition", form))
	}
	return value
}
