package tf

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A backendBlock is a module's backend or cloud block.
type backendBlock struct {
	kind string
	text string
	at   hcl.Range
	// settings holds the constant strings of the block, and of its workspaces.
	settings map[string]string
	// computed names the settings that are not constant.
	computed map[string]bool
	// expressions has every setting, by its dotted name.
	expressions map[string]hcl.Expression
	// references are those to variables and local values, in nested blocks too.
	references []hcl.Traversal
}

func readBackend(block *hcl.Block, text []byte) *backendBlock {
	b := &backendBlock{
		kind: block.Type, at: block.DefRange, settings: map[string]string{}, computed: map[string]bool{},
		expressions: map[string]hcl.Expression{},
	}
	if len(block.Labels) > 0 {
		b.kind = block.Labels[0]
	}
	// A JSON body does not tell its extent, so its whole file stands for it.
	b.text = string(text)
	native, isNative := block.Body.(*hclsyntax.Body)
	if isNative {
		b.text = string(native.SrcRange.SliceBytes(text))
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if attribute, ok := node.(*hclsyntax.Attribute); ok {
				b.references = append(b.references, attribute.Expr.Variables()...)
			}
			return nil
		})
	}
	b.read("", block.Body, isNative)
	for _, inner := range blocksOf(block.Body, "workspaces") {
		b.read("workspaces.", inner.Body, isNative)
	}
	return b
}

func (b *backendBlock) read(prefix string, body hcl.Body, isNative bool) {
	attributes, _ := body.JustAttributes() // Nested blocks give an error, and the attributes too.
	for name, attribute := range attributes {
		b.expressions[prefix+name] = attribute.Expr
		if !isNative {
			b.references = append(b.references, attribute.Expr.Variables()...)
		}
		if value, ok := constant(attribute); ok {
			b.settings[name] = value
		} else {
			b.computed[name] = true
		}
	}
}
