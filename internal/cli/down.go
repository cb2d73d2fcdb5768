package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/engine"
)

type downCommand struct {
	*app
	options   engine.Options
	yes, json bool
}

func newDownCommand(a *app) *cobra.Command {
	c := &downCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "down [ENV]",
		Short: "Destroy the recorded nodes in reverse order",
		Long: `Destroy the recorded nodes in reverse order, each really gone before what it
needed. It works from state, so it also removes nodes that have left the file.`,
		Example: `  orchestrate down
  orchestrate down --target zookeeper --yes`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringArrayVar(&c.options.Targets, "target", nil, "destroy only this `NODE`, a name or a glob, and what depends on it (repeatable)")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON event a line")
	registerParallel(cmd, &c.options.Parallel)
	a.completeNodes(cmd, "target")
	return cmd
}

func (c *downCommand) run(ctx context.Context, args []string) error {
	env, err := graph.Load(envPath(args), graph.Options{Tags: c.tags})
	if err != nil {
		return err
	}
	if err := c.needYes(c.yes); err != nil {
		return err
	}
	return c.withEngine(ctx, job{env: env, options: c.options, lock: "orchestrate down", fromState: true}, func(e *engine.Engine) error {
		plan, err := e.PreviewDown()
		if err != nil {
			return err
		}
		if len(plan.Nodes) == 0 {
			c.say("Nothing to destroy: %s records no such node.", e.Store)
			return nil
		}
		c.showPlan(plan, c.json)
		again := c.repeat("down", args, c.options.Selection)
		if c.yes {
			again = append(again, "--yes")
		} else if err := c.confirm(ctx, fmt.Sprintf("Remove these nodes of %s?", env.Name)); err != nil {
			return err
		}
		return c.show(c.json, again, func() error { return e.Down(ctx) })
	})
}
