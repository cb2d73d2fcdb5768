package tf

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const stateFile = "terraform.tfstate"

// A place is where a module's state is kept: a local file, the node's storage
// on S3, or the module's own backend.
type place struct {
	// file is set for a local file.
	file string
	// storage is set if the place is the node's storage, local or on S3.
	storage bool
	// name is fit for a message. For storage it survives `state move`.
	name string
	// unique is set if two modules with the same name share their state.
	unique bool
}

func (p place) onS3Storage() bool { return p.storage && p.file == "" }

// storageName is the state's name below the node's storage, locally and on S3.
func (m *Module) storageName() string {
	if m.workspace() == defaultWorkspace {
		return stateFile
	}
	return path.Join("workspaces", m.workspace(), stateFile)
}

func (m *Module) findPlace(c *config) (place, error) {
	if w := m.workspace(); url.PathEscape(w) != w || strings.HasPrefix(w, "-") || strings.Trim(w, ".") == "" {
		return place{}, nodes.Refuse(m.field("workspace"), "%q cannot name a workspace; use letters, digits, - and _", w)
	}
	if c.backend == nil {
		if len(m.BackendConfig) > 0 {
			return place{}, nodes.Refuse(m.field("backendConfig"),
				`the module has no backend block to configure; add one, such as terraform { backend "s3" {} }`)
		}
		return m.storagePlace(), nil
	}
	settings, computed := maps.Clone(c.backend.settings), maps.Clone(c.backend.computed)
	for _, name := range slices.Sorted(maps.Keys(m.BackendConfig)) {
		value := m.BackendConfig[name]
		if err := m.checkSettingNames(name, value); err != nil {
			return place{}, err
		}
		delete(computed, name)
		if text, ok := value.(string); ok {
			settings[name] = text
		} else {
			settings[name] = data.Text(value)
		}
	}
	if c.backend.kind == "local" {
		return m.localPlace(settings, computed)
	}
	return m.backendPlace(c.backend.kind, settings, computed), nil
}

// checkSettingNames keeps names from being read as HCL.
func (m *Module) checkSettingNames(name string, value any) error {
	names := []string{name}
	if block, ok := value.(map[string]any); ok && name == "workspaces" {
		names = slices.AppendSeq(names, maps.Keys(block))
	}
	if slices.ContainsFunc(names, func(name string) bool { return !hclsyntax.ValidIdentifier(name) }) {
		return nodes.Refuse(m.field("backendConfig", name), "a backend's settings are named with letters, digits, - and _")
	}
	return nil
}

func (m *Module) storagePlace() place {
	p := place{storage: true, name: "the environment's state store" + m.inWorkspace()}
	if dir := m.Request.Storage.Dir; dir != "" {
		p.file = filepath.Join(dir, m.storageName())
	}
	return p
}

func (m *Module) inWorkspace() string {
	if m.workspace() == defaultWorkspace {
		return ""
	}
	return fmt.Sprintf(" (workspace %s)", m.workspace())
}

// localPlace resolves a local backend's path from the user's directory. Left to
// the tool, it would start at our copy, which is disposable.
func (m *Module) localPlace(settings map[string]string, computed map[string]bool) (place, error) {
	for _, name := range []string{"path", "workspace_dir"} {
		if computed[name] {
			return place{}, nodes.Refuse(m.field("backendConfig"), "the local backend's %s is not a constant; give it in backendConfig", name)
		}
	}
	for name := range m.BackendConfig {
		if name != "path" && name != "workspace_dir" {
			return place{}, nodes.Refuse(m.field("backendConfig"), "the local backend takes only path and workspace_dir")
		}
	}
	file := settings["path"]
	if m.workspace() != defaultWorkspace {
		if file = settings["workspace_dir"]; file != "" {
			file = filepath.Join(file, m.workspace(), stateFile)
		}
	}
	if file == "" {
		return m.storagePlace(), nil
	}
	file = localfs.Resolve(cmp.Or(m.Dir, m.Request.Dir), file)
	return place{file: file, name: file, unique: true}, nil
}

// locatingSettings are those that say where a backend keeps state: first the
// ones that it needs, then the optional ones. None is a credential.
func locatingSettings(kind string) (required, optional []string) {
	switch kind {
	case "s3":
		return []string{"bucket", "key"}, []string{"workspace_key_prefix", "endpoint", "endpoints"}
	case "gcs":
		return []string{"bucket"}, []string{"prefix"}
	case "azurerm":
		return []string{"storage_account_name", "container_name", "key"}, nil
	case "oss", "cos":
		return []string{"bucket"}, []string{"prefix", "key"}
	case "oci":
		return []string{"namespace", "bucket"}, []string{"key", "workspace_key_prefix"}
	case "http":
		return []string{"address"}, nil
	case "consul":
		return []string{"address", "path"}, []string{"datacenter"}
	case "pg":
		return []string{"conn_str"}, []string{"schema_name", "table_name"}
	case "remote", "cloud":
		return []string{"organization"}, []string{"hostname", "name", "prefix"}
	}
	return nil, []string{"namespace", "secret_suffix"}
}

func (m *Module) backendPlace(kind string, settings map[string]string, computed map[string]bool) place {
	required, optional := locatingSettings(kind)
	p := place{unique: len(required) > 0}
	parts := []string{"the " + kind + " backend"}
	for i, name := range append(required, optional...) {
		value, ok := settings[name]
		if i < len(required) && !ok || computed[name] && name != "endpoints" {
			p.unique = false
		}
		if !ok || name == "workspace_key_prefix" && m.workspace() == defaultWorkspace {
			continue
		}
		// A connection string, or a URL with a user or a query, may hold a password.
		if m.secret("backendConfig", name) || name == "conn_str" || name == "address" && strings.ContainsAny(value, "@?") {
			value = "#" + data.Digest(value)[:8]
		}
		parts = append(parts, name+"="+value)
	}
	p.name = strings.Join(parts, " ") + m.inWorkspace()
	return p
}

// claims names the state, unless it is the node's own, and any to be adopted.
func (m *Module) claims(p place) []string {
	if p.unique {
		return []string{"the Terraform state in " + p.name}
	}
	if p.storage && m.Record.Lineage == "" {
		if stray, _ := m.findStray(p); stray != nil {
			return []string{"the Terraform state in " + stray.path}
		}
	}
	return nil
}
