package tf

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

var (
	instanceKey = regexp.MustCompile(`\["(\\.|[^"\\])*"\]`)
	resourceID  = regexp.MustCompile(` \[\w+=.*\]`)
	// quotedLine is a diagnostic's excerpt, which may be from a file of secrets.
	quotedLine  = regexp.MustCompile(`(?m)^ *\d+: .*$`)
	variableUse = regexp.MustCompile(`^var\.([^.\[]+)`)
	// inModule finds a diagnostic that points into the module's files.
	inModule = regexp.MustCompile(`\.(tf|tofu)(\.json)?:\d+: `)
	lockID   = regexp.MustCompile(`\bID:\s+([\w-]+)`)
)

// withoutKeys drops the values that addresses and progress messages carry.
func withoutKeys(text string) string {
	return resourceID.ReplaceAllString(instanceKey.ReplaceAllString(text, "[(secret)]"), "")
}

// hidesValues also covers the run that takes the last secret away.
func (s *session) hidesValues() bool { return s.exposed || s.module.Record.Exposed }

func (s *session) shown(text string) string {
	if s.hidesValues() {
		return withoutKeys(text)
	}
	return text
}

func (s *session) log(line string) { _, _ = io.WriteString(s.module.Request.Log, s.shown(line)+"\n") }

// A failure is a command's, with the reasons that the tool gave.
type failure struct {
	command string
	reasons []string
	cause   error
}

func (f *failure) Error() string {
	if len(f.reasons) == 0 {
		return f.command + ": " + f.cause.Error()
	}
	return f.command + ": " + strings.Join(f.reasons, "\n")
}

func (f *failure) Unwrap() error { return f.cause }

// run starts the tool. Its standard error goes to the log and into the failure.
func (s *session) run(ctx context.Context, workspace string, stdout io.Writer, args []string) *failure {
	env := []string{"PWD=" + s.dir}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		if name != "PWD" {
			env = append(env, name+"="+s.env[name])
		}
	}
	if workspace != defaultWorkspace {
		env = append(env, "TF_WORKSPACE="+workspace)
	}
	var stderr []string
	s.log(fmt.Sprintf("$ %s %s", s.tool, strings.Join(args, " ")))
	err := proc.Run(ctx, proc.Command{
		Path: s.tool.path, Args: args, Dir: s.dir, Env: env, Lock: s.lock, Stdout: stdout,
		Stderr: proc.Lines(func(line string) {
			if quotedLine.MatchString(line) {
				return
			}
			s.log(line)
			if line = strings.TrimSpace(line); line != "" && s.env["TF_LOG"] == "" || strings.HasPrefix(line, "Error") {
				stderr = append(stderr, s.shown(line))
			}
		}),
	})
	if err == nil {
		return nil
	}
	f := &failure{command: s.tool.String() + " " + args[0], cause: err}
	// What precedes the first error is warnings, which the log has.
	first := max(0, slices.IndexFunc(stderr, func(line string) bool { return strings.HasPrefix(line, "Error") }))
	if len(stderr) > 0 {
		f.reasons = []string{strings.TrimPrefix(strings.Join(stderr[first:], "\n"), "Error: ")}
	}
	return f
}

// explain adds what to do next to a failure.
func (s *session) explain(ctx context.Context, f *failure) error {
	if f == nil {
		return nil
	}
	text := f.Error()
	if ctx.Err() != nil {
		f.reasons = slices.Insert(f.reasons, 0, "interrupted")
	}
	if id := lockID.FindStringSubmatch(text); id != nil && strings.Contains(text, "acquiring the state lock") {
		f.reasons = append(f.reasons, "If the run that holds the lock is dead, "+s.howToUnlock(id[1]))
	}
	return f
}

func (s *session) howToUnlock(id string) string {
	switch {
	case s.place.file != "":
		return "run again: the lock on a local file ends with its holder."
	case s.place.storage:
		return fmt.Sprintf("delete the object %s.tflock and run again.", s.storageAddress())
	}
	command := proc.ShellLine(s.tool.String(), "-chdir="+s.dir, "force-unlock", id)
	if w := s.module.workspace(); w != defaultWorkspace {
		command = "TF_WORKSPACE=" + w + " " + command
	}
	return "release it with: " + command
}

// runPlain runs a command whose output is for the log.
func (s *session) runPlain(ctx context.Context, workspace string, args ...string) error {
	return s.explain(ctx, s.run(ctx, workspace, proc.Lines(s.log), args))
}

// capture runs a command whose output holds secrets, and so is not logged.
func (s *session) capture(ctx context.Context, workspace string, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	if f := s.run(ctx, workspace, &stdout, args); f != nil {
		return nil, s.explain(ctx, f)
	}
	return stdout.Bytes(), nil
}

// A message is one line of the machine-readable UI. terraform-json has types for
// its diagnostics, but not for its changes.
type message struct {
	Type       string
	Text       string `json:"@message"`
	Tofu       string
	Diagnostic tfjson.Diagnostic
	Change     resourceChange
	Outputs    map[string]outputChange
}

type resourceChange struct {
	Resource struct{ Addr string }
	Previous struct{ Addr string } `json:"previous_resource"`
	Action   string
	Reason   string
	// Importing is present if the resource is imported, whatever the action.
	Importing json.RawMessage
}

type outputChange struct {
	Action    string
	Sensitive bool
}

// A transcript is what a plan or an apply reported.
type transcript struct {
	changes          []resourceChange
	drifted          map[string]string
	outputs          map[string]outputChange
	summarized       bool
	tofuVersion      string
	errors, warnings []string
	// rejected has a refusal for each error that is the fault of a value in vars.
	rejected []error
}

// stream runs plan or apply. Only the messages' text is logged: their other
// fields hold outputs, and the values in a failing expression.
func (s *session) stream(ctx context.Context, command string, args ...string) (*transcript, error) {
	t := &transcript{drifted: map[string]string{}}
	flags := []string{command, "-json", "-input=false", "-no-color"}
	if s.place.file != "" {
		// Unlike a backend block, this needs no init and holds in any workspace.
		flags = append(flags, "-state="+s.place.file)
	}
	f := s.run(ctx, s.module.workspace(), proc.Lines(func(line string) { s.hear(t, line) }), append(flags, args...))
	if f != nil && len(t.errors) > 0 {
		f.reasons = t.errors
	}
	return t, s.explain(ctx, f)
}

func (s *session) hear(t *transcript, line string) {
	var m message
	if err := json.Unmarshal([]byte(line), &m); err != nil && m.Type == "" {
		s.log(line)
		return
	}
	switch m.Type {
	case "diagnostic":
		s.diagnose(t, m.Diagnostic)
		return
	case "planned_change":
		t.changes = append(t.changes, m.Change)
	case "resource_drift":
		t.drifted[m.Change.Resource.Addr] = m.Change.Action
	case "outputs":
		t.outputs = m.Outputs
	case "version":
		t.tofuVersion = m.Tofu
	case "change_summary":
		t.summarized = true
	case "apply_start", "apply_progress", "apply_complete", "provision_progress":
		s.module.Request.Progress(s.shown(m.Text))
	}
	s.log(m.Text)
}

// rejectedVariable names the entry of vars that broke a validation rule. A rule
// that reads anything else may pass once an upstream node has run.
func (s *session) rejectedVariable(d tfjson.Diagnostic) (name string, ok bool) {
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
	_, ok = s.module.Vars[name]
	return name, ok
}

func (s *session) diagnose(t *transcript, d tfjson.Diagnostic) {
	text := d.Summary
	if d.Address != "" {
		text = d.Address + ": " + text
	}
	// The file that carries vars is ours, and gone by the time anyone reads this.
	if d.Range != nil && !strings.HasSuffix(d.Range.Filename, "-vars.tfvars.json") {
		text = fmt.Sprintf("%s:%d: %s", d.Range.Filename, d.Range.Start.Line, text)
	}
	if detail := strings.TrimSpace(d.Detail); detail != "" {
		text += ": " + strings.ReplaceAll(detail, "\n\n", "\n")
	}
	text = s.shown(text)
	switch {
	case d.Severity == tfjson.DiagnosticSeverityError:
		if !slices.Contains(t.errors, text) {
			t.errors = append(t.errors, text)
			if name, ok := s.rejectedVariable(d); ok {
				t.rejected = append(t.rejected, nodes.Refuse(s.module.field("vars", name), "variable %q: %s", name, text))
			}
		}
	case slices.Contains([]string{
		"Deprecated flag: -state", "Resource targeting is in effect", "Applied changes may be incomplete",
	}, d.Summary):
		return // These are about our own flags.
	default:
		t.warnings = append(t.warnings, strings.Join(strings.Fields(text), " "))
	}
	s.log(string(d.Severity) + ": " + text)
}
