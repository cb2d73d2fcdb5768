package tf

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/proc"
)

const varsFile = "vars.tfvars.json"

var (
	// quotedLine is a diagnostic's excerpt, which may be from a file of secrets.
	quotedLine = regexp.MustCompile(`(?m)^ *\d+: .*$`)
	lockID     = regexp.MustCompile(`\bID:\s+([\w-]+)`)
)

// A runner starts the tool in a working copy, and logs what it says.
type runner struct {
	module *Module
	tool   tool
	copy   *workingCopy
	env    map[string]string
	pins   versionFiles
	// varArgs name the files of variables. With earlyValues, every command needs them.
	varArgs     []string
	earlyValues bool
	// hides is set if any value or instance key may be derived from a secret.
	hides    bool
	briefing briefing
	// unlockAdvice says how to release a state lock.
	unlockAdvice func(id string) string
}

// writeVars passes values in files, never in arguments.
func (r *runner) writeVars() error {
	for i, f := range r.module.varFiles() {
		name, err := r.copy.writePrivate(fmt.Sprintf("%d-%s", i, path.Base(f.Name)), f.Data)
		if err != nil {
			return err
		}
		r.varArgs = append(r.varArgs, "-var-file="+name)
	}
	return nil
}

// earlyVars are for the commands that take variables only in OpenTofu, and in a
// Terraform that is new enough for the module's `const` ones.
func (r *runner) earlyVars() []string {
	if r.earlyValues {
		return r.varArgs
	}
	return nil
}

// shown returns text as it may be displayed.
func (r *runner) shown(text string) string {
	if r.hides {
		return withoutKeys(text)
	}
	return text
}

func (r *runner) log(line string) { _, _ = io.WriteString(r.module.Request.Log, r.shown(line)+"\n") }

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

func isLocked(err error) bool {
	return err != nil && strings.Contains(err.Error(), "acquiring the state lock")
}

// start runs the tool. Its standard error goes to the log and into the failure.
func (r *runner) start(ctx context.Context, workspace string, stdout io.Writer, args []string) *failure {
	env := environ(r.env, r.copy.dir)
	if workspace != defaultWorkspace {
		env = append(env, "TF_WORKSPACE="+workspace)
	}
	var stderr []string
	isError := func(line string) bool { return strings.HasPrefix(line, "Error") }
	r.log(fmt.Sprintf("$ %s %s", r.tool, strings.Join(args, " ")))
	err := proc.Run(ctx, proc.Command{
		Path: r.tool.path, Args: args, Dir: r.copy.dir, Env: env, Lock: r.copy.lock, Stdout: stdout,
		Stderr: proc.Lines(func(line string) {
			if quotedLine.MatchString(line) {
				return
			}
			r.log(line)
			if line = strings.TrimSpace(line); line != "" && r.env["TF_LOG"] == "" || isError(line) {
				stderr = append(stderr, r.shown(line))
			}
		}),
	})
	if err == nil {
		return nil
	}
	f := &failure{command: r.tool.String() + " " + args[0], cause: err}
	// What precedes the first error is warnings, which the log has.
	if first := max(0, slices.IndexFunc(stderr, isError)); len(stderr) > 0 {
		f.reasons = []string{strings.TrimPrefix(strings.Join(stderr[first:], "\n"), "Error: ")}
	}
	return f
}

// explain adds what to do next to a failure.
func (r *runner) explain(ctx context.Context, f *failure) error {
	if f == nil {
		return nil
	}
	if id := lockID.FindStringSubmatch(f.Error()); id != nil && isLocked(f) {
		f.reasons = append(f.reasons, "If the run that holds the lock is dead, "+r.unlockAdvice(id[1]))
	}
	if ctx.Err() != nil {
		f.reasons = slices.Insert(f.reasons, 0, "interrupted")
	}
	return f
}

// plain runs a command whose output is for the log.
func (r *runner) plain(ctx context.Context, workspace string, args ...string) error {
	return r.explain(ctx, r.start(ctx, workspace, proc.Lines(r.log), args))
}

// capture runs a command whose output holds secrets, and so is not logged.
func (r *runner) capture(ctx context.Context, workspace string, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	if f := r.start(ctx, workspace, &stdout, args); f != nil {
		return nil, r.explain(ctx, f)
	}
	return stdout.Bytes(), nil
}

// stream runs plan or apply. stateFile is set if the state is a local file.
func (r *runner) stream(ctx context.Context, command, stateFile string, args ...string) (*report, error) {
	flags := []string{command, "-json", "-input=false", "-no-color"}
	if stateFile != "" {
		// Unlike a backend block, this needs no init and holds in any workspace.
		flags = append(flags, "-state="+stateFile)
	}
	if wait := r.module.Request.LockTimeout; wait > 0 && command == "apply" {
		flags = append(flags, "-lock-timeout="+wait.String())
	}
	var streamed *report
	var f *failure
	r.briefed(ctx, func() bool {
		streamed = &report{run: r, drifted: map[string]string{}}
		f = r.start(ctx, r.module.workspace(), proc.Lines(streamed.read), append(flags, args...))
		if f == nil {
			return false
		}
		if len(streamed.errors) > 0 {
			f.reasons = streamed.errors
		}
		// A plan reports the reading of a data source as an apply does its writes.
		return proc.ExitCode(f) == 1 && (command == "plan" || !streamed.began) && !streamed.unsaved && !isLocked(f)
	})
	return streamed, r.explain(ctx, f)
}
