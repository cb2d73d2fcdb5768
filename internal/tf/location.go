package tf

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const stateName = "terraform.tfstate"

// A location is where a module's state is kept: a local file, the environment's
// state store on S3, or the module's own remote backend.
type location struct {
	// file is set for a local file.
	file string
	// inStore is set for the node's area in the state store, local or on S3.
	// address is then the file or the object.
	inStore bool
	address string
	// name is fit for a message, and is recorded. It has only settings that are
	// written out, and for the state store it survives `state move`.
	name string
	// explicit is set if those settings are all that it takes to find the state.
	explicit bool
}

func (l location) inS3Store() bool { return l.inStore && l.file == "" }

// nameInStore is the state's name below the node's area, locally and on S3.
func nameInStore(m *Module) string {
	if m.workspace() == defaultWorkspace {
		return stateName
	}
	return path.Join("workspaces", m.workspace(), stateName)
}

func locate(m *Module, c *config) (location, error) {
	if w := m.workspace(); url.PathEscape(w) != w || strings.HasPrefix(w, "-") || strings.Trim(w, ".") == "" {
		return location{}, nodes.Refuse(m.field("workspace"),
			"%q cannot name a workspace; use letters, digits, - and _", w)
	}
	if c.backend == nil {
		if len(m.BackendConfig) > 0 {
			return location{}, nodes.Refuse(m.field("backendConfig"),
				"the module has no backend block to configure; give the node one instead, as in backend: s3: {…}")
		}
		return storeLocation(m), nil
	}
	given := m.backendSettings()
	if len(given) > 0 && c.backend.kind == cloudKind {
		return location{}, nodes.Refuse(m.field("backendConfig"),
			"a cloud block takes no settings from outside; put them in the block, or in env as TF_CLOUD_ORGANIZATION and its like")
	}
	if _, err := m.settingsAsHCL(c.backend.kind, given); err != nil {
		return location{}, err
	}
	settings, computed := maps.Clone(c.backend.settings), maps.Clone(c.backend.computed)
	for name, value := range given {
		delete(computed, name)
		if text, ok := value.(string); ok {
			settings[name] = text
		} else {
			settings[name] = data.Text(value)
		}
	}
	if c.backend.kind == "local" {
		return localLocation(m, settings, computed)
	}
	return remoteLocation(m, c.backend.kind, settings, computed), nil
}

func storeLocation(m *Module) location {
	store := m.Request.Storage
	l := location{inStore: true, name: "the environment's state store" + inWorkspace(m)}
	l.address = "s3://" + store.Bucket + "/" + store.Prefix + nameInStore(m)
	if store.Dir != "" {
		l.file = filepath.Join(store.Dir, nameInStore(m))
		l.address = l.file
	}
	return l
}

func inWorkspace(m *Module) string {
	if m.workspace() == defaultWorkspace {
		return ""
	}
	return fmt.Sprintf(" (workspace %s)", m.workspace())
}

// localLocation resolves a local backend's path from the user's directory. Left to
// the tool, it would start at the working copy, which is disposable.
func localLocation(m *Module, settings map[string]string, computed map[string]bool) (location, error) {
	field := m.field(m.backendField()...)
	for _, name := range []string{"path", "workspace_dir"} {
		if computed[name] {
			return location{}, nodes.Refuse(field,
				"the local backend's %s is not a constant; give it in backendConfig", name)
		}
	}
	for name := range m.backendSettings() {
		if name != "path" && name != "workspace_dir" {
			return location{}, nodes.Refuse(field, "the local backend takes only path and workspace_dir")
		}
	}
	file := settings["path"]
	if m.workspace() != defaultWorkspace {
		if file = settings["workspace_dir"]; file != "" {
			file = filepath.Join(file, m.workspace(), stateName)
		}
	}
	if file == "" {
		return storeLocation(m), nil
	}
	if m.Request.Root != "" {
		return location{}, nodes.Refuse(field, "its Terraform state is the local file %s, which would be lost with the runner's pod; "+
			"move the state to a remote backend, or remove `runner`", file)
	}
	file = localfs.Resolve(cmp.Or(m.Dir, m.Request.Dir), file)
	return location{file: file, name: file, explicit: true}, nil
}

// locatingSettings are those that say where a backend keeps state: first the
// ones that it needs, then the optional ones.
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

func remoteLocation(m *Module, kind string, settings map[string]string, computed map[string]bool) location {
	required, optional := locatingSettings(kind)
	l := location{explicit: len(required) > 0}
	parts := []string{"the " + kind + " backend"}
	for i, name := range append(required, optional...) {
		value, ok := settings[name]
		if i < len(required) && !ok || computed[name] && name != "endpoints" {
			l.explicit = false
		}
		if ok && (name != "workspace_key_prefix" || m.workspace() != defaultWorkspace) {
			parts = append(parts, settingText(name, value, m.secret(m.backendField(name)...)))
		}
	}
	l.name = strings.Join(parts, " ") + inWorkspace(m)
	return l
}

func settingText(name, value string, secret bool) string {
	if secret || mayHoldPassword(name, value) {
		value = "#" + data.Digest(value)[:8]
	}
	return name + "=" + value
}

// mayHoldPassword is true of a connection string, and of a URL with a user or a query.
func mayHoldPassword(name, value string) bool {
	return name == "conn_str" || name == "address" && strings.ContainsAny(value, "@?")
}

// knowsBackend reports whether no unknown input could change the kind of backend.
func (m *Module) knowsBackend(c *config) bool {
	return !m.Source.generated.mayRedeclare() &&
		(c.backend != nil || m.known("backend") && !m.Source.generated.mayDeclare())
}
