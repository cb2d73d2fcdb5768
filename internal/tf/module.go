// Package tf runs Terraform or OpenTofu on a root module.
//
// A Source is a snapshot of a module's files. A Module joins one to its
// Settings and to a node, and runs the tool in a private copy of the files. A
// Record remembers which Terraform state is the module's, so that state which
// has moved or vanished is never mistaken for none.
//
// Commands that read or write state are started through package proc, and not
// terraform-exec. That library has the kernel kill its child when we die, and
// connects it by pipes, so an apply could not save its state. It also spends a
// process on `version` before plan, apply and show, and cannot give OpenTofu
// the variables that it needs in init and `state pull`. It serves for Fetch.
package tf

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const defaultWorkspace = "default"

// Settings are what a node says about running its module.
type Settings struct {
	Vars          map[string]any    `json:"vars"`
	BackendConfig map[string]any    `json:"backendConfig"`
	Workspace     string            `json:"workspace"`
	Binary        string            `json:"binary"`
	Env           map[string]string `json:"env"`
}

// A Module is a root module as one node runs it. It is for one goroutine.
type Module struct {
	Source *Source
	Settings
	// Dir is the user's own directory for the module, if it has one. Local state
	// is looked for there, and a local backend's relative path starts there.
	Dir string
	// Request gives the directories, the storage, the log and the inputs' marks.
	Request *nodes.Request
	// Field is where the Settings are in Request.Inputs.
	Field nodes.Path
	// Record is what is known of the module's state. Apply and Destroy update
	// it, and pass it to Save.
	Record Record
	Save   func(Record) error
}

func (m *Module) field(labels ...string) nodes.Path { return data.Below(m.Field, labels...) }

func (m *Module) workspace() string {
	if m.Workspace == "" {
		return defaultWorkspace
	}
	return m.Workspace
}

func (m *Module) save(record Record) error {
	if record == m.Record {
		return nil
	}
	m.Record = record
	return m.Save(record)
}

// A tool is Terraform or OpenTofu.
type tool struct {
	// path is absolute, or empty if the program was not found.
	path string
	tofu bool
}

func (t tool) String() string {
	if t.tofu {
		return "tofu"
	}
	return "terraform"
}

// findTool also says which language to read when it fails, so that a module can
// be validated with no tool installed.
func (m *Module) findTool() (tool, error) {
	names := []string{"terraform", "tofu"}
	switch {
	case strings.Contains(m.Binary, "/"):
		names = []string{localfs.Resolve(m.Request.Dir, m.Binary)}
	case m.Binary != "":
		names = []string{m.Binary}
	case m.Source != nil && m.Source.tofu != nil:
		slices.Reverse(names)
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return tool{path: path, tofu: isTofu(path)}, nil
		}
	}
	missing := tool{tofu: isTofu(names[0])}
	if m.Binary != "" {
		return missing, nodes.Refuse(m.field("binary"), "the program %q was not found; install it, or correct binary", m.Binary)
	}
	return missing, nodes.Refuse(nil, "neither terraform nor tofu is on PATH; install Terraform or OpenTofu, or set binary")
}

func isTofu(path string) bool {
	target, _ := os.Readlink(path)
	return strings.Contains(filepath.Base(path)+" "+filepath.Base(target), "tofu")
}

// reservedVariable reports whether an environment variable would take the
// choice of state or of files away from the node's fields.
func reservedVariable(name string) bool { return name == "TF_WORKSPACE" || name == "TF_DATA_DIR" }

// environment is ours and the node's. Ambient TF_CLI_ARGS are left out, because
// a -target or -refresh=false in a shell would change what a plan means.
func (m *Module) environment() map[string]string {
	env := map[string]string{"CHECKPOINT_DISABLE": "1"}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasPrefix(name, "TF_CLI_ARGS") {
			env[name] = value
		}
	}
	// The tool runs in another directory than the one these were meant from.
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR"} {
		if path, err := filepath.Abs(env[name]); err == nil && env[name] != "" {
			env[name] = path
		}
	}
	maps.Copy(env, m.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return reservedVariable(name) })
	env["TF_IN_AUTOMATION"], env["TF_INPUT"] = "1", "0"
	return env
}

// digest changes with whatever the user can edit to change the plan.
func (m *Module) digest() string {
	given := maps.Clone(m.Env)
	maps.DeleteFunc(given, func(name, _ string) bool { return !strings.HasPrefix(name, "TF_VAR_") })
	return data.Digest([]any{m.Source.Digest(), m.Vars, fmt.Sprint(given), m.workspace()})
}
