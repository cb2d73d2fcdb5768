package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/run"
)

type stateForgetCommand struct {
	*app
	yes, deposed, job bool
	options           run.Options
}

func newStateForgetCommand(a *app) *cobra.Command {
	c := &stateForgetCommand{app: a, options: run.Options{Parallel: 1}}
	cmd := a.takesNode(&cobra.Command{
		Use:   "forget NODE [ENV]",
		Short: "Drop a node from state, and leave what it made",
		Long: `Drop a node from state, and leave what it made: "down" will not destroy it.

Use it for a node whose cluster is gone for good, or that something else now
manages. Take the node out of the file too, or the next "up" plans it as a new
one. A protected node is refused.`,
		Example: `  orchestrate state forget zookeeper
  orchestrate state forget zookeeper envs/staging --yes`,
	}, c.run)
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.deposed, "retired", false, "forget the old object of a replaced node")
	cmd.Flags().BoolVar(&c.job, "job", false, "keep the node, and forget only the runner's Job that may be at work on it")
	registerLockTimeout(cmd, &c.options.LockTimeout)
	return cmd
}

func (c *stateForgetCommand) run(ctx context.Context, node, path string) error {
	env, err := graph.LoadState(path, graph.Options{Tags: c.tags})
	if err != nil {
		return err
	}
	user := c.newConsole()
	defer user.close()
	if c.job {
		return run.ForgetJob(ctx, user.config(env, c.options), node, c.deposed, func() error {
			return c.confirmIfAttended(ctx, c.yes, "Forget the Job of "+node+"?")
		})
	}
	return run.Forget(ctx, user.config(env, c.options), node, c.deposed, func() error {
		return c.confirmIfAttended(ctx, c.yes, "Forget "+node+"?")
	})
}
