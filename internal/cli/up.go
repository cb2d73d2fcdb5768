package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/state"
)

type upCommand struct {
	*app
	planFlags
	planFile string
}

func newUpCommand(a *app) *cobra.Command {
	c := &upCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "up [ENV]",
		Short: "Show the plan, ask, and bring every node to healthy",
		Long: `Show the plan, ask, and bring every node to healthy.

A node starts once everything it needs is healthy. A failure skips only the
nodes that depend on it. After a failure or a crash, run up again to finish.`,
		Example: `  orchestrate up
  orchestrate up envs/staging -t region=eu --yes
  orchestrate up --plan review.plan
  orchestrate up --target zookeeper --dependents
  orchestrate up --prune`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	c.register(a, cmd)
	registerLockTimeout(cmd, &c.options.LockTimeout)
	cmd.Flags().BoolVarP(&c.options.Yes, "yes", "y", false, "approve every change inside a node without asking")
	cmd.Flags().StringVar(&c.planFile, "plan", "", "apply the plan saved in `FILE`, and stop where reality differs from it")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON event a line")
	return cmd
}

func (c *upCommand) run(ctx context.Context, args []string) error {
	env, err := c.load(ctx, envPath(args))
	if err != nil {
		return err
	}
	var saved *plan.Saved
	if c.planFile != "" {
		if saved, err = readPlan(c.planFile, func() (*state.Store, error) { return run.OpenStore(ctx, env) }); err != nil {
			return err
		}
	} else if missing := c.needYes(c.options.Yes); missing != nil {
		// What is wrong with the file is worth knowing either way.
		return errors.Join(c.check(ctx, env), missing)
	}
	user, selection := c.newConsole(), c.options.Selection
	defer user.close()
	if saved != nil {
		selection = saved.Selection
	}
	user.json, user.question, user.again = c.json, "Apply this plan to", c.repeat("up", args, selection)
	if c.options.Prune {
		user.again = append(user.again, "--prune")
	}
	if c.options.Yes {
		user.again = append(user.again, "--yes")
	}
	return run.Up(ctx, user.config(env, c.runOptions()), saved)
}
