package tf

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/orchestrate/orchestrate/nodes"
)

var variableUse = regexp.MustCompile(`^var\.([^.\[]+)`)

// A message is one line of the machine-readable UI. terraform-json has types for
// its diagnostics, but not for its changes.
type message struct {
	Type            string
	Text            string `json:"@message"`
	Terraform, Tofu string
	Diagnostic      tfjson.Diagnostic
	Change          resourceChange
	Invocation      invocation
	Outputs         map[string]outputChange
	// State is the whole state, which the tool prints if it can write it nowhere.
	State json.RawMessage
}

type resourceChange struct {
	Resource struct{ Addr string }
	Previous struct{ Addr string } `json:"previous_resource"`
	Action   string
	Reason   string
	// Importing is present if the resource is imported, whatever the action.
	Importing json.RawMessage
}

// An invocation is a run of one of Terraform's `action` blocks.
type invocation struct {
	Action  struct{ Addr string } `json:"action_addr"`
	Trigger struct {
		Resource struct{ Addr string } `json:"triggering_resource"`
		Event    string                `json:"triggering_event"`
	} `json:"lifecycle_trigger"`
}

type outputChange struct {
	Action    string
	Sensitive bool
}

// A report is what a plan or an apply said in the machine-readable UI.
type report struct {
	run *runner

	version     string
	changes     []resourceChange
	invocations []invocation
	drifted     map[string]string
	outputs     map[string]outputChange
	summarized  bool

	// began is set once an apply has touched a resource, and unsaved if it then
	// failed to store its state. dump is that state, if it was printed.
	began, unsaved bool
	dump           []byte

	errors, warnings []string
	// rejected has a refusal for each error that is the fault of a value in vars.
	rejected []error
}

// read logs only a message's text: its other fields hold outputs, the values in a
// failing expression, or the state.
func (r *report) read(line string) {
	var m message
	if err := json.Unmarshal([]byte(line), &m); err != nil && m.Type == "" {
		if strings.HasPrefix(line, `{"@`) {
			line = "(a message that was cut short)"
		}
		r.run.log(line)
		return
	}
	if len(m.State) > 0 {
		r.dump, r.unsaved = m.State, true
	}
	switch m.Type {
	case "diagnostic":
		r.diagnose(m.Diagnostic)
		return
	case "planned_change":
		r.changes = append(r.changes, m.Change)
	case "planned_action_invocation":
		r.invocations = append(r.invocations, m.Invocation)
	case "resource_drift":
		r.drifted[m.Change.Resource.Addr] = m.Change.Action
	case "outputs":
		r.outputs = m.Outputs
	case "version":
		r.version = m.Terraform + m.Tofu
	case "change_summary":
		r.summarized = true
	case "apply_start", "apply_progress", "apply_complete", "provision_progress":
		r.began = true
		r.run.module.Request.Progress(r.run.shown(m.Text))
	}
	r.run.log(m.Text)
}

// rejectedVariable names the entry of vars that broke a validation rule. A rule
// that reads anything else may pass once an upstream node has run.
func (r *report) rejectedVariable(d tfjson.Diagnostic) (name string, ok bool) {
	if d.Summary != "Invalid value for variable" || d.Snippet == nil {
		return "", false
	}
	for _, value := range d.Snippet.Values {
		match := variableUse.FindStringSubmatch(value.Traversal)
		if match == nil || name != "" && name != match[1] {
			return "", false
		}
		name = match[1]
	}
	_, ok = r.run.module.Vars[name]
	return name, ok
}

func (r *report) diagnose(d tfjson.Diagnostic) {
	if d.Summary == "Failed to persist state to backend" {
		// Its advice is about a file that we move, or text that we do not show.
		r.unsaved, d.Detail = true, ""
	}
	text := r.run.shown(diagnosticText(d))
	switch {
	case d.Severity == tfjson.DiagnosticSeverityError:
		if !slices.Contains(r.errors, text) {
			r.errors = append(r.errors, text)
			if name, ok := r.rejectedVariable(d); ok {
				field := r.run.module.field("vars", name)
				r.rejected = append(r.rejected, nodes.Refuse(field, "variable %q: %s", name, text))
			}
		}
	case slices.Contains([]string{
		"Deprecated flag: -state", "Resource targeting is in effect", "Applied changes may be incomplete",
	}, d.Summary):
		return // These are about our own flags.
	default:
		r.warnings = append(r.warnings, strings.Join(strings.Fields(text), " "))
	}
	r.run.log(string(d.Severity) + ": " + text)
}

func diagnosticText(d tfjson.Diagnostic) string {
	text := d.Summary
	if d.Address != "" {
		text = d.Address + ": " + text
	}
	// The file that carries vars is ours, and gone by the time anyone reads this.
	if d.Range != nil && !strings.HasSuffix(d.Range.Filename, "-"+varsFile) {
		text = fmt.Sprintf("%s:%d: %s", d.Range.Filename, d.Range.Start.Line, text)
	}
	if detail := strings.TrimSpace(d.Detail); detail != "" {
		text += ": " + strings.ReplaceAll(detail, "\n\n", "\n")
	}
	return text
}
