package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/ui"
)

const statusVersion = 1

func newStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	var parallel int
	cmd := a.takesEnv(&cobra.Command{
		Use:   "status [ENV]",
		Short: "Show the live health of each node",
		Long: `Show the live health of each node, checks included. Nothing is written.
The exit code is 1 if a node is unhealthy or has not been applied.`,
		Example: `  orchestrate status
  orchestrate status --json | jq '.nodes[] | select(.health != "healthy")'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := graph.Load(envPath(args), graph.Options{Tags: a.tags})
			if err != nil {
				return err
			}
			rows, err := a.status(cmd.Context(), env, parallel)
			if err != nil {
				return err
			}
			if asJSON {
				err = a.printJSON(map[string]any{"version": statusVersion, "nodes": rows})
			} else {
				err = ui.WriteStatus(a.stdout, rows, ui.Detect(a.stdout))
			}
			if err == nil && slices.ContainsFunc(rows, func(row engine.NodeStatus) bool { return row.Health != engine.IsHealthy }) {
				return exitCode(exitFailure)
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	registerParallel(cmd, &parallel)
	return cmd
}

// status probes every node.
func (a *app) status(ctx context.Context, env *graph.Env, parallel int) (rows []engine.NodeStatus, err error) {
	err = a.withEngine(ctx, job{env: env, options: engine.Options{Parallel: parallel}, fromState: true}, func(e *engine.Engine) error {
		rows, err = e.Status(ctx)
		return err
	})
	return rows, err
}
