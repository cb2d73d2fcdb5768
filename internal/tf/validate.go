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
	t, _ := findTool(m)
	c := m.Source.config(t)
	declared := nodes.Declaration{Digest: m.Source.Digest(), Files: slices.Clone(m.Source.roots), Consults: m.localStates()}
	if len(c.problems) > 0 {
		var problems []error
		for _, problem := range c.problems {
			problems = append(problems, refuseText(m, m.field("source"), m.Dir, problem))
		}
		return declared, errors.Join(problems...)
	}
	if !m.Source.generated.mayDeclare() {
		declared.Outputs = slices.AppendSeq([]string{}, maps.Keys(c.outputs))
		slices.Sort(declared.Outputs)
	}
	declared.Warnings = exposureWarnings(m, c)

	s := scope{module: m, config: c, tofu: t.tofu}
	problems := append(checkVariables(m, c), secretArguments(s)...)
	problems = append(problems, m.checkEnv())
	// A remote backend can be claimed while its credentials are still unknown.
	remote := c.backend != nil && c.backend.kind != "local"
	if m.known("workspace") && m.knowsBackend(c) && (remote || m.known(m.backendField()...)) {
		where, err := locate(m, c)
		if problems = append(problems, err); err == nil {
			declared.Claims = locationClaims(s, where, nil)
		}
	}
	return declared, errors.Join(problems...)
}

// IsEmpty reports whether the module has no file that its tool would read.
func (m *Module) IsEmpty() bool {
	t, _ := findTool(m)
	return m.Source.config(t).empty && !m.Source.generated.mayDeclare()
}

// position names a line of a file below dir, briefly if it can.
func position(m *Module, dir string, at hcl.Range) string {
	if f, generated := m.Source.generated.files[at.Filename]; generated && dir == m.Dir {
		return fmt.Sprintf("line %d of %s", at.Start.Line, f.field)
	}
	name := localfs.Resolve(dir, at.Filename)
	if short, err := filepath.Rel(m.Request.Dir, name); err == nil {
		name = short
	}
	return fmt.Sprintf("%s:%d", name, at.Start.Line)
}

func refuseText(m *Module, field nodes.Path, dir string, problem *hcl.Diagnostic) error {
	if problem.Subject == nil {
		return nodes.Refuse(field, "%s: %s", problem.Summary, problem.Detail)
	}
	detail := ": " + problem.Detail
	if f, generated := m.Source.generated.files[problem.Subject.Filename]; generated && dir == m.Dir {
		if field = f.field; f.secret {
			detail = "" // It may quote the file.
		}
	}
	return nodes.Refuse(field, "%s: %s%s", position(m, dir, *problem.Subject), problem.Summary, detail)
}

func checkVariables(m *Module, c *config) []error {
	declared, given := slices.Sorted(maps.Keys(c.variables)), m.names("vars")
	var problems []error
	for _, name := range given {
		field := m.field("vars", name)
		v := c.variables[name]
		if v == nil && m.Source.generated.mayDeclare() || m.Source.generated.mayRedeclare() {
			continue
		}
		if v == nil && m.whollySecret("vars") {
			problems = append(problems, nodes.Refuse(m.field("vars"),
				"vars is a secret, and has a name that the module does not declare; it declares %s",
				strings.Join(declared, ", ")))
		} else if v == nil {
			problems = append(problems, nodes.Refuse(field,
				"the module declares no variable %q%s", name, suggest.DidYouMean(name, declared)))
		} else if err := v.accepts(m.toCty(field, m.Vars[name]), m.secret("vars", name)); err != nil {
			problems = append(problems, nodes.Refuse(field,
				"variable %q (%s) %v", name, position(m, m.Dir, v.at), err))
		}
	}
	inFiles, fileProblems := checkVarFiles(m, c, given)
	problems = append(problems, fileProblems...)
	if len(fileProblems) > 0 || !m.known("varFiles") || m.Source.generated.maySet() {
		return problems
	}
	for _, name := range declared {
		_, inEnv := m.Env["TF_VAR_"+name]
		_, ambient := os.LookupEnv("TF_VAR_" + name)
		v := c.variables[name]
		if !v.optional && !inEnv && !ambient && !inFiles[name] && !slices.Contains(given, name) &&
			m.known("vars", name) && m.known("env", "TF_VAR_"+name) {
			problems = append(problems, nodes.Refuse(m.field("vars"),
				"variable %q (%s) is required; set it in vars", name, position(m, m.Dir, v.at)))
		}
	}
	return problems
}

// checkVarFiles checks the values that nothing later overrides, and returns the
// names that the files set.
func checkVarFiles(m *Module, c *config, overridden []string) (map[string]bool, []error) {
	set := map[string]bool{}
	var problems []error
	for i, f := range slices.Backward(slices.Concat(c.autoVars, m.Source.varFiles)) {
		field, dir := m.field("source"), m.Dir
		if i >= len(c.autoVars) {
			field, dir = m.field("varFiles", strconv.Itoa(i-len(c.autoVars))), m.Request.Dir
		}
		parsed, diagnostics := parseFile(f.Name, f.Data)
		if diagnostics.HasErrors() {
			problems = append(problems, refuseText(m, field, dir, diagnostics[0]))
			continue
		}
		attributes, _ := parsed.Body.JustAttributes()
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			v, wins := c.variables[name], !set[name] && !slices.Contains(overridden, name)
			set[name] = true
			value, diagnostics := attributes[name].Expr.Value(nil)
			if diagnostics.HasErrors() {
				problems = append(problems, refuseText(m, field, dir, diagnostics[0]))
			} else if v != nil && wins {
				if err := v.accepts(value, v.sensitive); err != nil {
					problems = append(problems, nodes.Refuse(field,
						"%s: variable %q %v", position(m, dir, attributes[name].Range), name, err))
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
