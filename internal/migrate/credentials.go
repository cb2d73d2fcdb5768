package migrate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// credentialInText has one group for each form, which matches the secret part.
	credentialInText = regexp.MustCompile(`://[^/@:\s"']*:([^/@\s"',]+)@` +
		`|(?s:(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----))` +
		`|\b((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|hvs\.|AGE-SECRET-KEY-)[\w-]{16,})` +
		`|hooks\.slack\.com/services/([\w/\x00]+)` +
		`|[;?&](?i:password|pwd)=([^;&\s"']+)`)
	// placeholder matches what another program will replace with the secret.
	placeholder = regexp.MustCompile(`\$[{(]|\{\{|%[{(]|^(\$[A-Z_]+|%[sv]|<.*>|\{.*\}|\*+)$`)
)

// Guard returns a value without the credentials that its keys or its texts give away, at any
// depth. One that is written out is withheld, and a variable in such a place becomes a secret.
// The name is that of the setting which has the value.
func (d *Draft) Guard(at Position, name string, value any) any {
	each := func(parts []any) []any {
		guarded := make([]any, len(parts))
		for i, part := range parts {
			guarded[i] = d.Guard(at, name, part)
		}
		return guarded
	}
	switch value := value.(type) {
	case string:
		return d.guardText(at, name, Text{value})
	case Text:
		return d.guardText(at, name, each(value))
	case []any:
		return each(value)
	case Formula:
		return Formula{value.Form, each(value.Args)}
	case Select:
		return Select{d.Guard(at, name, value.From), value.Key}
	case map[string]any:
		return d.guardFields(at, value)
	}
	return value
}

func (d *Draft) guardFields(at Position, fields map[string]any) map[string]any {
	guarded := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name := key
		// A container's variables are a list of {name: …, value: …}.
		if given, _ := fields["name"].(string); key == "value" {
			name = cmp.Or(given, key)
		}
		if guarded[key] = d.Guard(at, name, fields[key]); !NamesPassword(name) {
			continue
		}
		d.Conceal(fields[key])
		if text, _ := guarded[key].(string); text != "" {
			d.NoteEach(at, "these values were copied from clear text; move any that is a secret to `secrets`", name)
		}
	}
	return guarded
}

// guardText searches the whole text, with one NUL for each part that is not a constant, since
// such a part may be the password or stand beside it.
func (d *Draft) guardText(at Position, name string, parts Text) any {
	var whole strings.Builder
	symbols := map[int]any{}
	for _, part := range parts {
		text, constant := part.(string)
		if !constant {
			text, symbols[whole.Len()] = "\x00", part
		}
		whole.WriteString(text)
	}
	text := whole.String()
	offsets := slices.Sorted(maps.Keys(symbols))
	between := func(start, end int) (pieces Text) {
		for _, offset := range offsets {
			if start <= offset && offset < end {
				pieces, start = append(pieces, text[start:offset], symbols[offset]), offset+1
			}
		}
		return append(pieces, text[start:end])
	}
	var guarded []any
	done := 0
	for _, match := range credentialInText.FindAllStringSubmatchIndex(text, -1) {
		group := 2 + slices.IndexFunc(match[2:], func(offset int) bool { return offset >= 0 })
		start, end := match[group], match[group+1]
		switch pieces := between(start, end); {
		case strings.HasPrefix(text[end:], "@sha256:") || placeholder.MatchString(text[start:end]):
		case len(pieces) > 1:
			for _, piece := range pieces {
				d.Conceal(piece)
			}
		default:
			guarded, done = append(guarded, between(done, start), d.Withhold(at, credentialVariable(name), text[start:end])), end
		}
	}
	return Join(append(guarded, between(done, len(text)))...)
}

// credentialVariable does not give the setting's own name, such as DATABASE_URL, since a
// shell may have that variable with the whole value.
func credentialVariable(name string) string {
	return VariableName(strings.TrimPrefix(name, "TF_VAR_") + " credential")
}
