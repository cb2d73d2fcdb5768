package terragrunt

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

const variablePrefix = "TF_VAR_"

// setVariables gives each variable the value that wins under Terragrunt. That passes inputs
// as TF_VAR_ variables, which everything else overrides. `vars` overrides everything, so it
// gets only the inputs that nothing else sets:
//
//	inputs < the shell's TF_VAR_ < terraform.tfvars < *.auto.tfvars < -var and -var-file
func (u *unit) setVariables(m *module, assigned []assignment) {
	inputs, todos := u.merged().mergedInputs()
	u.require(todos...)
	overridden := u.setAutoVarFiles(m)
	flags := map[string]assignment{}
	for _, a := range assigned {
		if a.file == "" {
			flags[a.name], overridden[a.name] = a, true
			continue
		}
		for _, name := range u.addVarFile(a.site, a.file) {
			overridden[name] = true
			delete(flags, name)
		}
	}
	for name := range u.entries("env") {
		if variable, ok := strings.CutPrefix(name, variablePrefix); ok {
			overridden[variable] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		u.setVariable(flags[name].site, m, name, flags[name].value)
	}
	for _, name := range inputs.names() {
		s := inputs.attributes[name].site
		switch _, inShell := os.LookupEnv(variablePrefix + name); {
		case m.known && m.variables[name] == nil:
			s.draft.NoteEach(s.at, "these inputs were left out where the module does not declare them", name)
		case overridden[name]:
			s.draft.NoteEach(s.at, "these inputs were left out where a var file or an argument overrides them", name)
		case inShell:
			u.setFromShell(s, m, name)
		case m.known:
			u.setVariable(s, m, name, inputs.get(name))
		default:
			u.passInEnv(s, m, name, inputs.get(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.variables)) {
		_, inShell := os.LookupEnv(variablePrefix + name)
		if m.known && len(todos) == 0 && inputs.attributes[name] == nil && !overridden[name] && (inShell || !m.variables[name].optional) {
			u.setFromShell(u.site(), m, name)
		}
	}
}

func (u *unit) setFromShell(s site, m *module, name string) {
	if value := valueOf(s.draft.Getenv(s.at, variablePrefix+name, nil)); m.known {
		u.setVariable(s, m, name, value)
	} else {
		u.passInEnv(s, m, name, value)
	}
}

// setAutoVarFiles names the unit's own terraform.tfvars and the like in varFiles. It returns
// the variables that all such files set.
func (u *unit) setAutoVarFiles(m *module) map[string]bool {
	set, inVarFiles := map[string]bool{}, map[string]bool{}
	for _, name := range sortedWithLast(m.files, func(name string) bool { return strings.Contains(name, ".auto.") }) {
		if !isAutoVarFile(name) {
			continue
		}
		values, _ := parseVariables(name, m.files[name])
		_, generated := m.added[name]
		overrides := slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(key string) bool { return inVarFiles[key] })
		switch own := slices.Contains(m.unitFiles, name); {
		case own:
			u.addVarFile(site{u.tree.draft, migrate.Position{File: filepath.Join(u.dir, name)}}, filepath.Join(u.dir, name))
		case overrides && m.local && !generated:
			u.addVarFile(u.site(), filepath.Join(m.source.dir, name))
		case overrides:
			u.leave(u.site(), "var files", "under Terragrunt %s overrides the unit's own var files, and here varFiles would override it. "+
				"Remove the values that lose from those files", name)
		}
		for key := range values {
			set[key], inVarFiles[key] = true, inVarFiles[key] || slices.Contains(m.unitFiles, name)
		}
	}
	return set
}

// addVarFile returns the variables that the file sets.
func (u *unit) addVarFile(s site, name string) []string {
	earlier, _ := u.fields["varFiles"].([]any)
	u.fields["varFiles"] = append(earlier, s.draft.Path(name))
	values, err := readVariables(name)
	if err != nil {
		u.require(failure(s.fail("%v", err)))
	}
	return slices.Collect(maps.Keys(values))
}

// setVariable gives a variable what Terraform makes of a TF_VAR_ variable or a -var. It takes
// the text as it is for a variable with a primitive type or none, and otherwise as HCL.
func (u *unit) setVariable(s site, m *module, name string, value cty.Value) {
	v := m.variables[name]
	if v == nil {
		v = &variable{}
	}
	value = s.guard(name, v.sensitive, value)
	kind := sampleOf(value).Type()
	switch asText := v.kind == cty.NilType || v.kind.IsPrimitiveType(); {
	case value.IsNull():
	case v.kind == cty.NilType || v.kind == cty.String && (isObject(value) || isSequence(value)):
		value = valueOf(textOf(value))
	case !asText && kind == cty.String && isConstant(value):
		value = s.parseValue(name, value.AsString())
	case !asText && kind == cty.String && (v.kind != cty.DynamicPseudoType || len(migrate.Find[migrate.Output](formOf(value))) == 0):
		u.entries("env")[variablePrefix+name] = formOf(value)
		return
	}
	u.entries("vars")[name] = formOf(value)
}

func (s site) parseValue(name, text string) cty.Value {
	if expr, problems := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos); !problems.HasErrors() {
		if value, problems := expr.Value(nil); !problems.HasErrors() && isWritable(value) {
			return value
		}
	}
	// Terraform would refuse it. A variable of any type can have it, and validate refuses the rest.
	return cty.StringVal(text)
}

// textOf returns the text that Terragrunt makes of an input: a string itself, or else JSON.
func textOf(value cty.Value) any {
	form := inOrder(formOf(value))
	switch kind := sampleOf(value).Type(); {
	case kind == cty.String || isTodo(form):
		return form
	case kind.IsPrimitiveType():
		return formAs(value, cty.String)
	case kind == cty.DynamicPseudoType:
		return migrate.Compute("[if ($0 & (string | null)) != _|_ {$0}, json.Marshal($0)][0]", form)
	}
	// Terraform reads that JSON as HCL, in which "${" would start an expression.
	return migrate.Compute("json.Marshal($0)", migrate.MapStrings(form, func(text string) any { return strings.ReplaceAll(text, "${", "$${") }))
}

// passInEnv is for a module whose variables are not known.
func (u *unit) passInEnv(s site, m *module, name string, value cty.Value) {
	const nullsFile = "null_inputs.auto.tfvars.json"
	if !value.IsNull() {
		u.entries("env")[variablePrefix+name] = textOf(s.guard(name, migrate.NamesPassword(name), value))
		return
	}
	if m.nulls == nil {
		m.nulls = map[string]any{}
	}
	m.nulls[name] = nil
	m.added[nullsFile] = addition{contents: data.Text(m.nulls)}
}
