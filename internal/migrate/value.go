package migrate

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Tag is a setting that -t can change.
type Tag struct {
	// Name is that of the environment variable or the flag that it stands for.
	Name string
	// Value is its default: a string, a bool or a number. It is nil if there is none.
	Value any
	// Origin says what it stands for, such as "$STAGE".
	Origin string
	At     Position
}

// A Secret is an entry of `secrets`. As a value, it is the secret's text.
type Secret struct {
	name   string
	source map[string]any
	at     Position
	// about tells the user what to provide, if that is not plain.
	about string
	// variable is set for an environment variable that is secret only for want of a sign
	// that it is not.
	variable string
}

// A Todo stands for what could not be translated.
type Todo struct {
	Note
	// Nodes are those that it concerns.
	Nodes []string
	// Failed says that the other tool would fail here too, so that its `try` catches it.
	Failed bool
	name   string
}

func (t *Todo) concern(nodes ...string) {
	for _, node := range nodes {
		if !slices.Contains(t.Nodes, node) {
			t.Nodes = append(t.Nodes, node)
		}
	}
}

// An Output is all the outputs of the node of that name. A Select picks from them.
type Output string

// A Select is a field, for a string Key, or an element of another value.
type Select struct{ From, Key any }

// A Text is the concatenation of its parts.
type Text []any

// A Formula is a CUE expression in which $0, $1 and so on stand for Args. Form is always
// our own text, never the user's.
type Formula struct {
	Form string
	Args []any
}

// A Bound is a variable of a comprehension. It may be an argument of a Formula wherever
// CUE takes a name.
type Bound string

// A Named value is declared once, at the end of the file, and referred to by its name.
type Named struct {
	Name  string
	Value any
}

// Compute returns a Formula.
func Compute(form string, args ...any) Formula { return Formula{form, args} }

// Join concatenates texts. The result is a string if they all are.
func Join(parts ...any) any {
	var joined Text
	for _, part := range parts {
		pieces, isText := part.(Text)
		if !isText {
			pieces = Text{part}
		}
		for _, piece := range pieces {
			text, isString := piece.(string)
			if isString && len(joined) > 0 {
				if last, ok := joined[len(joined)-1].(string); ok {
					joined[len(joined)-1] = last + text
					continue
				}
			}
			if !isString || text != "" {
				joined = append(joined, piece)
			}
		}
	}
	if len(joined) == 0 {
		return ""
	}
	if len(joined) == 1 && IsString(joined[0]) {
		return joined[0]
	}
	return joined
}

var givesString = regexp.MustCompile(`^("|strings\.(To|Trim|Replace|Join)|(base64|hex)\.Encode|json\.Marshal)`)

// IsString reports whether a value is certain to be a string.
func IsString(value any) bool {
	switch value := value.(type) {
	case string, Text, *Secret:
		return true
	case Formula:
		return givesString.MatchString(value.Form)
	case *Tag:
		_, is := value.Value.(string)
		return is || value.Value == nil
	}
	return false
}

// Substitute returns a text with a value in the place of each occurrence of old.
func Substitute(text, old string, value any) any {
	var parts []any
	for i, piece := range strings.Split(text, old) {
		if i > 0 {
			parts = append(parts, value)
		}
		parts = append(parts, piece)
	}
	return Join(parts...)
}

// Walk visits a value and all that it is made of, in a stable order.
func Walk(value any, visit func(any)) {
	visit(value)
	var parts []any
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, value[key])
		}
	case []any:
		parts = value
	case Text:
		parts = value
	case Formula:
		parts = value.Args
	case Select:
		parts = []any{value.From, value.Key}
	case Named:
		parts = []any{value.Value}
	case *Secret:
		parts = []any{value.source}
	}
	for _, part := range parts {
		Walk(part, visit)
	}
}

// Find returns the parts of a value that have the type T.
func Find[T any](value any) (found []T) {
	Walk(value, func(part any) {
		if match, ok := part.(T); ok {
			found = append(found, match)
		}
	})
	return found
}

// MapStrings returns a value in which change has replaced each string that is data.
func MapStrings(value any, change func(string) any) any {
	each := func(parts []any) []any {
		changed := make([]any, len(parts))
		for i, part := range parts {
			changed[i] = MapStrings(part, change)
		}
		return changed
	}
	switch value := value.(type) {
	case string:
		return change(value)
	case map[string]any:
		changed := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			changed[key] = MapStrings(value[key], change)
		}
		return changed
	case []any:
		return each(value)
	case Text:
		return Join(each(value)...)
	case Formula:
		return Formula{value.Form, each(value.Args)}
	case Named:
		return Named{value.Name, MapStrings(value.Value, change)}
	}
	return value
}

// List converts a slice to a value.
func List[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}
