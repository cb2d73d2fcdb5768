package run

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/plan"
)

func (p *parts) keepsHistory() bool { return p.session != nil && p.Env.KeptRuns > 0 }

// takeSnapshot returns nil if no history is kept.
func (p *parts) takeSnapshot() *history.Snapshot {
	if !p.keepsHistory() {
		return nil
	}
	return history.TakeSnapshot(p.Env, p.values.CacheDir, p.values.Files)
}

// recorded does the work of a command, with its plan, and enters that in the history. config
// has what is particular to the command.
func (p *parts) recorded(ctx context.Context, config history.Config, planned *plan.Plan, work func() error) error {
	if !p.keepsHistory() {
		return work()
	}
	config.Env, config.Store, config.Session, config.Masker = p.Env, p.store, p.session, p.Masker
	config.Note, config.Record = p.User.Note, p.executor.State.Get
	if p.Restored != nil {
		config.Restores = p.Restored.files.Run
	}
	p.history = history.NewRecorder(config, planned)
	err := work()
	if unrecorded := p.history.Finish(ctx, resultOf(ctx, err)); unrecorded != nil {
		return errors.Join(err, unrecorded)
	}
	return err
}

func resultOf(ctx context.Context, err error) history.Result {
	_, awaits := errors.AsType[*ApprovalError](err)
	switch {
	case err == nil:
		return history.Succeeded
	case ctx.Err() != nil:
		return history.Interrupted
	case awaits:
		return history.AwaitingApproval
	}
	return history.Failed
}
