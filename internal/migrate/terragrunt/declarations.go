package terragrunt

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// declarations are what the import needs to know of a module's text.
type declarations struct {
	variables map[string]*variable
	// outputs has the type of each, if its expression shows it.
	outputs map[string]cty.Type
	// backend is the type of its backend block, and statePath that of a local one.
	backend, statePath string
}

type variable struct {
	// kind is cty.NilType if none is declared.
	kind                cty.Type
	optional, sensitive bool
}

func isConfigFile(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".") && !strings.Contains(name, "/")
}

func isAutoVarFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars") && !strings.Contains(name, "/")
}

func hasConfigFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return isConfigFile(entry.Name()) })
}

func parseTerraform(name, text string) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return hcljson.Parse([]byte(text), name)
	}
	return hclsyntax.ParseConfig([]byte(text), name, hcl.InitialPos)
}

// contentOf takes attributes by name, and blocks by headers such as "variable NAME".
func contentOf(body hcl.Body, attributes []string, headers ...string) *hcl.BodyContent {
	schema := hcl.BodySchema{Attributes: mapped(attributes, func(name string) hcl.AttributeSchema { return hcl.AttributeSchema{Name: name} })}
	for _, header := range headers {
		words := strings.Fields(header)
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	content, _, _ := body.PartialContent(&schema)
	return content
}

// readDeclarations reports false if one of the files cannot be parsed.
func (s *sources) readDeclarations(files map[string]string) (declarations, bool) {
	d := declarations{variables: map[string]*variable{}, outputs: map[string]cty.Type{}}
	values, sound := map[string]hcl.Expression{}, true
	for _, name := range sortedWithLast(files, func(name string) bool { return strings.Contains(name, "override.") }) {
		if !isConfigFile(name) {
			continue
		}
		body := s.body(name, files[name])
		if body == nil {
			sound = false
			continue
		}
		for _, b := range contentOf(body, nil, "variable NAME", "output NAME", "terraform").Blocks {
			switch b.Type {
			case "variable":
				d.readVariable(b)
			case "output":
				d.outputs[b.Labels[0]] = cty.DynamicPseudoType
				if a := contentOf(b.Body, []string{"value"}).Attributes["value"]; a != nil {
					values[b.Labels[0]] = a.Expr
				}
			default:
				d.readBackend(b)
			}
		}
	}
	for name, value := range values {
		if d.isString(value) {
			d.outputs[name] = cty.String
		}
	}
	return d, sound
}

// sortedWithLast returns the names in order, except that some come after the others.
func sortedWithLast[T any](files map[string]T, isLast func(name string) bool) []string {
	var first, last []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if isLast(name) {
			last = append(last, name)
		} else {
			first = append(first, name)
		}
	}
	return append(first, last...)
}

// body parses a text once. It is nil if that fails.
func (s *sources) body(name, text string) hcl.Body {
	key := [2]string{name, text}
	if _, parsed := s.bodies[key]; !parsed {
		s.bodies[key] = nil
		if f, problems := parseTerraform(name, text); !problems.HasErrors() {
			s.bodies[key] = f.Body
		}
	}
	return s.bodies[key]
}

func (d *declarations) readVariable(b *hcl.Block) {
	if d.variables[b.Labels[0]] == nil {
		d.variables[b.Labels[0]] = &variable{}
	}
	v, attributes := d.variables[b.Labels[0]], contentOf(b.Body, []string{"type", "default", "sensitive", "ephemeral"}).Attributes
	if a := attributes["type"]; a != nil {
		v.kind, _, _ = typeexpr.TypeConstraintWithDefaults(a.Expr)
	}
	v.optional = v.optional || attributes["default"] != nil
	for _, name := range []string{"sensitive", "ephemeral"} {
		if a := attributes[name]; a != nil {
			flag, _ := a.Expr.Value(nil)
			v.sensitive = v.sensitive || flag.RawEquals(cty.True)
		}
	}
}

func (d *declarations) readBackend(terraform *hcl.Block) {
	for _, b := range contentOf(terraform.Body, nil, "backend TYPE", "cloud").Blocks {
		d.backend, d.statePath = append(b.Labels, b.Type)[0], ""
		if a := contentOf(b.Body, []string{"path"}).Attributes["path"]; a != nil && d.backend == "local" {
			if path, _ := a.Expr.Value(nil); path.Type() == cty.String && path.IsKnown() && !path.IsNull() {
				d.statePath = path.AsString()
			}
		}
	}
}

// isString reports whether an output's expression is certain to give a string.
func (d *declarations) isString(expr hcl.Expression) bool {
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		return true
	case *hclsyntax.ScopeTraversalExpr:
		last, _ := expr.Traversal[len(expr.Traversal)-1].(hcl.TraverseAttr)
		if root := expr.Traversal.RootName(); root != "var" {
			return strings.Contains(root, "_") && len(expr.Traversal) == 3 && (last.Name == "id" || last.Name == "arn")
		}
		v := d.variables[last.Name]
		return len(expr.Traversal) == 2 && v != nil && v.kind == cty.String
	}
	return false
}

// readVariables reads a file of variables' values.
func readVariables(name string) (map[string]cty.Value, error) {
	text, err := migrate.ReadText(name)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", filepath.Base(name), migrate.Cause(err))
	}
	return parseVariables(name, string(text))
}

func parseVariables(name, text string) (map[string]cty.Value, error) {
	f, problems := parseTerraform(name, text)
	if problems.HasErrors() {
		return nil, syntaxError(name, problems)
	}
	attributes, problems := f.Body.JustAttributes()
	values := map[string]cty.Value{}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		value, more := attributes[key].Expr.Value(nil)
		values[key], problems = value, append(problems, more...)
	}
	if problems.HasErrors() {
		return nil, syntaxError(name, problems)
	}
	return values, nil
}
