package run

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
)

// Move takes the local state to the environment's store, unless a recorded node could
// not work from there. It calls confirm before any write.
func Move(ctx context.Context, config Config, confirm func(*state.Store) error) (state.Move, error) {
	store, err := config.openStore(ctx)
	if err != nil {
		return state.Move{}, err
	}
	// Store.Move says why a local state cannot be read, or need not be.
	if recorded, err := store.Local().Read(ctx); err == nil {
		if err := config.preflightAt(ctx, store, recorded); err != nil {
			return state.Move{}, err
		}
	}
	if err := confirm(store); err != nil {
		return state.Move{}, err
	}
	return store.Move(ctx)
}

func (c Config) preflightAt(ctx context.Context, store *state.Store, recorded *state.State) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	LearnSecrets(c.Masker, recorded)
	logs := &runner.Logs{Dir: runner.WorkDirs(cache, c.Env), Masker: c.Masker}
	local := &runner.Local{
		Env: c.Env, Kinds: c.Kinds(), Source: store.Local().Source, Storage: store.Storage, Masker: c.Masker, CacheDir: cache,
		Logs: logs,
	}
	defer func() { logs.Close(); _ = local.Kinds.Close() }()
	problems := problem.List{Env: c.Env}
	for _, record := range recorded.Sorted() {
		call := runner.Call{Kind: record.Kind, ID: record.ID, Node: record.Name, Inputs: record.Inputs, Prior: record, Recorded: true}
		problems.Add(record.Name, local.Preflight(ctx, call))
	}
	return problems.Err()
}
