package tf

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/awsenv"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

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
func findTool(m *Module) (tool, error) {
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
	if m.Request.Root != "" {
		return missing, nodes.Refuse(m.field("binary"),
			"the runner's image has no %s; add it, or set binary to a program that the image has", cmp.Or(m.Binary, "terraform or tofu"))
	}
	if m.Binary != "" {
		return missing, nodes.Refuse(m.field("binary"),
			"the program %q was not found; install it, or correct binary", m.Binary)
	}
	return missing, nodes.Refuse(nil,
		"neither terraform nor tofu is on PATH; install Terraform or OpenTofu, or set binary")
}

func isTofu(path string) bool {
	target, _ := os.Readlink(path)
	return strings.Contains(filepath.Base(path)+" "+filepath.Base(target), "tofu")
}

// reservedVariable reports whether an environment variable would take the
// choice of state or of files away from the node's fields.
func reservedVariable(name string) bool { return name == "TF_WORKSPACE" || name == "TF_DATA_DIR" }

func (m *Module) checkEnv() error {
	var problems []error
	for _, name := range data.Union(m.names("env"), slices.Collect(maps.Keys(m.Env))) {
		if reservedVariable(name) {
			problems = append(problems, nodes.Refuse(m.field("env", name),
				"%s is set by orchestrate; remove it (the field workspace selects a workspace)", name))
		}
	}
	return errors.Join(append(problems, awsenv.CheckProfile(m.Request.Inputs, m.field("env")))...)
}

// environment is ours and the node's. Ambient TF_CLI_ARGS are left out, because
// a -target or -refresh=false in a shell would change what a plan means.
func environment(m *Module) map[string]string {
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
