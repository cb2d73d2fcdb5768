package tf

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/orchestrate/orchestrate/internal/data"
)

func isConfigFile(name string) bool {
	return slices.Contains([]string{".tf", ".tofu"}, path.Ext(strings.TrimSuffix(name, ".json")))
}

func isVarFile(name string) bool { return path.Ext(strings.TrimSuffix(name, ".json")) == ".tfvars" }

func isOverrideFile(name string) bool {
	native := strings.TrimSuffix(path.Base(name), ".json")
	stem := strings.TrimSuffix(native, path.Ext(native))
	return isConfigFile(name) && (stem == "override" || strings.HasSuffix(stem, "_override"))
}

func parseFile(name string, content []byte) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return hcljson.Parse(content, name)
	}
	return hclsyntax.ParseConfig(content, name, hcl.InitialPos)
}

// A parseCache lets the nodes that generate different files into one module share
// the parsing of its own.
type parseCache struct{ files sync.Map }

func (c *parseCache) parse(name string, content []byte) (*hcl.File, hcl.Diagnostics) {
	parse, _ := c.files.LoadOrStore(data.Checksum(content)+name,
		sync.OnceValues(func() (*hcl.File, hcl.Diagnostics) { return parseFile(name, content) }))
	return parse.(func() (*hcl.File, hcl.Diagnostics))()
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
