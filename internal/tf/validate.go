package tf

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks the settings against the module's declarations. It needs no
// tool, and allows for inputs that are unknown.
func (m *Module) Validate() (nodes.Declaration, error) {
	t, _ := m.findTool()
	c := m.Source.config(t)
	declared := nodes.Declaration{Digest: m.Source.Digest()}
	if len(c.problems) > 0 {
		var problems []error
		for _, problem := range c.problems {
			problems = append(problems, m.refuseText(m.field("source"), m.Dir, problem))
		}
		return declared, errors.Join(problems...)
	}
	declared.Outputs = slices.AppendSeq([]string{}, maps.Keys(c.outputs))
	slices.Sort(declared.Outputs)
	declared.Warnings = m.exposureWarnings(c)

	problems := m.checkVariables(c)
	for _, name := range slices.Sorted(maps.Keys(m.Env)) {
		if reservedVariable(name) {
			problems = append(problems, nodes.Refuse(m.field("env", name), "%s is set by orchestrate; remove it (the field workspace selects a workspace)", name))
		}
	}
	if m.known("backendConfig") && m.known("workspace") {
		p, err := m.findPlace(c)
		problems = append(problems, err)
		declared.Claims = m.claims(p)
	}
	return declared, errors.Join(problems...)
}

// IsEmpty reports whether the module has no file that its tool would read.
func (m *Module) IsEmpty() bool {
	t, _ := m.findTool()
	return m.Source.config(t).empty
}

func (m *Module) known(labels ...string) bool { return m.Request.Inputs.IsKnown(m.field(labels...)...) }

func (m *Module) secret(labels ...string) bool {
	return m.Request.Inputs.IsSecret(m.field(labels...)...)
}

// position names a place in a file below dir, briefly if it can.
func (m *Module) position(dir string, at hcl.Range) string {
	name := localfs.Resolve(dir, at.Filename)
	if short, err := filepath.Rel(m.Request.Dir, name); err == nil {
		name = short
	}
	return fmt.Sprintf("%s:%d", name, at.Start.Line)
}

func (m *Module) refuseText(field nodes.Path, dir string, problem *hcl.Diagnostic) error {
	if problem.Subject == nil {
		return nodes.Refuse(field, "%s: %s", problem.Summary, problem.Detail)
	}
	return nodes.Refuse(field, "%s: %s: %s", m.position(dir, *problem.Subject), problem.Summary, problem.Detail)
}

// givenVars names the variables in vars, known or not.
func (m *Module) givenVars() []string { return data.Fields(m.Request.Inputs, m.field("vars")...) }

func (m *Module) checkVariables(c *config) []error {
	declared, given := slices.Sorted(maps.Keys(c.variables)), m.givenVars()
	var problems []error
	for _, name := range given {
		field := m.field("vars", name)
		v := c.variables[name]
		if v == nil {
			problems = append(problems, nodes.Refuse(field, "the module declares no variable %q%s", name, suggest.DidYouMean(name, declared)))
		} else if err := v.accepts(m.toCty(field, m.Vars[name]), m.secret("vars", name)); err != nil {
			problems = append(problems, nodes.Refuse(field, "variable %q (%s) %v", name, m.position(m.Dir, v.at), err))
		}
	}
	inFiles, fileProblems := m.checkVarFiles(c, given)
	problems = append(problems, fileProblems...)
	if len(fileProblems) > 0 || !m.known("varFiles") {
		return problems
	}
	for _, name := range declared {
		_, inEnv := m.Env["TF_VAR_"+name]
		_, ambient := os.LookupEnv("TF_VAR_" + name)
		v := c.variables[name]
		if !v.optional && !inEnv && !ambient && !inFiles[name] && !slices.Contains(given, name) &&
			m.known("vars", name) && m.known("env", "TF_VAR_"+name) {
			problems = append(problems, nodes.Refuse(m.field("vars"), "variable %q (%s) is required; set it in vars", name, m.position(m.Dir, v.at)))
		}
	}
	return problems
}

// checkVarFiles checks the values that nothing later overrides, and returns the
// names that the files set.
func (m *Module) checkVarFiles(c *config, overridden []string) (map[string]bool, []error) {
	set := map[string]bool{}
	var problems []error
	for i, f := range slices.Backward(slices.Concat(c.autoVars, m.Source.varFiles)) {
		field, dir := m.field("source"), m.Dir
		if i >= len(c.autoVars) {
			field, dir = m.field("varFiles", strconv.Itoa(i-len(c.autoVars))), m.Request.Dir
		}
		parsed, diagnostics := parseFile(f.Name, f.Data)
		if diagnostics.HasErrors() {
			problems = append(problems, m.refuseText(field, dir, diagnostics[0]))
			continue
		}
		attributes, _ := parsed.Body.JustAttributes()
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			v, wins := c.variables[name], !set[name] && !slices.Contains(overridden, name)
			set[name] = true
			value, diagnostics := attributes[name].Expr.Value(nil)
			if diagnostics.HasErrors() {
				problems = append(problems, m.refuseText(field, dir, diagnostics[0]))
			} else if v != nil && wins {
				if err := v.accepts(value, v.sensitive); err != nil {
					problems = append(problems, nodes.Refuse(field, "%s: variable %q %v", m.position(dir, attributes[name].Range), name, err))
				}
			}
		}
	}
	return set, problems
}

// accepts converts as the tool does. Its error continues a sentence.
func (v *variable) accepts(value cty.Value, secret bool) error {
	if value.IsNull() {
		if v.rejectNull && !v.optional {
			return errors.New("must not be null")
		}
		return nil
	}
	if v.defaults != nil {
		value = v.defaults.Apply(value)
	}
	_, err := convert.Convert(value, v.kind)
	switch {
	case err == nil:
		return nil
	case secret:
		return fmt.Errorf("has the type %s, which its secret value does not fit", typeexpr.TypeString(v.kind))
	}
	return fmt.Errorf("has the type %s: %s%w", typeexpr.TypeString(v.kind), where(err), err)
}

// where tells at which part of a value a conversion failed.
func where(err error) string {
	var text strings.Builder
	at, _ := errors.AsType[cty.PathError](err)
	for _, step := range at.Path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			fmt.Fprintf(&text, "attribute %q: ", step.Name)
		case cty.IndexStep:
			if key, err := convert.Convert(step.Key, cty.String); err == nil && key.IsKnown() && !key.IsNull() {
				fmt.Fprintf(&text, "element %s: ", key.AsString())
			}
		}
	}
	return text.String()
}

// toCty converts the plain data found at a path of the inputs.
func (m *Module) toCty(at nodes.Path, value any) cty.Value {
	fields := map[string]cty.Value{}
	for _, unknown := range m.Request.Inputs.Unknown {
		if unknown.Covers(at) {
			return cty.DynamicVal
		}
		if at.Covers(unknown) {
			fields[unknown[len(at)]] = cty.DynamicVal
		}
	}
	switch value := value.(type) {
	case string:
		return cty.StringVal(value)
	case bool:
		return cty.BoolVal(value)
	case json.Number:
		if number, err := cty.ParseNumberVal(string(value)); err == nil {
			return number
		}
	case []any:
		elements := make([]cty.Value, len(value))
		for i, element := range value {
			elements[i] = m.toCty(data.Below(at, strconv.Itoa(i)), element)
		}
		return cty.TupleVal(elements)
	case map[string]any:
		for name, field := range value {
			fields[name] = m.toCty(data.Below(at, name), field)
		}
		return cty.ObjectVal(fields)
	case nil:
		if len(fields) == 0 {
			return cty.NullVal(cty.DynamicPseudoType)
		}
	}
	return cty.DynamicVal
}

// exposed names the variables that get a secret without being declared
// sensitive. The tool cannot tell what is derived from them.
func (m *Module) exposed(c *config) []string {
	var names []string
	given := m.givenVars()
	for _, name := range slices.Sorted(maps.Keys(c.variables)) {
		_, inEnv := m.Env["TF_VAR_"+name]
		fed := slices.Contains(given, name) && m.secret("vars", name) ||
			(inEnv || !m.known("env", "TF_VAR_"+name)) && m.secret("env", "TF_VAR_"+name)
		if v := c.variables[name]; fed && !v.sensitive && !v.ephemeral {
			names = append(names, name)
		}
	}
	return names
}

func (m *Module) exposureWarnings(c *config) []string {
	var warnings []string
	for _, name := range m.exposed(c) {
		warnings = append(warnings, fmt.Sprintf("a secret feeds the variable %q, which is not declared sensitive, so changes are shown "+
			"without values and every output is secret; add sensitive = true at %s", name, m.position(m.Dir, c.variables[name].at)))
	}
	return warnings
}
