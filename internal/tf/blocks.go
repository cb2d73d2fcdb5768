package tf

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A node's `backend` and `providers` become these files.
const backendBlockFile, providersFile = "orchestrate_backend.tf", "orchestrate_providers.tf.json"

const cloudKind = "cloud"

// generatedBlocks returns those files, given the module without them.
func (m *Module) generatedBlocks(c *config) (map[string]generatedFile, error) {
	files := map[string]generatedFile{}
	backend, errBackend := m.backendText(c)
	if backend != nil {
		// Only a cloud block holds its settings. The others' go to init.
		files[backendBlockFile] = generatedFile{
			data: backend, field: m.field("backend"), secret: m.backendKind() == cloudKind && m.secret("backend"),
		}
	}
	providers, errProviders := m.providersText(c)
	if providers != nil {
		files[providersFile] = generatedFile{data: providers, field: m.field("providers"), secret: m.secret("providers")}
	}
	return files, errors.Join(errBackend, errProviders)
}

// backendKind is the one that the node's `backend` names, if any.
func (m *Module) backendKind() string {
	if kinds := m.names("backend"); len(kinds) > 0 {
		return kinds[0]
	}
	return ""
}

// backendSettings are what the node lays over the backend block, and backendField
// is where they are among the Settings.
func (m *Module) backendSettings() map[string]any {
	if kind := m.backendKind(); kind != "" && kind != cloudKind {
		return m.Backend[kind]
	}
	return m.BackendConfig
}

func (m *Module) backendField(labels ...string) []string {
	if kind := m.backendKind(); kind != "" {
		return append([]string{"backend", kind}, labels...)
	}
	return append([]string{"backendConfig"}, labels...)
}

func (m *Module) checkBackendField() error {
	switch kinds := m.names("backend"); {
	case len(kinds) > 1:
		return nodes.Refuse(m.field("backend"), "a module has one backend, and this names %s; keep one", strings.Join(kinds, " and "))
	case len(kinds) == 1 && !hclsyntax.ValidIdentifier(kinds[0]):
		return nodes.Refuse(m.field("backend"), "%q is not a type of backend; name one such as s3", kinds[0])
	case len(kinds) == 1 && len(m.names("backendConfig")) > 0:
		return nodes.Refuse(m.field("backendConfig"), "backend is set too; move these settings into backend.%s", kinds[0])
	}
	return nil
}

// backendText returns nothing if the module has a block that the settings complete.
func (m *Module) backendText(c *config) ([]byte, error) {
	kind, own := m.backendKind(), c.backend
	if err := m.checkBackendField(); err != nil || kind == "" {
		return nil, err
	}
	const replace = "replace that file with generate and overwrite: true"
	switch {
	case own != nil && (own.kind != kind || kind == cloudKind):
		return nil, nodes.Refuse(m.field("backend"), "the module has its own %s backend, at %s; remove backend, or %s",
			own.kind, position(m, m.Dir, own.at), replace)
	case own != nil:
		for _, name := range slices.Sorted(maps.Keys(m.Backend[kind])) {
			if own.expressions[name] != nil && (own.computed[name] || own.settings[name] != leafText(m.Backend[kind][name])) {
				return nil, nodes.Refuse(m.field("backend", kind, name), "the module's own backend block, at %s, "+
					"gives %s another value; override it with backendConfig instead, or %s", position(m, m.Dir, own.at), name, replace)
			}
		}
		return nil, nil
	case kind != cloudKind:
		return fmt.Appendf(nil, "terraform {\n  backend %q {}\n}\n", kind), nil
	case !m.known("backend"):
		return nil, nil
	}
	text := hclwrite.NewEmptyFile()
	body := text.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock(cloudKind, nil).Body()
	err := m.writeSettings(body, kind, m.field("backend", kind), m.Backend[kind])
	return text.Bytes(), err
}

// isBlock reports whether a backend's setting is a nested block. The s3 backend's
// assume_role, for one, is an attribute.
func isBlock(kind, name string) bool {
	switch name {
	case "workspaces":
		return true
	case "exec":
		return kind == "kubernetes"
	case "assume_role":
		return kind == "cos" || kind == "oss"
	}
	return false
}

// settingsAsHCL returns a file for -backend-config.
func (m *Module) settingsAsHCL(kind string, settings map[string]any) ([]byte, error) {
	text := hclwrite.NewEmptyFile()
	err := m.writeSettings(text.Body(), kind, m.field(m.backendField()...), settings)
	return text.Bytes(), err
}

// writeSettings writes HCL and not JSON, in which OpenTofu would expand a "${" that
// Terraform takes literally. at is where the settings are in the inputs.
func (m *Module) writeSettings(body *hclwrite.Body, kind string, at nodes.Path, settings map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		field, value := data.Below(at, name), settings[name]
		if list, _ := value.([]any); len(list) == 1 && isBlock(kind, name) {
			field, value = data.Below(field, "0"), list[0]
		}
		inner, isStruct := value.(map[string]any)
		switch {
		case !hclsyntax.ValidIdentifier(name):
			return nodes.Refuse(field, "a backend's settings are named with letters, digits, - and _")
		case isStruct && isBlock(kind, name):
			if err := m.writeSettings(body.AppendNewBlock(name, nil).Body(), "", field, inner); err != nil {
				return err
			}
		default:
			if known := m.toCty(field, value); known.IsWhollyKnown() {
				body.SetAttributeValue(name, known)
			}
		}
	}
	return nil
}

// providersText writes JSON, in which the provider's own schema tells a nested block
// from an attribute that holds a map.
func (m *Module) providersText(c *config) ([]byte, error) {
	var problems []error
	blocks, seen := map[string]any{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Providers)) {
		if !hclsyntax.ValidIdentifier(name) {
			problems = append(problems, nodes.Refuse(m.field("providers", name),
				"%q cannot name a provider; use the module's own name for it, such as aws", name))
			continue
		}
		list, isList := m.Providers[name].([]any)
		if !isList {
			list = []any{m.Providers[name]}
		}
		for i, each := range list {
			labels, address := []string{"providers", name}, name
			if isList {
				labels = append(labels, strconv.Itoa(i))
			}
			settings, _ := each.(map[string]any)
			if alias, _ := settings["alias"].(string); alias != "" {
				address += "." + alias
			}
			own, declared := c.providers[address]
			switch {
			case !m.known(append(labels, "alias")...):
				continue
			case declared:
				problems = append(problems, nodes.Refuse(m.field(labels...), "the module configures the provider %s itself, "+
					"at %s; remove it here, or replace that file with generate and overwrite: true", address, position(m, m.Dir, own)))
			case seen[address]:
				problems = append(problems, nodes.Refuse(m.field(labels...),
					"the provider %s is configured twice; give each further configuration an alias of its own", address))
			}
			seen[address] = true
		}
		if list = slices.DeleteFunc(slices.Clone(list), func(each any) bool { return each == nil }); len(list) > 0 {
			blocks[name] = literally(list)
		}
	}
	if len(blocks) == 0 {
		return nil, errors.Join(problems...)
	}
	text, err := json.MarshalIndent(map[string]any{"provider": blocks}, "", "  ")
	return text, errors.Join(append(problems, err)...)
}

// literally escapes plain data for a .tf.json file, in which every string and every
// key is a template.
func literally(value any) any {
	escape := strings.NewReplacer("${", "$${", "%{", "%%{").Replace
	switch value := value.(type) {
	case string:
		return escape(value)
	case []any:
		escaped := make([]any, len(value))
		for i, element := range value {
			escaped[i] = literally(element)
		}
		return escaped
	case map[string]any:
		escaped := make(map[string]any, len(value))
		for key, field := range value {
			escaped[escape(key)] = literally(field)
		}
		return escaped
	}
	return value
}
