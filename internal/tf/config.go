package tf

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A config is what we need to know of a module's text. The tool judges the rest.
type config struct {
	variables map[string]*variable
	// outputs says of each output whether it is sensitive.
	outputs map[string]bool
	backend *backend
	// autoVars are the variable files that the tool loads by itself, in order.
	autoVars []VarFile
	// requirements holds the text that decides what init installs.
	requirements map[string]bool
	// downloads is set if init may install a provider.
	downloads bool
	// encrypted is set if OpenTofu encrypts state or plans.
	encrypted   bool
	empty       bool
	skippedTofu bool
	problems    hcl.Diagnostics
}

type variable struct {
	at                                         hcl.Range
	kind                                       cty.Type
	defaults                                   *typeexpr.Defaults
	optional, sensitive, ephemeral, rejectNull bool
}

// A backend is a module's backend or cloud block.
type backend struct {
	kind string
	text string
	// settings holds the constant strings of the block, and of its workspaces.
	settings map[string]string
	// computed names the settings that are not constant.
	computed map[string]bool
}

// A lister returns the files in a directory, given from the root module's.
type lister func(dir string) map[string][]byte

type configReader struct {
	*config
	list    lister
	tofu    bool
	visited map[string]bool
}

// readConfig reads the root module and its local children. It passes every path
// that climbs out of a directory to list, so that a collector finds them all.
func readConfig(list lister, tofu bool) *config {
	r := configReader{
		config: &config{variables: map[string]*variable{}, outputs: map[string]bool{}, requirements: map[string]bool{}},
		list:   list, tofu: tofu, visited: map[string]bool{},
	}
	r.module(".")
	files := list(".")
	names := []string{"terraform.tfvars", "terraform.tfvars.json"}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars") {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if content, ok := files[name]; ok {
			r.autoVars = append(r.autoVars, VarFile{Name: name, Data: content})
			parsed, _ := parseFile(name, content)
			r.follow(".", parsed)
		}
	}
	return r.config
}

func parseFile(name string, content []byte) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return hcljson.Parse(content, name)
	}
	return hclsyntax.ParseConfig(content, name, hcl.InitialPos)
}

// follow visits paths from both places that they can start at.
func (r configReader) follow(dir string, f *hcl.File) {
	for _, name := range pathsInFile(f) {
		r.list(path.Join(dir, name))
		if dir != "." {
			r.list(name)
		}
	}
}

func (r configReader) module(dir string) {
	if r.visited[dir] {
		return
	}
	r.visited[dir] = true
	files := r.list(dir)
	names := r.configFiles(files)
	r.empty = r.empty || dir == "." && len(names) == 0
	for _, name := range names {
		parsed, problems := parseFile(path.Join(dir, name), files[name])
		if problems.HasErrors() {
			r.problems = append(r.problems, problems[0])
			continue
		}
		r.follow(dir, parsed)
		for _, block := range blocksOf(parsed.Body, "terraform", "variable NAME", "output NAME", "module NAME", "provider NAME",
			"resource TYPE NAME", "data TYPE NAME", "ephemeral TYPE NAME") {
			r.block(dir, block, parsed.Bytes)
		}
	}
}

// configFiles returns the files that the tool reads, with override files last.
func (r configReader) configFiles(files map[string][]byte) []string {
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		native, isJSON := strings.CutSuffix(name, ".json")
		extension := path.Ext(native)
		stem := strings.TrimSuffix(native, extension)
		twin := stem + ".tofu"
		if isJSON {
			twin += ".json"
		}
		_, shadowed := files[twin]
		switch {
		case strings.HasPrefix(name, ".") || extension != ".tf" && extension != ".tofu":
		case extension == ".tofu" && !r.tofu:
			r.skippedTofu = true
		case extension == ".tf" && r.tofu && shadowed:
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}

func (r configReader) block(dir string, block *hcl.Block, text []byte) {
	switch block.Type {
	case "terraform":
		r.settings(dir, block, text)
	case "module":
		r.call(dir, block, text)
	case "variable":
		if dir == "." {
			r.variable(block)
		}
	case "output":
		if dir == "." {
			sensitive := r.outputs[block.Labels[0]]
			setFlag(&sensitive, attributesOf(block.Body, "sensitive")["sensitive"])
			r.outputs[block.Labels[0]] = sensitive
		}
	default:
		if provider, _, _ := strings.Cut(block.Labels[0], "_"); provider != "terraform" {
			r.requirements["provider "+provider], r.downloads = true, true
		}
		if version := attributesOf(block.Body, "version")["version"]; version != nil && block.Type == "provider" {
			r.requirements["provider "+block.Labels[0]+" "+string(version.Range.SliceBytes(text))] = true
		}
	}
}

func (r configReader) settings(dir string, block *hcl.Block, text []byte) {
	for _, inner := range blocksOf(block.Body, "required_providers", "backend TYPE", "cloud", "encryption") {
		switch {
		case inner.Type == "required_providers":
			providers, _ := inner.Body.JustAttributes()
			for _, provider := range providers {
				r.requirements[string(provider.Range.SliceBytes(text))], r.downloads = true, true
			}
		case dir != ".":
		case inner.Type == "encryption":
			r.encrypted = true
		default:
			r.backend = readBackend(inner, text)
		}
	}
}

func (r configReader) call(dir string, block *hcl.Block, text []byte) {
	for name, attribute := range attributesOf(block.Body, "source", "version") {
		r.requirements[fmt.Sprintf("module %s %s %s", dir, block.Labels[0], attribute.Range.SliceBytes(text))] = true
		if name != "source" {
			continue
		}
		if source, _ := constant(attribute); strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
			r.module(path.Join(dir, source))
		} else {
			r.downloads = true
		}
	}
}

// variable reads a declaration, or lays an override over one.
func (r configReader) variable(block *hcl.Block) {
	v := r.variables[block.Labels[0]]
	if v == nil {
		v = &variable{at: block.DefRange, kind: cty.DynamicPseudoType}
		r.variables[block.Labels[0]] = v
	}
	attributes := attributesOf(block.Body, "type", "default", "sensitive", "ephemeral", "nullable")
	if kind := attributes["type"]; kind != nil {
		// A type that we cannot read, such as a bare `list`, is left to the tool.
		var problems hcl.Diagnostics
		if v.kind, v.defaults, problems = typeexpr.TypeConstraintWithDefaults(kind.Expr); problems.HasErrors() {
			v.kind, v.defaults = cty.DynamicPseudoType, nil
		}
	}
	v.optional = v.optional || attributes["default"] != nil
	nullable := !v.rejectNull
	setFlag(&nullable, attributes["nullable"])
	v.rejectNull = !nullable
	setFlag(&v.sensitive, attributes["sensitive"])
	setFlag(&v.ephemeral, attributes["ephemeral"])
}

func readBackend(block *hcl.Block, text []byte) *backend {
	b := &backend{kind: block.Type, settings: map[string]string{}, computed: map[string]bool{}}
	if len(block.Labels) > 0 {
		b.kind = block.Labels[0]
	}
	// A JSON body does not tell its extent, so its whole file stands for it.
	b.text = string(text)
	if native, ok := block.Body.(*hclsyntax.Body); ok {
		b.text = string(native.SrcRange.SliceBytes(text))
	}
	bodies := []hcl.Body{block.Body}
	for _, inner := range blocksOf(block.Body, "workspaces") {
		bodies = append(bodies, inner.Body)
	}
	for _, body := range bodies {
		attributes, _ := body.JustAttributes() // Nested blocks give an error, and the attributes too.
		for name, attribute := range attributes {
			if value, ok := constant(attribute); ok {
				b.settings[name] = value
			} else {
				b.computed[name] = true
			}
		}
	}
	return b
}

// blocksOf returns the blocks that match headers such as "resource TYPE NAME".
func blocksOf(body hcl.Body, headers ...string) hcl.Blocks {
	var schema hcl.BodySchema
	for _, header := range headers {
		words := strings.Fields(header)
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	content, _, _ := body.PartialContent(&schema)
	return content.Blocks
}

func attributesOf(body hcl.Body, names ...string) hcl.Attributes {
	var schema hcl.BodySchema
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, _, _ := body.PartialContent(&schema)
	return content.Attributes
}

// constant returns an attribute's value as a string, if it is a plain one.
func constant(attribute *hcl.Attribute) (string, bool) {
	value, problems := attribute.Expr.Value(nil)
	if problems.HasErrors() {
		return "", false
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

func setFlag(flag *bool, attribute *hcl.Attribute) {
	if attribute != nil {
		value, _ := constant(attribute)
		*flag = value == "true"
	}
}
