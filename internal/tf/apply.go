package tf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/nodes"
)

// timeToRecord bounds the storing and reading of state that follow an apply.
const timeToRecord = 5 * time.Minute

// Apply carries out a plan, from the file that the tool saved, and returns the
// outputs. The tool rejects the file if the state has changed since.
func (m *Module) Apply(ctx context.Context, plan *Plan) (nodes.Values, error) {
	if err := m.save(plan.Record); err != nil || !plan.Changed {
		return plan.Outputs, err
	}
	s, err := m.open(ctx, forWriting)
	if err != nil {
		return nodes.Values{}, err
	}
	defer s.close()
	if plan.trial {
		if plan, err = s.settle(ctx, plan); err != nil {
			return nodes.Values{}, err
		}
		if err := errors.Join(m.save(plan.Record), s.dropRescued()); err != nil || !plan.Changed {
			return plan.Outputs, err
		}
	}
	file, err := s.writePrivate("plan", plan.saved)
	if err != nil {
		return nodes.Values{}, err
	}
	applied := ""
	if len(plan.options.Targets) == 0 {
		applied = m.digest()
	}
	state, err := s.write(ctx, applied, append(s.varsAtApply(plan), file)...)
	if err != nil {
		return nodes.Values{}, err
	}
	return s.outputsOf(plan, state.Outputs, state), nil
}

// varsAtApply passes variables again where a saved plan needs that: for those
// that it does not hold, and because OpenTofu from 1.11 takes a value that we
// overrode for a mismatch. Tools without these features reject the flag.
func (s *session) varsAtApply(plan *Plan) []string {
	needed := s.config.encrypted
	var major, minor int
	_, _ = fmt.Sscanf(plan.tofuVersion, "%d.%d", &major, &minor) // It is empty for Terraform.
	compares := major > 1 || minor >= 11
	for name, v := range s.config.variables {
		_, inEnv := s.env["TF_VAR_"+name]
		needed = needed || v.ephemeral || compares && (inEnv || len(s.config.autoVars) > 0)
	}
	if needed {
		return slices.Clone(s.varArgs)
	}
	return nil
}

// settle makes the writes that a trial plan did without, and plans again for
// real. That plan may do only what the trial showed.
func (s *session) settle(ctx context.Context, trial *Plan) (*Plan, error) {
	err := s.prepare(ctx)
	if errors.Is(err, errNoWorkspace) {
		err = s.createWorkspace(ctx)
	}
	if err == nil && trial.incoming != nil {
		err = s.store(ctx, trial.incoming)
	}
	if err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, PlanOptions{Targets: trial.options.Targets}, s.check)
	if err != nil {
		return nil, err
	}
	for _, change := range plan.Changes {
		if !slices.ContainsFunc(trial.Changes, func(c nodes.Change) bool { return c.Path == change.Path && c.Op == change.Op }) {
			return nil, fmt.Errorf("with its state in place, the module would also %s %s, which the plan did not show; run up again", change.Op, change.Path)
		}
	}
	return plan, nil
}

// write runs apply, and records the state that it leaves even if it fails.
func (s *session) write(ctx context.Context, applied string, args ...string) (*State, error) {
	m := s.module
	// By now any rescued state is in place, and its file would only mislead.
	if err := errors.Join(s.dropRescued(), s.protectFile()); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	heard, failed := s.stream(ctx, "apply", args...)
	for _, warning := range heard.warnings {
		m.Request.Progress("warning: " + warning)
	}
	if s.place.file != "" {
		_ = os.Chmod(s.place.file+".backup", 0o600) // It exists only after some applies.
	}
	// Work that is done gets stored and recorded, even after an interrupt.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToRecord)
	defer cancel()
	if failed == nil {
		ctx = lasting
	} else if err := s.rescue(lasting); err != nil {
		return nil, errors.Join(failed, err)
	}
	state, err := s.state(ctx)
	switch {
	case err != nil && failed != nil:
		return nil, failed // The record stays pending.
	case err != nil:
		return nil, fmt.Errorf("applied, but could not read the state: %w", err)
	case failed != nil && s.check(state) != nil:
		return nil, failed
	}
	record := m.Record.seen(s.place, state)
	if failed == nil {
		record.Applied, record.Exposed = applied, s.exposed
	}
	return state, errors.Join(failed, m.save(record))
}

// Destroy destroys everything in the module's state. If the recorded state is
// not there, that is an error: its resources may well still exist.
func (m *Module) Destroy(ctx context.Context) error {
	s, err := m.open(ctx, forWriting)
	if err != nil {
		return err
	}
	defer s.close()
	in, err := s.findRescued(ctx)
	if in != nil {
		err = s.store(ctx, in)
	}
	if err != nil {
		return err
	}
	state, err := s.state(ctx)
	if err == nil {
		err = s.check(state)
	}
	if err != nil || state.empty() {
		return err
	}
	// A destroy that asks for init has not begun, so it is safe to repeat.
	err = s.whenReady(ctx, func() error {
		_, err := s.write(ctx, "", append([]string{"-destroy", "-auto-approve"}, s.varArgs...)...)
		return err
	})
	if err != nil && ctx.Err() == nil && inModule.MatchString(err.Error()) {
		return fmt.Errorf("%w\na deletion uses the files and variables of the last `up`, so run `up` after mending them", err)
	}
	return err
}
