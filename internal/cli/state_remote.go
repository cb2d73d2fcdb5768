package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/run"
	"github.com/orchestrate/orchestrate/internal/state"
)

type stateUnlockCommand struct {
	*app
	id         string
	yes, force bool
}

func newStateUnlockCommand(a *app) *cobra.Command {
	c := &stateUnlockCommand{app: a}
	cmd := a.takesEnv(&cobra.Command{
		Use:   "unlock [ENV]",
		Short: "Clear the lock of a run whose machine is gone",
		Long: `Clear the lock on state in S3 that a run on another machine left behind.

A run that died on this machine needs no unlock. If the holder is alive after
all, it can record nothing more, but a step that it has begun still finishes.
Terraform's own locks are separate, and are left alone.`,
		Example: `  orchestrate state unlock
  orchestrate state unlock envs/staging --id 4fq2m7xk3a5b --yes`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), envPath(args)) },
	})
	cmd.Flags().StringVar(&c.id, "id", "", "unlock only if the lock still has this `ID`, which the error gave")
	cmd.Flags().BoolVar(&c.force, "force", false, "unlock although the holder is running, in another checkout on this machine")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (c *stateUnlockCommand) run(ctx context.Context, path string) error {
	_, store, err := c.openStore(ctx, path)
	if err != nil {
		return err
	}
	holder, err := store.Holder(ctx)
	if locked, running := errors.AsType[*state.LockedError](err); running && c.force {
		holder, err = &locked.Holder, nil
	}
	if err != nil {
		return err
	}
	if holder == nil {
		c.say("%s is not locked.", store)
		return nil
	}
	if err := c.confirmIfAttended(ctx, c.yes, "Clear the lock of "+holder.String()+"?"); err != nil {
		return err
	}
	if err := store.Unlock(ctx, cmp.Or(c.id, holder.ID)); err != nil {
		return err
	}
	c.say("Cleared the lock of %s. The next `up` or `down` finishes what it began.", holder)
	return nil
}

func newStateMoveCommand(a *app) *cobra.Command {
	var options run.Options
	cmd := a.takesEnv(&cobra.Command{
		Use:   "move [ENV]",
		Short: "Take the local state to the file's state.url",
		Long: `Take the local state to the file's state.url, with the recorded sources and
the Terraform state of modules that have no backend.

It overwrites no other state, and can be run again after a failure. Afterwards
the local state refuses to be used.`,
		Example: `  # after adding  state: url: "s3://acme-state/orchestrate"  to env.cue
  orchestrate state move`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.moveState(cmd.Context(), envPath(args), options)
		},
	})
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "do not ask")
	registerLockTimeout(cmd, &options.LockTimeout)
	return cmd
}

func (a *app) moveState(ctx context.Context, path string, options run.Options) error {
	env, err := graph.LoadState(path, graph.Options{Tags: a.tags})
	if err != nil {
		return err
	}
	user := a.newConsole()
	defer user.close()
	var store *state.Store
	move, err := run.Move(ctx, user.config(env, options), func(to *state.Store) error {
		store = to
		// Without a URL there is nothing to ask, and Move says so.
		return a.confirmIfAttended(ctx, options.Yes || env.State.URL == "", "Move the state of "+env.Name+" to "+to.String()+"?")
	})
	if err != nil {
		return err
	}
	if move.Already {
		a.say("The state is already at %s.", store)
	} else {
		a.say("Moved the state from %s to %s.", move.From, store)
	}
	if move.Backup != "" {
		a.say("A copy of Terraform's own state, which may hold secrets, is in %s. Delete it once `orchestrate plan` shows no changes.", move.Backup)
	}
	return nil
}
