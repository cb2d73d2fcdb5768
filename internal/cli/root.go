// Package cli is the command line: flags, prompts, signals and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/ui"
)

const (
	exitFailure     = 1
	exitPending     = 2
	exitApproval    = 3
	exitInterrupted = 130
)

// An exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// An app is what every command shares.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	masker         *redact.Masker
	// tags are the -t flags.
	tags []string
	// verbose is the -v flag.
	verbose bool
	// reporter is set while a run is being shown.
	reporter atomic.Pointer[ui.Reporter]
	// diverted is set while signals are meant for a command of the user's.
	diverted atomic.Pointer[chan os.Signal]
}

// Main runs the command line and exits.
func Main() {
	tuneCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, masker: redact.New()}
	os.Exit(a.run(os.Args[1:]))
}

func (a *app) run(args []string) (code int) {
	defer func() {
		if cause := recover(); cause != nil {
			a.printError(fmt.Errorf("internal error: %v; please report it", cause))
			code = exitFailure
		}
	}()
	ctx := a.watchSignals()
	root := newRootCommand(a)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)

	var exit exitCode
	switch {
	case err == nil, errors.As(err, &exit), errors.Is(err, run.ErrIncomplete) && len(causes(err)) == 1:
	default:
		a.printError(err)
	}
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case exit != 0:
		return int(exit)
	case err != nil:
		return exitFailure
	}
	return 0
}

// causes returns the parts of a joined error.
func causes(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return []error{err}
}

// printError is the one place where an error becomes text.
func (a *app) printError(err error) {
	if errors.Is(err, context.Canceled) && len(causes(err)) == 1 {
		return
	}
	a.say("%s", err)
}

// say prints a line on stderr, without secrets or control characters.
func (a *app) say(format string, args ...any) {
	_, _ = fmt.Fprintln(a.stderr, ui.Clean(a.masker.Mask(fmt.Sprintf(format, args...))))
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "orchestrate",
		Short: "Bring up clusters, infrastructure and workloads from one CUE file",
		Long: `orchestrate brings up clusters, infrastructure and workloads from one CUE file.

Each node's outputs feed other nodes' inputs. A node starts once everything it
needs is healthy, and a change travels downstream only as far as values change.

ENV is a CUE file or a package directory, and defaults to env.cue.`,
		Example: `  orchestrate init      # write a starter env.cue
  orchestrate plan      # see what would change, and why
  orchestrate up        # make it so`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		newUpCommand(a), newPlanCommand(a), newDownCommand(a), newExecCommand(a),
		newValidateCommand(a), newStatusCommand(a), newOutputCommand(a), newInputsCommand(a),
		newHistoryCommand(a), newWhyCommand(a), newWorkerCommand(a),
		newGraphCommand(a), newStateCommand(a), newInitCommand(a), newVersionCommand(a),
		newImportCommand(a),
	)
	addCompletionExamples(root)
	return root
}
