package terragrunt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// guard keeps the value of a secret variable out of the file.
func (s site) guard(name string, sensitive bool, value cty.Value) cty.Value {
	form := formOf(value)
	texts := slices.DeleteFunc(migrate.Find[string](form), func(text string) bool { return text == "" })
	if sensitive || migrate.NamesPassword(name) {
		s.draft.Conceal(form)
	}
	if !isConstant(value) || len(texts) == 0 {
		return value
	}
	if sensitive || slices.ContainsFunc(texts, migrate.HoldsCredential) && migrate.NamesSecret(name) {
		return valueOf(s.draft.Withhold(s.at, variablePrefix+name, form))
	}
	if migrate.NamesPassword(name) {
		s.draft.Note(s.at, "%s is written out here and not declared sensitive, so it was copied. If it is a secret, move it to `secrets`", name)
	}
	return value
}

var (
	// openSetting matches the start of a line whose value has yet to come.
	openSetting = regexp.MustCompile(`(\w+)\s*=[^\n=]*$`)
	// writtenSetting matches a setting that is a constant string.
	writtenSetting = regexp.MustCompile(`(\w+)\s*=\s*"([^"$%\\\n]+)"`)
)

// locates reports whether a backend's setting says where the state is, and so is no secret.
func locates(setting string) bool {
	return slices.Contains(strings.Fields("bucket key prefix region container_name storage_account_name dynamodb_table"), setting)
}

// guardText looks at the settings in the text of a generated file. In
//
//	bucket   = "${get_env("A")}"
//	password = "${get_env("B")}"
//
// A is a tag and B is a secret, whatever their names suggest.
func (s site) guardText(text any) any {
	parts, _ := text.(migrate.Text)
	before := ""
	for _, part := range parts {
		if constant, ok := part.(string); ok {
			before += constant
		} else if match := openSetting.FindStringSubmatch(before); match != nil && migrate.NamesPassword(match[1]) {
			s.draft.Conceal(part)
		} else if match != nil && locates(match[1]) && strings.Contains(before, `backend "`) {
			s.draft.Reveal(part)
		}
	}
	return migrate.MapStrings(text, s.withholdCredentials)
}

func (s site) withholdCredentials(text string) any {
	var parts []any
	done := 0
	for _, match := range writtenSetting.FindAllStringSubmatchIndex(text, -1) {
		switch name, value := text[match[2]:match[3]], text[match[4]:match[5]]; {
		case !migrate.NamesPassword(name):
		case migrate.LooksSecret(value):
			parts, done = append(parts, text[done:match[4]], s.draft.Withhold(s.at, migrate.VariableName(name), value)), match[5]
		default:
			s.draft.NoteEach(s.at, "these settings were copied from clear text; move any that is a secret to `secrets`", name)
		}
	}
	return migrate.Join(append(parts, text[done:])...)
}

// sensitive keeps what is marked so out of the file.
func (s site) sensitive(value cty.Value) cty.Value {
	s.draft.Conceal(formOf(value))
	if text, _ := formOf(value).(string); text != "" {
		return valueOf(s.draft.Withhold(s.at, "SENSITIVE", text))
	}
	return value
}
