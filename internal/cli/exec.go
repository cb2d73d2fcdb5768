package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/nodes"
)

type execCommand struct {
	*app
	options run.Options
	deposed bool
	words   []string
}

func newExecCommand(a *app) *cobra.Command {
	c := &execCommand{app: a, options: run.Options{Parallel: 1}}
	cmd := a.takesNode(&cobra.Command{
		Use:   "exec NODE [ENV] -- COMMAND...",
		Short: "Run a command in a node's context",
		Long: `Run a command in a node's context, and exit with its exit code.

For a terraform node that is the initialized working copy, with the variables,
the backend and the workspace. For a kops node it is the store and the cluster's
name, and for a node in a cluster a temporary kubeconfig.

It holds the state's lock, works for a node that has left the file, and makes the
next run look at the node again. The command's output is not masked.`,
		Example: `  orchestrate exec network -- terraform import aws_vpc.main vpc-0a1b2c
  orchestrate exec k8s envs/staging -- kops get instancegroups
  orchestrate exec kafka -- kubectl get pods`,
	}, c.run)
	checkNode, runNode := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
			return checkNode(cmd, args[:dash])
		}
		return errors.New("exec needs a command after --, as in `orchestrate exec network -- terraform state list`")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.words = args[cmd.ArgsLenAtDash():]
		return runNode(cmd, args[:cmd.ArgsLenAtDash()])
	}
	cmd.Flags().BoolVar(&c.deposed, "retired", false, "use the old object of a replaced node")
	registerLockTimeout(cmd, &c.options.LockTimeout)
	return cmd
}

func (c *execCommand) run(ctx context.Context, node, path string) error {
	env, err := c.loadGraph(path)
	if err != nil {
		return err
	}
	user := c.newConsole()
	defer user.close()
	code := 0
	err = run.Exec(ctx, user.config(env, c.options), node, c.deposed, func(shell nodes.Shell) (err error) {
		signals := make(chan os.Signal, 1)
		c.diverted.Store(&signals)
		defer c.diverted.Store(nil)
		code, err = proc.Attach(proc.Attached{Words: c.words, Dir: shell.Dir, Env: shell.Env, Inherit: shell.Inherit}, signals)
		return err
	})
	if err != nil && code != 0 {
		c.printError(err)
	}
	if code != 0 {
		return exitCode(code)
	}
	return err
}
