package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/internal/proc"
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
	env, err := graph.Load(path, graph.Options{Tags: a.tags})
	if err == nil {
		return env, nil
	}
	if isSavedPlan(path) {
		return nil, fmt.Errorf("%s is a saved plan, not an environment; to apply it: %s",
			path, proc.ShellLine("orchestrate", "up", "--plan", path))
	}
	if env != nil {
		all := kinds.New()
		defer func() { _ = all.Close() }()
		_, more := engine.Check(ctx, env, all, nil)
		err = engine.InFileOrder(errors.Join(err, more))
	}
	return nil, err
}

// openStore opens the state of an environment whose nodes need not be sound.
func (a *app) openStore(ctx context.Context, path string) (*graph.Env, *state.Store, error) {
	env, err := graph.LoadState(path, graph.Options{Tags: a.tags})
	if err != nil {
		return nil, nil, err
	}
	store, err := storeOf(ctx, env)
	return env, store, err
}

func storeOf(ctx context.Context, env *graph.Env) (*state.Store, error) {
	return state.Open(ctx, state.Config{Dir: env.Dir, Name: env.Name, State: env.State})
}

// readSecrets returns the secrets that can be read, and an error for the others.
func (a *app) readSecrets(env *graph.Env) (map[string]string, error) {
	values := map[string]string{}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(env.Secrets)) {
		value, err := state.ReadSecret(env.Dir, env.Secrets[name])
		if err != nil {
			errs = append(errs, &graph.Error{Pos: env.Secrets[name].Pos, Message: fmt.Sprintf("secret %q: %v", name, err)})
			continue
		}
		values[name] = value
		a.masker.Add(value)
	}
	return values, errors.Join(errs...)
}

// cacheDir is where downloads and working copies go. All of it is disposable.
func cacheDir() (string, error) {
	if dir := os.Getenv("ORCHESTRATE_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserCacheDir()
	if err == nil {
		dir := filepath.Join(base, "orchestrate")
		if os.MkdirAll(dir, 0o700) == nil {
			return dir, nil
		}
	}
	return privateTempDir()
}

// privateTempDir serves a user without a writable home, as in a container.
func privateTempDir() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("orchestrate-%d", os.Getuid()))
	err := os.MkdirAll(dir, 0o700)
	if info, statErr := os.Lstat(dir); err != nil || statErr != nil || !info.IsDir() || !ownedByUs(info) {
		return "", fmt.Errorf("no private cache directory (%w); set ORCHESTRATE_CACHE_DIR", cmp.Or(err, statErr, os.ErrPermission))
	}
	return dir, nil
}

func ownedByUs(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm() == 0o700
}
