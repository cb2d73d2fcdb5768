package helmfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A mark stands in a template's output for a tag, a secret or a todo. The template sees a
// token, which is one harmless word, and the mark takes its place once the YAML is parsed:
//
//	url: https://{{ requiredEnv "HOST" }}/api   the template
//	url: https://qzmark7kzq/api                 what it renders
//	url: "https://\(settings.host)/api"         what is written
type mark struct {
	// text is what it is inside a string, and typed what it is alone, if that differs.
	text, typed any
	// exact is set after toYaml or toJson, which keep a value's type whatever it looks like.
	exact bool
	// sample is its present text. A secret's tells only whether YAML takes it for a string,
	// and is usable for more only if known is set.
	sample string
	known  bool
}

var tokenPattern = regexp.MustCompile(`qzmark(\d+)kzq`)

type marks struct {
	draft *migrate.Draft
	all   []mark
	// scalars has the value of each YAML scalar that holds a token and is not just its text.
	scalars map[string]any
}

func (m *marks) add(one mark) string {
	m.all = append(m.all, one)
	return fmt.Sprintf("qzmark%dkzq", len(m.all)-1)
}

func (m *marks) of(token string) mark {
	if i, _ := strconv.Atoi(strings.Trim(token, "qzmark")); i < len(m.all) {
		return m.all[i]
	}
	return mark{text: token, sample: token, known: true}
}

// embed returns a value with a token for each part that is not a constant.
func (m *marks) embed(value any) any {
	switch value := value.(type) {
	case nil, string:
		return value
	case map[string]any:
		fields := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fields[name] = m.embed(value[name])
		}
		return fields
	case []any:
		return each(value, m.embed)
	case migrate.Text:
		return fmt.Sprint(each(value, m.embed)...)
	case migrate.Formula:
		return m.add(mark{text: migrate.Join(value), typed: value})
	}
	return m.add(mark{text: value})
}

// embedExactly is embed for a value that no YAML will carry.
func (m *marks) embedExactly(value any) any {
	switch value := value.(type) {
	case nil, string, bool, json.Number:
		return value
	case map[string]any:
		fields := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fields[name] = m.embedExactly(value[name])
		}
		return fields
	case []any:
		return each(value, m.embedExactly)
	}
	token := m.add(mark{text: value})
	m.scalars[token] = value
	return token
}

// renumber gives each occurrence of a token a mark of its own, after a change.
func (m *marks) renumber(text string, change func(*mark)) string {
	return tokenPattern.ReplaceAllStringFunc(text, func(token string) string {
		one := m.of(token)
		change(&one)
		return m.add(one)
	})
}

// text returns a string with the marks in the place of their tokens.
func (m *marks) text(text string) any {
	pieces := tokenPattern.Split(text, -1)
	var parts []any
	for i, token := range tokenPattern.FindAllString(text, -1) {
		parts = append(parts, pieces[i], m.of(token).text)
	}
	if len(parts) == 0 {
		return text
	}
	return migrate.Join(append(parts, pieces[len(pieces)-1])...)
}

func (m *marks) sample(text string) (sample string, known bool) {
	known = true
	return tokenPattern.ReplaceAllStringFunc(text, func(token string) string {
		one := m.of(token)
		if known = known && one.known; one.sample == "" && !one.known {
			return token
		}
		return one.sample
	}), known
}

// settle returns the present text of a string that is needed now, or else a todo.
func (m *marks) settle(at migrate.Position, what, text string) (string, *migrate.Todo) {
	sample, known := m.sample(text)
	if !known {
		return text, m.draft.Obstacle(at, what, m.text(text))
	}
	m.draft.Fix(at, m.text(text))
	return sample, nil
}

// insist is settle that lists the todo.
func (m *marks) insist(at migrate.Position, what, text string) string {
	text, todo := m.settle(at, what, text)
	if todo != nil {
		m.draft.Require(todo)
	}
	return text
}

// noteScalar records what a scalar with tokens is, given how it was written. Without quotes,
// `replicas: {{ env "N" }}` is a number.
func (m *marks) noteScalar(at migrate.Position, text string, plain, block bool) {
	token := tokenPattern.FindString(text)
	one := m.of(token)
	switch sample, known := m.sample(text); {
	case token == text && (one.exact || plain && one.typed != nil):
		if m.scalars[text] = one.text; one.typed != nil {
			m.scalars[text] = one.typed
		}
	case block && !known && token == strings.TrimSuffix(text, "\n"):
		m.scalars[text] = migrate.Join(migrate.Compute(`strings.TrimRight($0, "\n")`, one.text), text[len(token):])
	case plain:
		var parsed any
		switch err := yaml.Unmarshal([]byte(sample), &parsed); {
		case err != nil || parsed == any(sample) || tokenPattern.MatchString(sample):
		case json.Valid([]byte(sample)):
			m.scalars[text] = migrate.Compute("json.Unmarshal($0)", m.text(text))
		case known && len(migrate.Find[*migrate.Secret](m.text(text))) == 0:
			m.draft.Fix(at, m.text(text))
			m.scalars[text] = m.expand(at, parsed)
		default:
			m.scalars[text] = migrate.Compute("yaml.Unmarshal($0)", m.text(text))
		}
	}
}

// noteSetValue is noteScalar for --set, which knows only integers, booleans and null.
func (m *marks) noteSetValue(text string) {
	sample, _ := m.sample(text)
	parsed, _ := strvals.Parse("value=" + sample)
	switch _, isString := parsed["value"].(string); {
	case isToken(text) && m.of(text).typed != nil:
		m.scalars[text] = m.of(text).typed
	case !isString && sample != text && json.Valid([]byte(sample)) && !strings.ContainsAny(sample, "{["):
		m.scalars[text] = migrate.Compute("json.Unmarshal($0)", m.text(text))
	}
}

// expand turns what YAML or Helm has parsed into a value of package migrate.
func (m *marks) expand(at migrate.Position, value any) any {
	switch value := value.(type) {
	case nil, bool, json.Number:
		return value
	case string:
		if scalar, ok := m.scalars[value]; ok {
			return scalar
		}
		return m.text(value)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case []any:
		return each(value, func(element any) any { return m.expand(at, element) })
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			field := m.expand(at, value[key])
			if migrate.NamesPassword(key) {
				m.draft.Conceal(field)
			}
			fields[m.insist(at, "a key", key)] = field
		}
		return fields
	}
	number, err := json.Marshal(value)
	if err != nil {
		return m.draft.Todo(at, "number", "%v is not a number that Helm takes. Write another here", value)
	}
	return json.Number(number)
}

func each[T, U any](items []T, change func(T) U) []U {
	changed := make([]U, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}
