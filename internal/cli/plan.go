package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/ui"
)

type planCommand struct {
	*app
	planFlags
	format, out       string
	detailed, destroy bool
}

func newPlanCommand(a *app) *cobra.Command {
	c := &planCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "plan [ENV]",
		Short: "Show what up would do, and why",
		Long: `Show what up would do, and why. Nothing is written and no lock is taken.

Each node is planned against its upstream's planned outputs. A node that needs
an output which is not known yet is deferred, and planned when its turn comes.`,
		Example: `  orchestrate plan
  orchestrate plan --out review.plan --format markdown > comment.md
  orchestrate plan --target 'kafka-*' --detailed-exitcode
  orchestrate plan --destroy`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	c.register(a, cmd)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the plan as JSON")
	cmd.Flags().StringVar(&c.format, "format", "text", "print the plan as text, markdown or json")
	cmd.Flags().StringVar(&c.out, "out", "", "save the plan to `FILE`, for up --plan")
	cmd.Flags().BoolVar(&c.detailed, "detailed-exitcode", false, "exit with 2 if changes are pending")
	cmd.Flags().BoolVar(&c.destroy, "destroy", false, "show what down would do; --target then includes dependents, as it does there")
	for _, flag := range []string{"out", "only", "dependents", "rerun", "revision"} {
		cmd.MarkFlagsMutuallyExclusive("destroy", flag)
	}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(planFormats(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func planFormats() []string { return []string{"text", "markdown", "json"} }

func (c *planCommand) run(ctx context.Context, args []string) error {
	switch {
	case !slices.Contains(planFormats(), c.format):
		return fmt.Errorf("unknown format %q; use text, markdown or json", c.format)
	case c.json && c.format == "markdown":
		return errors.New("--json and --format markdown cannot be used together")
	case c.json:
		c.format = "json"
	}
	if c.out != "" {
		if err := checkPlanPath(c.out); err != nil {
			return err
		}
	}
	report, saved, err := c.plan(ctx, envPath(args))
	if report == nil {
		return err
	}
	if err := errors.Join(c.print(report), err); err != nil {
		return err
	}
	if c.out != "" {
		if err := writePlan(c.out, saved); err != nil {
			return fmt.Errorf("saving the plan: %w", err)
		}
		again := c.repeat("up", args, plan.Options{Prune: c.options.Prune}, "--plan", c.out)
		for _, node := range c.options.AllowDestroy {
			again = append(again, "--allow-destroy", node)
		}
		c.say("Saved. To apply it: %s", proc.ShellLine(again...))
	}
	if c.detailed && report.Pending() {
		return exitCode(exitPending)
	}
	return nil
}

func (c *planCommand) plan(ctx context.Context, path string) (report *plan.Report, saved []byte, err error) {
	user := c.newConsole()
	defer user.close()
	if c.destroy {
		env, err := c.loadGraph(path)
		if err == nil {
			report, err = run.PlanDown(ctx, user.config(env, c.runOptions()))
		}
		return report, nil, err
	}
	config, done, err := user.prepare(ctx, path, c.runOptions())
	if err != nil {
		return nil, nil, err
	}
	defer done()
	return run.Plan(ctx, config, c.out != "")
}

func (c *planCommand) print(report *plan.Report) error {
	switch c.format {
	case "json":
		return c.printJSON(report)
	case "markdown":
		return ui.WriteMarkdown(c.stdout, report, ui.Detail(c.verbose))
	}
	return ui.WritePlan(c.stdout, withoutErrors(report), ui.Detect(c.stdout), ui.Detail(c.verbose))
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
