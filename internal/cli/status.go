package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/run"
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
			env, err := a.loadGraph(envPath(args))
			if err != nil {
				return err
			}
			rows, err := a.status(cmd.Context(), env, run.Options{Parallel: parallel})
			if err != nil {
				return err
			}
			if asJSON {
				err = a.printJSON(map[string]any{"version": statusVersion, "nodes": rows})
			} else {
				err = ui.WriteStatus(a.stdout, rows, ui.Detect(a.stdout))
			}
			if err == nil && slices.ContainsFunc(rows, func(row event.Status) bool { return row.Health != event.IsHealthy }) {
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
func (a *app) status(ctx context.Context, env *graph.Env, options run.Options) ([]event.Status, error) {
	user := a.newConsole()
	defer user.close()
	return run.Status(ctx, user.config(env, options))
}
