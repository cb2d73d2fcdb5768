package cli

import (
	"context"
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
	if reporter := c.reporter.Swap(nil); reporter != nil {
		reporter.Close()
	}
}

func (c *console) config(env *graph.Env, options run.Options) run.Config {
	return run.Config{Env: env, Kinds: kinds.New, Masker: c.masker, User: c, Options: options}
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
		c.say("\nNow that its turn has come, %s would destroy something that the plan did not show.\n", report.Nodes[0].Name)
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

// repeat returns the words of a command that does the same again.
func (a *app) repeat(command string, args []string, selection plan.Selection, more ...string) []string {
	words := append([]string{"orchestrate", command}, args...)
	for _, tag := range a.tags {
		words = append(words, "-t", tag)
	}
	for _, target := range selection.Targets {
		words = append(words, "--target", target)
	}
	if selection.Dependents {
		words = append(words, "--dependents")
	}
	if selection.Only != "" {
		words = append(words, "--only", selection.Only)
	}
	return append(words, more...)
}
