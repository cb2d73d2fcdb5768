package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// planTrial plans against a stand-in, where the backend cannot be used without a
// write: its workspace is missing, or a state has yet to be pushed to it.
func (o *operation) planTrial(ctx context.Context, options PlanOptions, unpushed *unpushedState) (*Plan, error) {
	text, note := []byte(nil), fmt.Sprintf("the workspace %s will be created", o.module.workspace())
	if unpushed != nil {
		text = unpushed.text
		note = fmt.Sprintf("the Terraform state in %s will be copied to %s", unpushed.path, o.backend.name)
		if len(text) == 0 {
			note = fmt.Sprintf("%s was left half written by the first apply, and will be set aside", o.backend.file)
		}
	}
	trial, err := o.withStandIn(text)
	if err != nil {
		return nil, err
	}
	// The stand-in is judged as the state that the backend is about to hold.
	trial.backend.address = o.backend.address
	plan, err := trial.plan(ctx, options, nil)
	if err != nil {
		return nil, err
	}
	plan.Changed, plan.trial, plan.unpushed, plan.Notes = true, true, unpushed, append(plan.Notes, note)
	// Nothing is known of the backend's state until Apply has put it there.
	plan.Record = o.module.Record.at(o.backend.location)
	plan.Record.Exposed = o.run.hides
	if unpushed != nil && unpushed.origin == fromUser {
		plan.Record.Adopted = data.Digest(unpushed.text)
	}
	return plan, nil
}

// planAfterTrial makes the writes that a trial plan did without, and plans again.
func (o *operation) planAfterTrial(ctx context.Context, trial *Plan) (*Plan, error) {
	err := o.backend.prepare(ctx)
	if errors.Is(err, errNoWorkspace) {
		err = o.backend.createWorkspace(ctx)
	}
	if err == nil && trial.unpushed != nil {
		err = o.push(ctx, trial.unpushed)
	}
	if err != nil {
		return nil, err
	}
	options := trial.options
	options.Details, options.Reviewed, options.BeforeUpstream = trial.set.shown != nil, nil, nil
	return o.plan(ctx, options, &trial.set)
}

// keepWithinTrial lets a plan do only what its trial listed. If the trial had
// values, those are the ones to be applied.
func (o *operation) keepWithinTrial(plan *Plan, trial changeSet) error {
	if !plan.set.Changed {
		return nil
	}
	withValues := trial.shown != nil
	unlisted := slices.IndexFunc(plan.set.Changes, func(change nodes.Change) bool {
		return !slices.ContainsFunc(trial.Changes, func(listed nodes.Change) bool {
			return sameStep(listed, change) && (!withValues || sameValues(listed, change))
		})
	})
	if unlisted < 0 {
		return nil
	}
	// An encrypted plan file cannot be taken from the stand-in to the backend.
	portable := !trial.Changed || isReadablePlan(trial.File)
	if withValues && portable && o.mayVary(plan) && o.replay(plan, trial) {
		return nil
	}
	change := plan.set.Changes[unlisted]
	return fmt.Errorf("with its state in the backend, the module would %s %s in a way that the plan did not show; "+
		"run up again", change.Op, o.run.shown(change.Path))
}
