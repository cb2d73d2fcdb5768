package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/run"
)

type downCommand struct {
	*app
	options run.Options
	json    bool
}

func newDownCommand(a *app) *cobra.Command {
	c := &downCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "down [ENV]",
		Short: "Destroy the recorded nodes in reverse order",
		Long: `Destroy the recorded nodes in reverse order, each really gone before what it
needed. The file must load, but what is destroyed comes from state, so it also
removes nodes that have left the file. "plan --destroy" shows it without a lock.`,
		Example: `  orchestrate down
  orchestrate down --target zookeeper --yes`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	})
	cmd.Flags().BoolVarP(&c.options.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringArrayVar(&c.options.Targets, "target", nil, "destroy only this `NODE`, a name or a glob, and what depends on it (repeatable)")
	registerExclude(cmd, &c.options.Exclude, "keep this `NODE`, a name or a glob, and what it needs (repeatable)")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON event a line")
	registerAllowDestroy(cmd, &c.options.AllowDestroy)
	registerLockTimeout(cmd, &c.options.LockTimeout)
	a.registerVerbose(cmd)
	registerParallel(cmd, &c.options.Parallel)
	a.completeNodes(cmd, "target", "exclude", "allow-destroy")
	return cmd
}

func (c *downCommand) run(ctx context.Context, args []string) error {
	env, err := c.loadGraph(envPath(args))
	if err != nil {
		return err
	}
	if err := c.needYes(c.options.Yes); err != nil {
		return err
	}
	user := c.newConsole()
	defer user.close()
	user.json, user.question, user.again = c.json, "Remove these nodes of", c.repeat("down", args, c.options.Options)
	if c.options.Yes {
		user.again = append(user.again, "--yes")
	}
	return user.awaitApproval(run.Down(ctx, user.config(env, c.options)), c.repeat("down", args, c.options.Options))
}
