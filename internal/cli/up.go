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
nodes that depend on it. After a failure or a crash, run up again to finish.
The exit code is 3 if all is done but for nodes that await an approval.`,
		Example: `  orchestrate up
  orchestrate up envs/staging -t region=eu --yes
  orchestrate up --plan review.plan
  orchestrate up --target zookeeper --dependents
  orchestrate up --prune
  orchestrate up --revision 7`,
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
	saved, err := c.savedPlan(ctx, envPath(args))
	if err != nil {
		return err
	}
	user := c.newConsole()
	defer user.close()
	config, done, err := user.prepare(ctx, envPath(args), c.runOptions())
	if err != nil {
		return err
	}
	defer done()
	again := c.options.Options
	if saved != nil {
		again.Selection = saved.Selection
	} else if missing := c.needYes(c.options.Yes); missing != nil {
		// What is wrong with the file is worth knowing either way.
		return errors.Join(c.check(ctx, config.Env), missing)
	}
	user.json, user.question, user.again = c.json, "Apply this plan to", c.repeat("up", args, again)
	if c.options.Yes {
		user.again = append(user.again, "--yes")
	}
	const file = "approved.plan"
	return user.awaitApproval(run.Up(ctx, config, saved), c.repeat("up", args, again),
		c.repeat("plan", args, again, "--out", file), c.repeat("up", args, plan.Options{Prune: again.Prune}, "--plan", file))
}

// savedPlan reads the one that --plan names, if any, and takes up its revision.
func (c *upCommand) savedPlan(ctx context.Context, path string) (*plan.Saved, error) {
	if c.planFile == "" {
		return nil, nil
	}
	saved, err := readPlan(c.planFile, func() (*state.Store, error) {
		_, store, err := c.openStore(ctx, path)
		return store, err
	})
	if err != nil {
		return nil, err
	}
	if c.options.Revision != 0 && c.options.Revision != saved.Revision {
		return nil, errors.New("a saved plan says itself which revision it is for; pass --revision to `plan` instead")
	}
	c.options.Revision = saved.Revision
	return saved, nil
}
