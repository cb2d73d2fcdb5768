package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/suggest"
)

func newStateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Inspect, repair and move what is recorded",
		Long: `Inspect, repair and move what is recorded about an environment.

None of these commands touches a cloud resource or a cluster. They need only the
file's name and state settings, so they work while its nodes have errors.`,
		Example: `  orchestrate state list
  orchestrate state show zookeeper`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("state has no command %q%s; see `orchestrate state --help`", args[0], suggest.DidYouMean(args[0], names))
		},
	}
	cmd.AddCommand(newStateListCommand(a), newStateShowCommand(a), newStateForgetCommand(a),
		newStateUnlockCommand(a), newStateMoveCommand(a))
	return cmd
}

// takesNode gives a command the arguments NODE [ENV], and the -t flag.
func (a *app) takesNode(cmd *cobra.Command, do func(ctx context.Context, node, env string) error) *cobra.Command {
	a.takesEnv(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) < 1 || len(args) > 2 {
			return fmt.Errorf("%s takes one NODE and an optional ENV; see `%s --help`",
				strings.TrimPrefix(cmd.CommandPath(), "orchestrate "), cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return []string{"cue"}, cobra.ShellCompDirectiveFilterFileExt
		}
		return a.nodeNames(defaultEnv), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Every other command has ENV first, so that order is understood too.
		if len(args) == 2 && strings.HasSuffix(args[0], ".cue") && !strings.HasSuffix(args[1], ".cue") {
			return do(cmd.Context(), args[1], args[0])
		}
		return do(cmd.Context(), args[0], envPath(args[1:]))
	}
	return cmd
}

// readState reads an environment's state, and makes its secrets known to the masker.
func (a *app) readState(ctx context.Context, path string) (*state.Store, *state.State, error) {
	_, store, err := a.openStore(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	recorded, err := store.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	run.LearnSecrets(a.masker, recorded)
	return store, recorded, nil
}

// confirmIfAttended asks only if someone can answer. It is for commands that
// destroy nothing.
func (a *app) confirmIfAttended(ctx context.Context, yes bool, question string) error {
	if yes || !a.canAsk() {
		return nil
	}
	return a.confirm(ctx, question)
}
