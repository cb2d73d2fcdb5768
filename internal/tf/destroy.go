package tf

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/orchestrate/orchestrate/nodes"
)

// inModule finds a diagnostic that points into the module's files.
var inModule = regexp.MustCompile(`\.(tf|tofu)(\.json)?:\d+: `)

// PlanDestroy lists what Destroy would destroy: every managed object in the
// state. It starts no provider and writes no state, and of the Source it needs
// only the backend. The plan has Changes, Resources and Warnings, and is not for Apply.
//
// If Request.OnDelete is Keep, it needs no Source, contacts nothing and lists
// nothing. It then refuses while the newest state is not in its backend.
func (m *Module) PlanDestroy(ctx context.Context) (*Plan, error) {
	if m.Request.OnDelete == nodes.Keep {
		return planKeep(m)
	}
	o, err := open(ctx, m, forReading)
	if err != nil {
		return nil, err
	}
	defer o.close()
	var state *State
	recovered, err := o.findRecovered(ctx)
	if recovered != nil {
		state = recovered.state
	} else if err == nil {
		state, err = o.backend.read(ctx)
	}
	if err == nil {
		err = o.check(state)
	}
	if err != nil {
		return nil, err
	}
	plan := &Plan{Resources: state.Resources, Warnings: o.stateWarnings(state)}
	for _, address := range slices.Sorted(maps.Keys(state.objects)) {
		change := nodes.Change{Path: address, Op: nodes.Remove, Destructive: !m.Record.Preempted}
		if m.Record.Preempted {
			change.Detail = "stays: another writer came to this state first, and the node never applied"
		}
		plan.Changes = append(plan.Changes, change)
	}
	if o.run.hides {
		plan.Changes = withoutValues(plan.Changes)
	}
	return plan, nil
}

// planKeep says what only the record knows, before it is dropped.
func planKeep(m *Module) (*Plan, error) {
	plan, doubtful := &Plan{}, creations{}
	maps.Copy(doubtful, m.Record.Untracked)
	maps.Copy(doubtful, m.Record.Creating)
	if len(doubtful) > 0 {
		plan.Warnings = []string{doubtful.describe(m.Record.Exposed)}
	}
	return plan, checkStored(m)
}

// Destroy destroys everything in the module's state. If the recorded state is
// not there, that is an error: its resources may well still exist.
func (m *Module) Destroy(ctx context.Context) error { return m.DestroyExcept(ctx, nil) }

// DestroyExcept is Destroy, but leaves the resources at some addresses, unless they
// depend on one that goes. It destroys nothing if Destroy would be refused, as it is
// for prevent_destroy.
func (m *Module) DestroyExcept(ctx context.Context, spared []string) error {
	if m.Record.Preempted {
		return nil
	}
	o, err := open(ctx, m, forWriting)
	if err != nil {
		return err
	}
	defer o.close()
	state, err := o.stateToDestroy(ctx)
	if err != nil {
		return err
	}
	if state.empty() {
		// Whoever holds the lock may have made what the state does not list yet.
		return o.backend.checkUnlocked(ctx)
	}
	o.run.briefing.state = state.text
	args := append([]string{"-destroy", "-auto-approve"}, o.run.varArgs...)
	if len(spared) > 0 {
		targets := slices.DeleteFunc(slices.Clone(state.Resources), func(address string) bool { return slices.Contains(spared, address) })
		if err := o.tryDestroy(ctx); err != nil || len(targets) == 0 {
			return err
		}
		for _, target := range targets {
			args = append(args, "-target="+target)
		}
	}
	// A destroy that asks for init has not begun, so it is safe to repeat.
	err = o.backend.whenReady(ctx, func() error {
		_, err := write{operation: o}.apply(ctx, args...)
		return err
	})
	if err != nil && ctx.Err() == nil && inModule.MatchString(err.Error()) {
		return fmt.Errorf("%w\na deletion uses the files and variables of the last `up`, "+
			"so run `up` after mending them", err)
	}
	return err
}

// tryDestroy has the tool plan the destruction of everything, and keeps only its verdict.
func (o *operation) tryDestroy(ctx context.Context) error {
	args := slices.Concat([]string{"-destroy", "-refresh=false", "-lock=false"}, o.run.varArgs, o.backend.onlyLocally("plan"))
	return o.backend.whenReady(ctx, func() error {
		_, err := o.run.stream(ctx, "plan", o.backend.file, args...)
		return err
	})
}

// stateToDestroy puts the newest state in the backend, and tells of what it may lack.
func (o *operation) stateToDestroy(ctx context.Context) (*State, error) {
	m := o.module
	recovered, err := o.findRecovered(ctx)
	if err == nil && recovered != nil {
		err = o.push(ctx, recovered)
	}
	if err != nil {
		return nil, err
	}
	state, err := o.backend.read(ctx)
	if err == nil {
		err = o.check(state)
	}
	if err == nil {
		err = dropErroredState(m.Request)
	}
	if err != nil {
		return nil, err
	}
	warnings := o.stateWarnings(state)
	if err := m.save(o.observe(state)); err != nil {
		return nil, err
	}
	if err := o.reportUntracked(ctx); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		m.Request.Progress("warning: " + warning)
	}
	return state, nil
}
