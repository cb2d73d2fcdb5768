// Package tf runs Terraform or OpenTofu, "the tool", on a root module.
//
// Its nouns:
//
//   - A Source is a snapshot of a module's files. Generated files, which a node's
//     inputs give, lie over them. A layout is both as they are written to disk.
//   - A Module joins a Source to its Settings and to a node. Each call of Plan,
//     Apply, PlanDestroy, Destroy, State or Exec is one operation.
//   - A working copy is the directory in the cache in which an operation runs the tool.
//   - A launcher stands in a working copy for a large provider, so that the tool need
//     not hash it in every command, and can be briefed with only the schemas it needs.
//   - A backend keeps the module's state, at a location: a file, the node's area
//     in the environment's state store, or wherever the module's own block says.
//   - A Record remembers which state is the module's, so that a state which has
//     moved or vanished is never mistaken for none.
//   - An unpushed state is a file that has yet to go to the backend: the user's
//     own terraform.tfstate, or an errored state, which an apply could not store.
//   - A trial plan is made against a stand-in, a local file, because using the
//     backend would take a write: a new workspace, or pushing a state.
//   - A reviewed plan is one that the user approved earlier. To replay it is to
//     apply it in place of a fresh plan that only computes other new values.
//
// A new node with `workspace: "blue"` and an s3 backend goes like this:
//
//	Plan   init finds no workspace; init for a stand-in; plan; show
//	Apply  workspace new; init; plan again and compare with the trial;
//	       record what is to be created; apply; read the state; record its lineage
//
// Commands that read or write state are started through package proc, and not
// terraform-exec. That library has the kernel kill its child when we die, and
// connects it by pipes, so an apply could not save its state. It also spends a
// process on `version` before plan, apply and show, and cannot give OpenTofu
// the variables that it needs in init and `state pull`. It serves for Fetch.
package tf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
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

	Generate  map[string]Generated      `json:"generate"`
	Backend   map[string]map[string]any `json:"backend"`
	Providers map[string]any            `json:"providers"`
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
	// Shared may be nil.
	Shared *Shared
}

func (m *Module) shared() *Shared {
	if m.Shared == nil {
		m.Shared = &Shared{}
	}
	return m.Shared
}

func (m *Module) field(labels ...string) nodes.Path { return data.Below(m.Field, labels...) }

func (m *Module) known(labels ...string) bool { return m.Request.Inputs.IsKnown(m.field(labels...)...) }

func (m *Module) secret(labels ...string) bool {
	return m.Request.Inputs.IsSecret(m.field(labels...)...)
}

// whollySecret and whollyUnknown report whether even the names inside a field are so.
func (m *Module) whollySecret(name string) bool {
	return covered(m.field(name), m.Request.Inputs.Secret)
}

func (m *Module) whollyUnknown(name string) bool {
	return covered(m.field(name), m.Request.Inputs.Unknown)
}

func covered(field nodes.Path, marks []nodes.Path) bool {
	return slices.ContainsFunc(marks, func(mark nodes.Path) bool { return mark.Covers(field) })
}

func (m *Module) workspace() string { return cmp.Or(m.Workspace, defaultWorkspace) }

func (m *Module) save(record Record) error {
	if data.Text(record) == data.Text(m.Record) {
		return nil
	}
	m.Record = record
	return m.Save(record)
}

// varFiles are all that the node passes, the strongest last. In JSON the tool takes
// every string literally and keeps every digit.
func (m *Module) varFiles() []VarFile {
	if len(m.Vars) == 0 {
		return m.Source.varFiles
	}
	return append(slices.Clip(m.Source.varFiles), VarFile{Name: varsFile, Data: []byte(data.Text(m.Vars))})
}

// digest changes with whatever the user can edit to change the plan.
func (m *Module) digest() string {
	given := maps.Clone(m.Env)
	maps.DeleteFunc(given, func(name, _ string) bool { return !strings.HasPrefix(name, "TF_VAR_") })
	parts := []any{m.Source.Digest(), m.Vars, fmt.Sprint(given), m.workspace()}
	if len(m.Generate)+len(m.Providers) > 0 {
		parts = append(parts, m.Generate, m.Providers)
	}
	return data.Digest(parts)
}

// onlyRenewed reports whether the module is as it was last applied, but for inputs
// that hold a credential which an upstream node issues afresh each time.
func (m *Module) onlyRenewed() bool {
	req := m.Request
	if req.Prior == nil {
		return false
	}
	inputs := req.Inputs.Data
	for _, mark := range req.Inputs.Volatile {
		if was, found := req.Prior.Inputs.Get(mark...); found {
			inputs = data.With(inputs, mark, was)
		}
	}
	settings, _ := nodes.Values{Data: inputs}.Get(m.Field...)
	fields, _ := settings.(map[string]any)
	former := Module{Source: m.Source}
	return nodes.Values{Data: fields}.Decode(&former.Settings) == nil && former.digest() == m.Record.Applied
}
