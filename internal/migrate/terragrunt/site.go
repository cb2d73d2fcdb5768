package terragrunt

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A site is a place in a file at which something is evaluated. Its methods never fail:
// what cannot be done gives a todo, which counts only if it ends up in a node.
type site struct {
	draft *migrate.Draft
	at    migrate.Position
}

func positionOf(r hcl.Range) migrate.Position {
	return migrate.Position{File: r.Filename, Line: r.Start.Line}
}

func (s site) todo(name, format string, args ...any) cty.Value {
	return valueOf(s.draft.Todo(s.at, name, format, args...))
}

const orWriteIt = ", or write the value here"

// fail is todo for a mistake that Terragrunt would report too.
func (s site) fail(format string, args ...any) cty.Value {
	todo := s.draft.Todo(s.at, "expression", format+". Mend it and import again"+orWriteIt, args...)
	todo.Failed = true
	return valueOf(todo)
}

// A native is an operation as HCL does it.
type native func(args []cty.Value) (cty.Value, error)

// compute does an operation on constants. With symbols among the arguments it gives the
// form, which is the same operation in CUE. If that is nil it goes by the tags' defaults.
func (s site) compute(what string, args []cty.Value, do native, form any) cty.Value {
	forms := mapped(args, formOf)
	result, err := do(mapped(args, sampleOf))
	switch {
	case err != nil && failure(args...) != nil:
		return valueOf(s.draft.Obstacle(s.at, what, forms))
	case err != nil:
		s.draft.Fix(s.at, forms)
		return s.fail("%s fails: %s", what, strings.TrimSuffix(err.Error(), "."))
	case form != nil && !isConstant(args...):
		return symbolic(form, result)
	case !isConstant(args...) && !sampleOf(cty.TupleVal(args)).IsWhollyKnown():
		return valueOf(s.draft.Obstacle(s.at, what, forms))
	case !isWritable(result):
		return s.todo(what, "%s gives a value that CUE cannot hold, such as binary data. Compute it in the module", what)
	}
	s.draft.Fix(s.at, forms)
	return result
}

// settle returns a constant for a value that is needed now, or else a todo.
func (s site) settle(what string, v cty.Value) (cty.Value, *migrate.Todo) {
	sample := sampleOf(v)
	if !sample.IsWhollyKnown() {
		return v, s.draft.Obstacle(s.at, what, formOf(v))
	}
	if !isConstant(v) {
		s.draft.Fix(s.at, formOf(v))
	}
	return sample, nil
}

// settleAs also converts the constant, which must not be null.
func (s site) settleAs(what string, v cty.Value, kind cty.Type) (cty.Value, *migrate.Todo) {
	v, todo := s.settle(what, v)
	if todo != nil {
		return v, todo
	}
	converted, err := convert.Convert(v, kind)
	if err != nil || v.IsNull() {
		return v, failure(s.fail("%s has to be a %s", what, kind.FriendlyName()))
	}
	return converted, nil
}

// open settles a symbol that only tags decide, so that its elements can be had one by one.
func (s site) open(v cty.Value) cty.Value {
	if sym := symbolOf(v); sym != nil && sym.sample.IsWhollyKnown() {
		v, _ = s.settle("", v)
	}
	return v
}

// evaluated turns the results of HCL's own evaluation into those of a native.
func evaluated(v cty.Value, problems hcl.Diagnostics) (cty.Value, error) {
	if problems.HasErrors() {
		return v, errors.New(problems[0].Detail)
	}
	return v, nil
}
