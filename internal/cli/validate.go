package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/ui"
)

func newValidateCommand(a *app) *cobra.Command {
	return a.takesEnv(&cobra.Command{
		Use:   "validate [ENV]",
		Short: "Check the file and its wiring, offline",
		Long: `Check the file and its wiring, and report every error with its file and line.
It needs no tool, cluster, credential or state. plan and up run it first.`,
		Example: `  orchestrate validate
  orchestrate validate envs/production -t region=eu`,
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := a.load(cmd.Context(), envPath(args))
			if err != nil {
				return err
			}
			if err := a.check(cmd.Context(), env); err != nil {
				return err
			}
			noun := "nodes"
			if len(env.Nodes) == 1 {
				noun = "node"
			}
			_, err = fmt.Fprintf(a.stdout, "%s is valid: %d %s.\n", ui.Line(env.Name), len(env.Nodes), noun)
			return err
		},
	})
}

// check runs the kinds' offline checks, and prints their warnings.
func (a *app) check(ctx context.Context, env *graph.Env) error {
	checked, err := a.validate(ctx, env)
	for _, node := range env.Nodes {
		for _, warning := range checked[node.Name].Warnings {
			a.say("warning: %s: %s", node.Name, warning)
		}
	}
	return err
}
