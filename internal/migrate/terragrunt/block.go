package terragrunt

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// An attribute is evaluated once, when it is first read.
type attribute struct {
	site
	evaluate func() cty.Value
	// lines has those of the keys, if the attribute is written as an object.
	lines map[string]int

	value         cty.Value
	started, done bool
}

func (a *attribute) lazily() cty.Value {
	if a.started && !a.done {
		return a.fail("this depends on itself")
	}
	if !a.done {
		a.started = true
		a.value, a.done = a.evaluate(), true
	}
	return a.value
}

// A block is one of a file's, or an object that is given in the place of one.
type block struct {
	site
	kind, name string
	attributes map[string]*attribute
	blocks     []*block
}

func readBlock(e evaluator, kind string, at hclsyntax.Node, body *hclsyntax.Body) *block {
	b := &block{site: e.site(at), kind: kind, attributes: map[string]*attribute{}}
	for name, written := range body.Attributes {
		a := &attribute{site: e.site(written), evaluate: func() cty.Value { return e.lazily(written.Expr) }}
		if object, ok := written.Expr.(*hclsyntax.ObjectConsExpr); ok {
			a.lines = map[string]int{}
			for _, item := range object.Items {
				if key, _ := item.KeyExpr.Value(nil); key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
					a.lines[key.AsString()] = item.KeyExpr.Range().Start.Line
				}
			}
		}
		b.attributes[name] = a
	}
	for _, written := range body.Blocks {
		inner := readBlock(e, written.Type, written, written.Body)
		if len(written.Labels) > 0 {
			inner.name = written.Labels[0]
		}
		b.blocks = append(b.blocks, inner)
	}
	return b
}

// asBlock returns the attribute's object as a block, or a todo.
func (a *attribute) asBlock(kind string) (*block, *migrate.Todo) {
	v := a.open(force(a.lazily()))
	if symbolOf(v) != nil {
		return nil, a.draft.Obstacle(a.at, kind, formOf(v))
	}
	b := &block{site: a.site, kind: kind, attributes: map[string]*attribute{}}
	if v.IsNull() {
		return b, nil
	}
	if !isObject(v) {
		return nil, failure(a.fail("%s has to be an object", kind))
	}
	for name, field := range v.AsValueMap() {
		b.attributes[name] = &attribute{site: a.site, value: field, done: true}
		if line := a.lines[name]; line > 0 {
			b.attributes[name].at.Line = line
		}
	}
	return b, nil
}

// overlaid returns a block with the attributes of both, and those of over where they clash.
func (b *block) overlaid(over *block) *block {
	merged := *over
	merged.attributes = maps.Clone(b.attributes)
	maps.Copy(merged.attributes, over.attributes)
	return &merged
}

func (b *block) names() []string { return slices.Sorted(maps.Keys(b.attributes)) }

func (b *block) value() cty.Value {
	fields := map[string]func() cty.Value{}
	for name, a := range b.attributes {
		fields[name] = a.lazily
	}
	return lazyObject(fields)
}

// get gives null for an attribute that is not there.
func (b *block) get(name string) cty.Value {
	if a := b.attributes[name]; a != nil {
		return force(a.lazily())
	}
	return valueOf(nil)
}

func (b *block) constant(name string, kind cty.Type, byDefault cty.Value) (cty.Value, *migrate.Todo) {
	if b.get(name).IsNull() {
		return byDefault, nil
	}
	v, todo := b.attributes[name].settleAs(name, b.get(name), kind)
	if todo != nil {
		return byDefault, todo
	}
	return v, nil
}

func (b *block) text(name string) (string, *migrate.Todo) {
	v, todo := b.constant(name, cty.String, cty.StringVal(""))
	return v.AsString(), todo
}

func (b *block) flag(name string, byDefault bool) (bool, *migrate.Todo) {
	v, todo := b.constant(name, cty.Bool, cty.BoolVal(byDefault))
	return v.True(), todo
}

func (b *block) texts(name string) (texts []string, todo *migrate.Todo) {
	v, todo := b.constant(name, cty.List(cty.String), cty.EmptyTupleVal)
	for _, element := range v.AsValueSlice() {
		if !element.IsNull() {
			texts = append(texts, element.AsString())
		}
	}
	return texts, todo
}
