package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/job/worker"
	"github.com/orchestrate/orchestrate/internal/kinds"
)

// newWorkerCommand is what a runner's Job starts. Its name and --release stay the same in every
// release, so that any image can say which one it has.
func newWorkerCommand(a *app) *cobra.Command {
	var wanted string
	var relay bool
	cmd := &cobra.Command{
		Use: "worker", Short: "Carry out one node's work in a runner's pod", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if relay {
				return worker.Relay(cmd.Context(), a.stdin, a.stdout)
			}
			if wanted != release() {
				return fmt.Errorf("it has orchestrate %s", release())
			}
			all := kinds.New()
			defer func() { _ = all.Close() }()
			return worker.Serve(cmd.Context(), all, a.stdout)
		},
	}
	cmd.Flags().StringVar(&wanted, "release", "", "the `VERSION` of the command that gives the orders")
	cmd.Flags().BoolVar(&relay, "relay", false, "join stdin and stdout to the worker in this directory")
	return cmd
}
