package tf

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// timeToRecord bounds the storing and reading of state that follow an apply.
const timeToRecord = 5 * time.Minute

var stalePlan = regexp.MustCompile(`Saved plan is stale|Saved plan does not match the given state`)

// Apply carries out a plan, from the file that the tool saved, and returns the
// outputs. The tool rejects the file if the state has changed since. A new
// state's lineage is known only now, so its claim is added to the plan's.
func (m *Module) Apply(ctx context.Context, plan *Plan) (nodes.Values, error) {
	if err := m.save(plan.Record); err != nil || !plan.Changed {
		return plan.Outputs, err
	}
	o, err := open(ctx, m, forWriting)
	if err != nil {
		return nodes.Values{}, err
	}
	defer o.close()
	claims := &plan.Claims
	if plan.trial {
		if plan, err = o.planAfterTrial(ctx, plan); err != nil {
			return nodes.Values{}, err
		}
		if err := m.save(plan.Record); err != nil {
			return nodes.Values{}, err
		}
		if !plan.Changed {
			return plan.Outputs, errors.Join(dropErroredState(m.Request), endWrite(m, m.Record))
		}
	}
	if err := o.reportUntracked(ctx); err != nil {
		return nodes.Values{}, err
	}
	file, err := o.copy.writePrivate("plan", plan.set.File)
	if err != nil {
		return nodes.Values{}, err
	}
	o.run.briefing.state = plan.prior.text
	w := write{operation: o, creating: creationsOf(plan.set.Changes, plan.prior)}
	if len(plan.options.Targets) == 0 {
		w.applied = m.digest()
	}
	state, err := w.apply(ctx, append(o.varsAtApply(plan.version), file)...)
	if err != nil {
		return nodes.Values{}, err
	}
	*claims = data.Union(*claims, lineageClaims(state))
	return o.outputs(state.Outputs, state, plan.options.Targets), nil
}

// varsAtApply passes variables again where a saved plan needs that: for those
// that it does not hold, and because OpenTofu from 1.11 takes a value that we
// overrode for a mismatch. Tools without these features reject the flag.
func (o *operation) varsAtApply(version string) []string {
	needed := o.config.encrypted
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // One that we cannot read counts as old.
	compares := o.run.tool.tofu && (major > 1 || minor >= 11)
	for name, v := range o.config.variables {
		_, inEnv := o.run.env["TF_VAR_"+name]
		needed = needed || v.ephemeral || v.early || compares && (inEnv || len(o.config.autoVars) > 0)
	}
	if needed {
		return slices.Clone(o.run.varArgs)
	}
	return nil
}

// A write is one run of the tool's apply.
type write struct {
	*operation
	creating creations
	// applied becomes Record.Applied on success.
	applied string
}

// apply runs the tool, and records the state that it leaves even if it fails.
func (w write) apply(ctx context.Context, args ...string) (*State, error) {
	m, b := w.module, w.backend
	// By now any errored state is in the backend, and its file would only mislead.
	if err := errors.Join(dropErroredState(m.Request), b.prepare(ctx)); err != nil {
		return nil, err
	}
	if b.file != "" {
		if err := localState(b.file).backUp(); err != nil {
			return nil, err
		}
		args = append([]string{"-backup=-"}, args...) // The tool's own would empty ours first.
	}
	if err := beginWrite(m, w.creating); err != nil {
		return nil, err
	}
	streamed, failed := w.run.stream(ctx, "apply", b.file, append(b.onlyLocally("apply"), args...)...)
	failed = b.explainRemoteRun(failed)
	for _, warning := range streamed.warnings {
		m.Request.Progress("warning: " + warning)
	}
	// Work that is done gets stored and recorded, even after an interrupt.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToRecord)
	defer cancel()
	if failed != nil {
		return nil, errors.Join(failed, w.recordFailure(ctx, lasting, streamed, failed))
	}
	state, err := b.read(lasting)
	if err == nil && len(w.creating) > 0 && len(state.Resources) == 0 {
		err = fmt.Errorf("%s lists none of what was created", b.name)
	}
	if err != nil {
		return nil, fmt.Errorf("applied, but could not read the state: %w", err)
	}
	r := m.Record.seen(b.location, state)
	r.Applied, r.Exposed, r.Creating, r.Untracked = w.applied, w.exposed, nil, nil
	return state, endWrite(m, r)
}

// recordFailure stores and records what a failed apply did. Its error says what
// remains wrong with the state.
func (w write) recordFailure(ctx, lasting context.Context, streamed *report, failed error) error {
	m, b := w.module, w.backend
	torn := b.file != "" && localState(b.file).torn(streamed.began)
	if torn {
		// Should this fail, the next run finds the backup.
		_ = localState(b.file).restore()
	}
	errored, err := w.findErrored(streamed)
	if err != nil {
		return err
	}
	r := m.Record
	switch {
	case errored != nil && w.push(lasting, errored) != nil:
		return w.keepErrored(errored)
	case errored != nil:
		if err := dropErroredState(m.Request); err != nil {
			return err
		}
	case streamed.began && (torn || streamed.unsaved || proc.ExitCode(failed) != 1):
		return w.lostState()
	case r.Lineage == "" && len(r.Untracked) == 0 && !b.inStore && !streamed.began &&
		(isLocked(failed) || stalePlan.MatchString(failed.Error())):
		r.Creating, r.Pending, r.Preempted = nil, false, true
		return endWrite(m, r)
	}
	r.Creating = nil
	// If the state cannot be read just now, the record stays pending.
	if state, err := b.read(ctx); err == nil && w.check(state) == nil {
		r = r.seen(b.location, state)
	}
	return endWrite(m, r)
}

// findErrored returns the state that the tool wrote to a file or printed instead
// of storing it.
func (w write) findErrored(streamed *report) (*unpushedState, error) {
	err := takeErroredState(w.copy, w.module.Request.WorkDir)
	if streamed.dump != nil {
		return parseErroredState("", streamed.dump)
	}
	if err != nil {
		return nil, err
	}
	return readErroredState(w.module.Request)
}

func (w write) keepErrored(errored *unpushedState) error {
	m := w.module
	if err := keepErroredState(m.Request, errored); err != nil {
		return errors.Join(fmt.Errorf("the Terraform state could be written nowhere: %w", err), w.lostState())
	}
	r := m.Record.seen(w.backend.location, errored.state)
	if errored.encrypted {
		r.Lineage, r.Serial = errored.state.lineage, errored.state.serial
	}
	r.Errored, r.Creating = errored.path, nil
	return errors.Join(fmt.Errorf("the Terraform state could not be stored in %s, and is kept in %s; "+
		"the next up on this machine stores it", w.backend.name, errored.path), endWrite(m, r))
}

// lostState describes an apply whose last state is not to be had. The record
// goes on listing what it was to create.
func (w write) lostState() error {
	if len(w.creating) == 0 {
		return errors.New("the Terraform state may lack what this run did; the next run refreshes it")
	}
	return errors.New(w.creating.describe(w.run.hides))
}
