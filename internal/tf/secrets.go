package tf

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

var (
	instanceKey = regexp.MustCompile(`\["(\\.|[^"\\])*"\]`)
	userInURL   = regexp.MustCompile(`https?://[^/]*@`)
	resourceID  = regexp.MustCompile(` \[\w+=.*\]`)
)

// secretVariable reports whether the node gives a variable a secret.
func secretVariable(m *Module, name string) bool {
	_, inEnv := m.Env["TF_VAR_"+name]
	return slices.Contains(m.names("vars"), name) && m.secret("vars", name) ||
		(inEnv || !m.known("env", "TF_VAR_"+name)) && m.secret("env", "TF_VAR_"+name)
}

// exposedVariables are those that get a secret without being declared sensitive.
// The tool cannot tell what is derived from them.
func exposedVariables(m *Module, c *config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.variables)), func(name string) bool {
		return c.variables[name].sensitive || c.variables[name].ephemeral || !secretVariable(m, name)
	})
}

func exposureWarnings(m *Module, c *config) []string {
	var warnings []string
	for _, name := range exposedVariables(m, c) {
		warnings = append(warnings, fmt.Sprintf("a secret feeds the variable %q, which is not declared sensitive, "+
			"so changes are shown without values and every output is secret; add sensitive = true at %s",
			name, position(m, m.Dir, c.variables[name].at)))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Source.generated.files)) {
		if f := m.Source.generated.files[name]; f.secret && exposes(c, name, f) {
			warnings = append(warnings, fmt.Sprintf("a secret is in the generated file %s, whose values the module can read, "+
				"so changes are shown without values and every output is secret; pass the secret in a sensitive variable, "+
				"or in a file that has only provider and terraform blocks", name))
		}
	}
	return warnings
}

// exposes reports whether expressions can read, unmarked, what a file holds.
func exposes(c *config, name string, f generatedFile) bool {
	if isConfigFile(name) {
		return c.fileHasValues[name]
	}
	if !isVarFile(name) {
		return true
	}
	parsed, _ := parseFile(name, f.data)
	attributes, _ := parsed.Body.JustAttributes()
	return slices.ContainsFunc(slices.Collect(maps.Keys(attributes)), func(name string) bool {
		v := c.variables[name]
		return v != nil && !v.sensitive && !v.ephemeral
	})
}

// secretArguments refuses each secret that a program would get as an argument,
// where every user of the machine can read it.
func secretArguments(s scope) []error {
	const why = "would be in a program's arguments, which other users of the machine can read"
	m := s.module
	var problems []error
	fields := []string{"binary", "workspace", "varFiles"}
	if block := s.config.backend; block != nil && block.kind == "local" {
		fields = append(fields, m.backendField()[0])
	}
	for _, name := range fields {
		if m.secret(name) {
			problems = append(problems, nodes.Refuse(m.field(name),
				"%s is derived from a secret, and %s; give it a value that is not secret", name, why))
		}
	}
	for _, source := range s.config.childSources {
		address, _ := s.evaluate(source)
		inSecretFile := m.Source.generated.files[source.Range().Filename].secret
		if slices.ContainsFunc(source.Variables(), s.isSecret) || inSecretFile && userInURL.MatchString(leafText(address)) {
			problems = append(problems, nodes.Refuse(m.field("vars"), "%s: a secret in a module's source %s; "+
				"give git a credential helper or an SSH key instead", position(m, m.Dir, source.Range()), why))
		}
	}
	return problems
}

// withoutKeys drops the values that addresses and progress messages carry.
func withoutKeys(text string) string {
	return resourceID.ReplaceAllString(instanceKey.ReplaceAllString(text, "[(secret)]"), "")
}

// withoutValues treats as secret every value, and every key in an address or a
// map. What it takes out of a path stays in Address, for approval to bind to.
func withoutValues(changes []nodes.Change) []nodes.Change {
	hidden := slices.Clone(changes)
	for i := range hidden {
		change := &hidden[i]
		if shown := withoutKeys(change.Path); shown != change.Path {
			change.Path, change.Address = shown, exactAddress(*change)
		}
		change.Detail, change.Secret, change.Fields = withoutKeys(change.Detail), true, byAttribute(change.Fields)
	}
	return hidden
}

// byAttribute merges the changes inside each attribute into one.
func byAttribute(fields []nodes.Change) []nodes.Change {
	var merged []nodes.Change
	for _, field := range fields {
		field.Secret = true
		if attribute, _, nested := strings.Cut(field.Path, "."); nested {
			field.Path, field.Op, field.Address = attribute, nodes.Modify, fmt.Sprintln(field.Op, field.Path)
		}
		if last := len(merged) - 1; last >= 0 && merged[last].Path == field.Path {
			merged[last].Address += field.Address
		} else {
			merged = append(merged, field)
		}
	}
	return merged
}
