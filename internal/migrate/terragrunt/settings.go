package terragrunt

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// settings are what one file says, or several merged. The blocks inside `terraform` are
// listed with those of the top level.
type settings struct {
	top, terraform *block
	blocks         []*block
	// inputs and generate are attributes whose entries merge one by one, from the weakest.
	inputs   []inputLayer
	generate []*attribute
}

type inputLayer struct {
	*attribute
	// deep says how the layers above it are merged into it.
	deep bool
}

func readSettings(e evaluator, body *hclsyntax.Body) *settings {
	s := &settings{top: readBlock(e, "", body, body)}
	s.terraform = &block{site: s.top.site, attributes: map[string]*attribute{}}
	for _, b := range s.top.blocks {
		if b.kind == "terraform" {
			s.terraform, s.blocks = s.terraform.overlaid(b), append(s.blocks, b.blocks...)
		} else {
			s.blocks = append(s.blocks, b)
		}
	}
	if a := s.top.attributes["inputs"]; a != nil {
		s.inputs = []inputLayer{{attribute: a}}
	}
	if a := s.top.attributes["generate"]; a != nil {
		s.generate = []*attribute{a}
	}
	return s
}

func (s *settings) blocksOf(kind string) (found []*block) {
	for _, b := range s.blocks {
		if b.kind == kind {
			found = append(found, b)
		}
	}
	return found
}

// overlaid merges the settings of an including file into those of an included one. A block
// takes the place of its namesake.
func (s *settings) overlaid(over *settings, deep bool) *settings {
	merged := &settings{
		top: s.top.overlaid(over.top), terraform: s.terraform.overlaid(over.terraform),
		blocks: slices.Clone(s.blocks), generate: slices.Concat(s.generate, over.generate),
	}
	for _, layer := range s.inputs {
		merged.inputs = append(merged.inputs, inputLayer{layer.attribute, deep})
	}
	merged.inputs = append(merged.inputs, over.inputs...)
	// remote_state may be a block in one file and an attribute in the other.
	if over.top.attributes["remote_state"] != nil {
		merged.blocks = slices.DeleteFunc(merged.blocks, func(b *block) bool { return b.kind == "remote_state" })
	}
	for _, b := range over.blocks {
		i := slices.IndexFunc(merged.blocks, func(other *block) bool { return other.kind == b.kind && other.name == b.name })
		switch {
		case i < 0 || b.kind == "dependencies" || b.kind == "errors" && deep:
			merged.blocks = append(merged.blocks, b)
		case deep && (b.kind == "dependency" || b.kind == "feature" || b.kind == "exclude"):
			merged.blocks[i] = merged.blocks[i].overlaid(b)
		default:
			merged.blocks[i] = b
		}
	}
	return merged
}

// mergedInputs returns the inputs by name, and a todo for each layer whose names are not known.
func (s *settings) mergedInputs() (inputs *block, todos []*migrate.Todo) {
	inputs = &block{attributes: map[string]*attribute{}}
	for _, layer := range slices.Backward(s.inputs) {
		below, todo := layer.asBlock("inputs")
		if todo != nil {
			todos = append(todos, todo)
			continue
		}
		for _, name := range below.names() {
			if a := inputs.attributes[name]; a == nil {
				inputs.attributes[name] = below.attributes[name]
			} else if layer.deep {
				a.value = a.deepMerge(below.get(name), a.value)
			}
		}
	}
	return inputs, todos
}

// remoteState returns nil if there is none.
func (s *settings) remoteState() (*block, *migrate.Todo) {
	if blocks := s.blocksOf("remote_state"); len(blocks) > 0 {
		return blocks[0], nil
	}
	if a := s.top.attributes["remote_state"]; a != nil && !s.top.get("remote_state").IsNull() {
		return a.asBlock("remote_state")
	}
	return nil, nil
}

// generateBlocks includes those that are given as an attribute.
func (s *settings) generateBlocks() (blocks []*block, todos []*migrate.Todo) {
	add := func(b *block) {
		blocks = append(slices.DeleteFunc(blocks, func(other *block) bool { return other.name == b.name }), b)
	}
	for _, a := range s.generate {
		all, todo := a.asBlock("generate")
		if todo != nil {
			todos = append(todos, todo)
			continue
		}
		for _, name := range all.names() {
			if b, todo := all.attributes[name].asBlock("generate"); todo != nil {
				todos = append(todos, todo)
			} else {
				b.name = name
				add(b)
			}
		}
	}
	for _, b := range s.blocksOf("generate") {
		add(b)
	}
	return blocks, todos
}

// value returns the settings as read_terragrunt_config and an exposed include give them.
func (s *settings) value(in *scope) cty.Value {
	object := s.top.value()
	fields := symbolOf(object).fields
	fields["locals"], fields["terraform"] = in.locals.value, s.terraform.value
	fields["dependency"] = func() cty.Value { return in.byName(s.blocksOf("dependency"), in.dependencyValue) }
	fields["feature"] = func() cty.Value { return in.byName(s.blocksOf("feature"), in.featureValue) }
	if len(s.inputs) > 0 {
		fields["inputs"] = func() cty.Value {
			inputs, todos := s.mergedInputs()
			if len(todos) > 0 {
				return valueOf(todos[0])
			}
			return inputs.value()
		}
	}
	fields["generate"] = func() cty.Value {
		blocks, todos := s.generateBlocks()
		if len(todos) > 0 {
			return valueOf(todos[0])
		}
		return in.byName(blocks, (*block).value)
	}
	for _, kind := range []string{"remote_state", "dependencies"} {
		if blocks := s.blocksOf(kind); len(blocks) > 0 {
			fields[kind] = blocks[0].value
		}
	}
	return object
}
