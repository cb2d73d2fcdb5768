package job

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// Preflight has a pod of the node's runner started, once, to see that one can.
func (r *Runner) Preflight(ctx context.Context, call runner.Call) (err error) {
	if !hasRunner(call.Inputs) {
		return r.Local.Preflight(ctx, call)
	}
	if !call.Inputs.IsKnown(plan.RunnerField) {
		return nil
	}
	at, node, err := r.siteOf(call, call.Inputs, runner.Host{})
	if err != nil {
		return err
	}
	at.tried.Do(func() {
		var s *session
		if s, err = r.launch(ctx, at, node); err == nil {
			s.close(ctx)
		}
	})
	at.change(func() { err = cmp.Or(err, at.refusal) })
	return err
}

// A remotePlan is the Private of a plan that a Job made.
type remotePlan struct {
	// session is closed once nothing more can be asked of it. outputs are set if they came early.
	session *session
	outputs *nodes.Values
}

// Plan implements runner.Runner.
func (r *Runner) Plan(ctx context.Context, call runner.Call, host runner.Host) (planned *runner.Planned, err error) {
	warnings, err := r.checkEarlierJob(call)
	switch {
	case err != nil:
	case hasRunner(call.Inputs):
		planned, err = r.planInJob(ctx, call, host)
	default:
		planned, err = r.Local.Plan(ctx, call, host)
	}
	if err != nil {
		return nil, err
	}
	planned.Plan.Warnings = slices.Concat(warnings, planned.Plan.Warnings)
	return planned, nil
}

func (r *Runner) planInJob(ctx context.Context, call runner.Call, host runner.Host) (*runner.Planned, error) {
	made := time.Now()
	s, m, err := r.start(ctx, wire.Plan, call, host)
	if err != nil {
		return nil, err
	}
	found := m.Result.Plan.ToPlan(m.Blob)
	found.Outputs, found.Private = r.Masker.Learn(found.Outputs), &remotePlan{s, m.Result.Outputs}
	if found.Discard = func() { s.close(ctx) }; !call.Proceeds || m.Result.Outputs != nil {
		s.close(ctx)
	}
	return &runner.Planned{Call: call, Plan: found, Made: made, OnlyShown: s.closed && m.Result.Outputs == nil}, nil
}

// Apply implements runner.Runner.
func (r *Runner) Apply(ctx context.Context, planned *runner.Planned, host runner.Host) error {
	remote, isRemote := planned.Plan.Private.(*remotePlan)
	if !isRemote {
		return r.Local.Apply(ctx, planned, host)
	}
	order := wire.Order{Op: wire.Apply, Call: followUp(planned.Call)}
	result, err := r.write(ctx, remote.session, order, nil, r.supply(planned.Call, host))
	if err != nil {
		return err
	}
	if planned.Plan.Claims, remote.outputs = result.Claims, result.Outputs; remote.outputs != nil {
		remote.session.close(ctx)
	}
	return nil
}

// followUp is all that a worker which has the plan needs of its call.
func followUp(call runner.Call) runner.Call {
	return runner.Call{Kind: call.Kind, ID: call.ID, Because: call.Because, Run: call.Run}
}

// Await implements runner.Runner.
func (r *Runner) Await(ctx context.Context, planned *runner.Planned, host runner.Host) (nodes.Values, error) {
	remote, isRemote := planned.Plan.Private.(*remotePlan)
	if !isRemote {
		return r.Local.Await(ctx, planned, host)
	}
	if remote.outputs == nil {
		defer remote.session.close(ctx)
		m, err := r.read(ctx, remote.session, wire.Order{Op: wire.Await, Call: followUp(planned.Call)}, nil, r.supply(planned.Call, host))
		if err != nil {
			return nodes.Values{}, err
		}
		remote.outputs = m.Result.Outputs
	}
	return r.Masker.Learn(*remote.outputs), nil
}

// Probe implements runner.Runner.
func (r *Runner) Probe(ctx context.Context, call runner.Call) (nodes.Values, error) {
	if !hasRunner(call.Inputs) {
		return r.Local.Probe(ctx, call)
	}
	// A probe during a soak has the file's inputs, and the record already has their source.
	call.Recorded = true
	s, m, err := r.start(ctx, wire.Probe, call, runner.Host{})
	if err != nil {
		return nodes.Values{}, err
	}
	s.close(ctx)
	return r.Masker.Learn(*m.Result.Outputs), nil
}

// PlanDelete implements runner.Runner. A node that is kept contacts nothing, and so has no Job.
func (r *Runner) PlanDelete(ctx context.Context, call runner.Call) (found *nodes.Plan, err error) {
	warnings, err := r.checkEarlierJob(call)
	switch {
	case err != nil:
	case !hasRunner(call.Inputs) || call.OnDelete == nodes.Keep:
		found, err = r.Local.PlanDelete(ctx, call)
	default:
		var s *session
		var m wire.Message
		if s, m, err = r.start(ctx, wire.PlanDelete, call, runner.Host{}); err == nil {
			s.close(ctx)
			found = m.Result.Plan.ToPlan(nil)
		}
	}
	if found != nil {
		found.Warnings = slices.Concat(warnings, found.Warnings)
	}
	return found, err
}

// Delete implements runner.Runner.
func (r *Runner) Delete(ctx context.Context, call runner.Call, host runner.Host) error {
	if !hasRunner(call.Inputs) {
		return r.Local.Delete(ctx, call, host)
	}
	return r.inJob(ctx, wire.Delete, call, host, func(ctx context.Context, s *session, order wire.Order, files []byte) error {
		defer s.close(ctx)
		_, err := r.write(ctx, s, order, files, r.supply(call, host))
		return err
	})
}
