package tf

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A scope evaluates, offline, what the tool evaluates before it plans: the
// variables and local values in a backend block or a module's source. It knows no
// functions, so an expression that calls one is unknown.
type scope struct {
	module *Module
	config *config
	tofu   bool
	// within are the local values that are being evaluated, to end a cycle.
	within []string
}

// reference splits var.NAME or local.NAME.
func reference(t hcl.Traversal) (root, name string) {
	if len(t) > 1 {
		if step, ok := t[1].(hcl.TraverseAttr); ok {
			name = step.Name
		}
	}
	return t.RootName(), name
}

// local returns a local value's expression and the scope for it, or nil.
func (s scope) local(name string) (hcl.Expression, scope) {
	if slices.Contains(s.within, name) {
		return nil, s
	}
	s.within = append(slices.Clip(s.within), name)
	return s.config.locals[name], s
}

// isSecret reports whether a reference leads to a variable that is given a secret.
func (s scope) isSecret(t hcl.Traversal) bool {
	switch root, name := reference(t); root {
	case "var":
		return secretVariable(s.module, name)
	case "local":
		expression, inner := s.local(name)
		return expression != nil && slices.ContainsFunc(expression.Variables(), inner.isSecret)
	}
	return false
}

// evaluate returns an expression's value as plain data, if it is known.
func (s scope) evaluate(expression hcl.Expression) (plain any, known bool) {
	value := s.value(expression)
	if !value.IsWhollyKnown() {
		return nil, false
	}
	text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	known = err == nil && data.Unmarshal(text, &plain) == nil
	return plain, known
}

func (s scope) value(expression hcl.Expression) cty.Value {
	if expression == nil {
		return cty.DynamicVal
	}
	var context *hcl.EvalContext
	if s.tofu {
		variables, locals := map[string]cty.Value{}, map[string]cty.Value{}
		for _, t := range expression.Variables() {
			switch root, name := reference(t); root {
			case "var":
				variables[name] = s.variable(name)
			case "local":
				defined, inner := s.local(name)
				locals[name] = inner.value(defined)
			}
		}
		context = &hcl.EvalContext{Variables: map[string]cty.Value{
			"var": cty.ObjectVal(variables), "local": cty.ObjectVal(locals),
		}}
	}
	value, problems := expression.Value(context)
	if problems.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

func (s scope) variable(name string) cty.Value {
	declared := s.config.variables[name]
	if declared == nil {
		return cty.DynamicVal
	}
	value := s.givenValue(name, declared)
	if declared.defaults != nil {
		value = declared.defaults.Apply(value)
	}
	if converted, err := convert.Convert(value, declared.kind); err == nil {
		return converted
	}
	return cty.DynamicVal
}

// givenValue looks through a variable's sources, the strongest first.
func (s scope) givenValue(name string, declared *variable) cty.Value {
	m := s.module
	if value, given := m.Vars[name]; given || !m.known("vars", name) {
		return m.toCty(m.field("vars", name), value)
	}
	if !m.known("varFiles") || !m.known("env", "TF_VAR_"+name) {
		return cty.DynamicVal
	}
	for _, f := range slices.Backward(slices.Concat(s.config.autoVars, m.Source.varFiles)) {
		parsed, _ := parseFile(f.Name, f.Data)
		if attributes, _ := parsed.Body.JustAttributes(); attributes[name] != nil {
			return scope{}.value(attributes[name].Expr)
		}
	}
	if text, given := environment(m)["TF_VAR_"+name]; given {
		return cty.StringVal(text)
	}
	return scope{}.value(declared.byDefault)
}
