package kudopkg

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v2"
)

// KUDO renders with sprig 2, and we have sprig 3. These functions depend on nothing but
// their arguments, and are the same in both.
const (
	sameFunctions = `append b64dec b64enc cat coalesce contains default dict empty fail first has hasKey hasPrefix
		hasSuffix indent join last list lower nindent quote regexMatch regexReplaceAll replace sha1sum sha256sum split
		splitList squote ternary toJson toPrettyJson toString trim trimAll trimPrefix trimSuffix upper`
	// The two read text such as "3.0" differently.
	numberFunctions = `add add1 atoi div int int64 max min mod mul sub`
	// The two take a negative length differently, and a huge one would use up our memory.
	lengthFunctions = `repeat trunc until untilStep`
)

const longestLength = 100_000

var decimal = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,17})$`)

// A foreignError is a call that KUDO's controller might answer otherwise than we would.
type foreignError struct{ function string }

func (e *foreignError) Error() string {
	return fmt.Sprintf("calls %s, whose result only KUDO's controller knows", e.function)
}

// certainFunctions has every function of KUDO's, so that any template parses. A call
// gives what it does in KUDO's controller, or else a foreignError.
func certainFunctions() template.FuncMap {
	all, functions := sprig.TxtFuncMap(), template.FuncMap{"toYaml": toUnfoldedYAML}
	for name := range all {
		functions[name] = func(...any) (any, error) { return nil, &foreignError{name} }
	}
	for name := range strings.FieldsSeq(sameFunctions) {
		functions[name] = all[name]
	}
	for name := range strings.FieldsSeq(numberFunctions) {
		functions[name] = guarded(name, all[name], func(argument any) bool {
			text, isText := argument.(string)
			return !isText || decimal.MatchString(text)
		})
	}
	for name := range strings.FieldsSeq(lengthFunctions) {
		functions[name] = guarded(name, all[name], func(argument any) bool {
			length, isLength := argument.(int)
			return !isLength || 0 <= length && length <= longestLength
		})
	}
	return functions
}

// guarded keeps a function's type, by which a template converts the arguments. It fails
// by panicking, which text/template turns into an error.
func guarded(name string, function any, accepts func(argument any) bool) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
		if last := len(arguments) - 1; original.Type().IsVariadic() {
			rest := arguments[last]
			arguments = arguments[:last:last]
			for i := range rest.Len() {
				arguments = append(arguments, rest.Index(i))
			}
		}
		for _, argument := range arguments {
			if !accepts(argument.Interface()) {
				panic(&foreignError{name})
			}
		}
		return original.Call(arguments)
	}).Interface()
}

// toYAML uses KUDO's library, since others spell numbers differently.
func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return string(text), err
}

// toUnfoldedYAML gives up on a long line, which our release of the library may have
// folded, and KUDO's never does.
func toUnfoldedYAML(value any) (string, error) {
	const foldsAfter = 80
	text, err := toYAML(value)
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > foldsAfter {
			return "", &foreignError{"toYaml"}
		}
	}
	return text, err
}

// whyUnrendered leaves out the error's own text, which may quote a secret parameter.
func whyUnrendered(name string, err error) error {
	if foreign, ok := errors.AsType[*foreignError](err); ok {
		return fmt.Errorf("%s%s %w", templatesDir, name, foreign)
	}
	return fmt.Errorf("%s%s does not render to objects with these parameters", templatesDir, name)
}
