package terragrunt

import (
	"encoding/json"
	"maps"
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
	_, isNumber := form.(json.Number)
	holdsCredential := slices.ContainsFunc(texts, migrate.HoldsCredential) && migrate.NamesSecret(name)
	if isConstant(value) && (len(texts) > 0 && (sensitive || holdsCredential) || isNumber && sensitive) {
		return valueOf(s.draft.Withhold(s.at, variablePrefix+name, form))
	}
	guarded := form
	if sensitive && !isConstant(value) {
		guarded = s.withholdParts(name, form)
	}
	switch guarded = s.draft.Guard(s.at, name, guarded); {
	case migrate.Identity(guarded) == migrate.Identity(form):
		if isConstant(value) && len(texts) > 0 && migrate.NamesPassword(name) {
			s.draft.Note(s.at, "%s is written out here and not declared sensitive, so it was copied. If it is a secret, move it to `secrets`", name)
		}
		return value
	case symbolOf(value) != nil:
		return symbolic(guarded, cty.UnknownVal(sampleOf(value).Type()))
	}
	return valueOf(guarded)
}

// withholdParts is for a sensitive value of which only some is written out. Text around a
// secret or an output is taken for its frame, as in "Bearer ${token}".
func (s site) withholdParts(name string, form any) any {
	each := func(parts []any, keepStrings bool) []any {
		return mapped(parts, func(part any) any {
			if text, ok := part.(string); ok && (keepStrings || !hasWord.MatchString(text)) {
				if hasWord.MatchString(text) {
					s.draft.NoteEach(s.at, "these sensitive inputs are computed, and the text in their expressions was copied; "+
						"move any that is a secret to `secrets`", name)
				}
				return part
			}
			return s.withholdParts(name, part)
		})
	}
	switch form := form.(type) {
	case string:
		if form != "" {
			return s.draft.Withhold(s.at, migrate.VariableName(name), form)
		}
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(form)) {
			fields[key] = s.withholdParts(name+"."+key, form[key])
		}
		return fields
	case []any:
		return each(form, false)
	case migrate.Text:
		return migrate.Join(each(form, len(migrate.Find[*migrate.Secret](form))+len(migrate.Find[migrate.Output](form)) > 0)...)
	case migrate.Formula:
		return migrate.Compute(form.Form, each(form.Args, true)...)
	}
	return form
}

var (
	hasWord = regexp.MustCompile(`[\pL\d]`)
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
func (s site) guardText(name string, text any) any {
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
	return s.draft.Guard(s.at, name, migrate.MapStrings(text, s.withholdCredentials))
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

// withholdPasswords is for a private file. Its other locals and inputs stay constants, since
// such a file often has settings too, which paths and names need.
func (s *scope) withholdPasswords() {
	s.tree.draft.Note(migrate.Position{File: s.file.name}, "this seems to hold secrets. A value in it that has neither the name nor the form "+
		"of one was copied unless its variable is sensitive, so look for that before you commit")
	attributes := maps.Clone(s.locals.attributes)
	if inputs := s.settings.top.attributes["inputs"]; inputs != nil {
		attributes["inputs"] = inputs
	}
	for name, a := range attributes {
		evaluate := a.evaluate
		a.evaluate = func() cty.Value { return a.withholdPassword(name, evaluate()) }
	}
}

func (s site) withholdPassword(name string, value cty.Value) cty.Value {
	switch {
	case isObject(value):
		fields := value.AsValueMap()
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			fields[key] = s.withholdPassword(key, fields[key])
		}
		return cty.ObjectVal(fields)
	case isSequence(value) && !value.Type().IsSetType():
		return cty.TupleVal(mapped(value.AsValueSlice(), func(v cty.Value) cty.Value { return s.withholdPassword(name, v) }))
	case value.Type() != cty.String || value.IsNull() || value.AsString() == "":
	case migrate.NamesPassword(name) || migrate.LooksSecret(value.AsString()):
		return valueOf(s.draft.Withhold(s.at, migrate.VariableName(name), value.AsString()))
	}
	return value
}
