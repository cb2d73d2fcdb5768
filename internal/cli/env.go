package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/evaluate"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/state"
)

const (
	defaultEnv      = "env.cue"
	defaultParallel = 8
)

// takesEnv gives a command the optional ENV argument and the -t flag.
func (a *app) takesEnv(cmd *cobra.Command) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one ENV, and was given %d arguments; see `%s --help`", cmd.Name(), len(args), cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"cue"}, cobra.ShellCompDirectiveFilterFileExt)
	cmd.Flags().StringArrayVarP(&a.tags, "tag", "t", nil, "set a CUE tag, as `key=value`")
	return cmd
}

// envPath returns the ENV among a command's arguments.
func envPath(args []string) string {
	if len(args) == 0 {
		return defaultEnv
	}
	return args[0]
}

// load loads an environment. If it has errors, those that the kinds find in
// its sound nodes are reported with them.
func (a *app) load(ctx context.Context, path string) (*graph.Env, error) {
	env, err := a.loadGraph(path)
	if err == nil {
		return env, nil
	}
	if isSavedPlan(path) {
		return nil, fmt.Errorf("%s is a saved plan, not an environment; to apply it: %s",
			path, proc.ShellLine("orchestrate", "up", "--plan", path))
	}
	if env != nil {
		_, more := a.validate(ctx, env)
		err = problem.InFileOrder(err, more)
	}
	return nil, err
}

// loadGraph loads an environment without asking the kinds about it.
func (a *app) loadGraph(path string) (*graph.Env, error) {
	env, err := graph.Load(path, graph.Options{Tags: a.tags})
	if env != nil {
		for _, warning := range env.Warnings {
			a.say("warning: %s", warning)
		}
	}
	return env, err
}

func (a *app) validate(ctx context.Context, env *graph.Env) (evaluate.Declarations, error) {
	return run.Validate(ctx, run.Config{Env: env, Kinds: kinds.New, Masker: a.masker})
}

// openStore opens the state of an environment whose nodes need not be sound.
func (a *app) openStore(ctx context.Context, path string) (*graph.Env, *state.Store, error) {
	env, err := graph.LoadState(path, graph.Options{Tags: a.tags})
	if err != nil {
		return nil, nil, err
	}
	store, err := run.OpenStore(ctx, env)
	return env, store, err
}
