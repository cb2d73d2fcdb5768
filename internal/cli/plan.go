package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/ui"
)

type planCommand struct {
	*app
	planFlags
	format, out string
	detailed    bool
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
  orchestrate plan --target 'kafka-*' --detailed-exitcode`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	c.register(a, cmd)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the plan as JSON")
	cmd.Flags().StringVar(&c.format, "format", "text", "print the plan as text, markdown or json")
	cmd.Flags().StringVar(&c.out, "out", "", "save the plan to `FILE`, for up --plan")
	cmd.Flags().BoolVar(&c.detailed, "detailed-exitcode", false, "exit with 2 if changes are pending")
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
	env, err := c.load(ctx, envPath(args))
	if err != nil {
		return err
	}
	return c.withEngine(ctx, job{env: env, options: c.engineOptions()}, func(e *engine.Engine) error {
		plan, forbidden := e.Preview(ctx)
		if plan == nil {
			return forbidden
		}
		failures := takeErrors(plan, c.format == "text")
		if err := errors.Join(c.print(plan), failures, forbidden); err != nil {
			return err
		}
		if c.out != "" {
			if err := savePlan(e, plan, c.out); err != nil {
				return fmt.Errorf("saving the plan: %w", err)
			}
			c.say("Saved. To apply it: %s", proc.ShellLine(c.repeat("up", args, engine.Selection{}, "--plan", c.out)...))
		}
		if c.detailed && plan.Pending() {
			return exitCode(exitPending)
		}
		return nil
	})
}

func (c *planCommand) print(plan *engine.Plan) error {
	switch c.format {
	case "json":
		return c.printJSON(plan)
	case "markdown":
		return ui.WriteMarkdown(c.stdout, plan)
	}
	return ui.WritePlan(c.stdout, plan, ui.Detect(c.stdout))
}

// takeErrors returns the errors of the nodes that could not be planned. With
// remove it leaves a pointer in their place, so that each is printed once.
func takeErrors(plan *engine.Plan, remove bool) error {
	var errs []error
	for _, node := range plan.Nodes {
		if node.Error != "" {
			errs = append(errs, errors.New(node.Error))
			if remove {
				node.Error = "could not be planned; the cause follows"
			}
		}
	}
	return errors.Join(errs...)
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
