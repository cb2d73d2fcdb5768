package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/ui"
)

// A console is the run.User at the terminal.
type console struct {
	*app
	*planning
	// json puts events on stdout, and the plan on stderr.
	json bool
	// question ends in the environment's name, and again is the command that takes
	// up a run which did not finish.
	question string
	again    []string
	// asking lets one node at a time put a question.
	asking sync.Mutex
}

// newConsole returns a console, which must be closed.
func (a *app) newConsole() *console { return &console{app: a, planning: watchPlanning(a.say)} }

func (c *console) close() {
	c.stop()
	c.closeReporter()
}

func (c *console) closeReporter() {
	if reporter := c.reporter.Swap(nil); reporter != nil {
		reporter.Close()
	}
}

func (c *console) config(env *graph.Env, options run.Options) run.Config {
	return run.Config{Env: env, Kinds: kinds.New, Masker: c.masker, User: c, Release: release(), Options: options}
}

func (c *console) Note(text string) { c.aside(func() { c.say("%s", text) }) }

func (c *console) Event(e event.Event) {
	if c.reporter.Load() == nil {
		options := ui.Options{JSON: c.json, Continue: c.masker.Mask(proc.ShellLine(c.again...))}
		c.reporter.Store(ui.NewReporter(c.stdout, c.stderr, options))
	}
	c.reporter.Load().Event(e)
}

func (c *console) Review(ctx context.Context, report *plan.Report, ask bool) error {
	if !ask {
		// Unless the user has to weigh them first, the run reports these errors.
		c.showPlan(withoutErrors(report), c.json)
		return nil
	}
	c.showPlan(report, c.json)
	return c.confirm(ctx, c.question+" "+report.Environment+"?")
}

func (c *console) Reconsider(ctx context.Context, report *plan.Report) (approved bool) {
	if !c.canAsk() {
		return false
	}
	c.asking.Lock()
	defer c.asking.Unlock()
	c.aside(func() {
		why := "would destroy something that the plan did not show"
		if report.Nodes[0].NeedsApproval {
			why = "needs approval for a change that the plan could not show in full"
		}
		c.say("\nNow that its turn has come, %s %s.\n", report.Nodes[0].Name, why)
		c.showPlan(report, true)
		approved = c.confirm(ctx, "Apply this change to "+report.Nodes[0].Name+"?") == nil
	})
	return approved
}

// showPlan prints the plan of a run. A closed output must not stop the run.
func (a *app) showPlan(report *plan.Report, onStderr bool) {
	out := a.stdout
	if onStderr {
		out = a.stderr
	}
	_ = ui.WritePlan(out, report, ui.Detect(out), ui.Detail(a.verbose))
}

// withoutErrors leaves a pointer in place of each node's error, so that each is
// printed once.
func withoutErrors(report *plan.Report) *plan.Report {
	shown := *report
	shown.Nodes = nil
	for _, node := range report.Nodes {
		if node.Error != "" {
			pointer := *node
			pointer.Error, node = "could not be planned; the cause follows", &pointer
		}
		shown.Nodes = append(shown.Nodes, node)
	}
	return &shown
}

// awaitApproval turns the error of a run that lacks only approvals into advice, and its exit
// code. asking is the command that asks for them. Those of saving, if any, do so without a prompt.
func (c *console) awaitApproval(err error, asking []string, saving ...[]string) error {
	// An error that is joined to it is a failure.
	awaited, ok := errors.AsType[*run.ApprovalError](err)
	if !ok || len(causes(err)) > 1 {
		return err
	}
	c.closeReporter()
	for _, what := range awaited.Rerun {
		asking, saving[0] = append(asking, "--rerun", what), append(saving[0], "--rerun", what)
	}
	c.say("\nApproval is needed for %s. To give it at a prompt:\n  %s", strings.Join(awaited.Nodes, ", "), proc.ShellLine(asking...))
	if len(saving) > 0 {
		c.say("Or save a plan, have it reviewed, and apply that:")
	}
	for _, words := range saving {
		c.say("  %s", proc.ShellLine(words...))
	}
	return exitCode(exitApproval)
}

// repeat returns the words of a command that does the same again. Consent to unseen
// destruction, and what was to be run again, are not repeated.
func (a *app) repeat(command string, args []string, options plan.Options, more ...string) []string {
	words := append([]string{"orchestrate", command}, args...)
	each := func(flag string, values ...string) {
		for _, value := range values {
			words = append(words, flag, value)
		}
	}
	each("-t", a.tags...)
	each("--target", options.Targets...)
	if options.Dependents {
		words = append(words, "--dependents")
	}
	if options.Only != "" {
		each("--only", options.Only)
	}
	each("--exclude", options.Exclude...)
	if options.Revision > 0 {
		each("--revision", strconv.Itoa(options.Revision))
	}
	if words = append(words, more...); options.Prune {
		words = append(words, "--prune")
	}
	return words
}
