// Package job runs a node's driver in a Kubernetes Job, if the node has a `runner`.
//
// A site is a runner that nodes share. A session is one Job there, whose pod runs a worker.
// The Job's spec holds nothing of the node: its inputs, files and credentials go through a
// stream, which package wire describes, and all that the driver says comes back through it.
//
// A plan for the preview has a Job of its own, which then ends, so that no pod waits for a
// prompt. A node that is to be written is planned again at its turn, and that Job stays for the
// apply. Before a Job is told to write, the node's record names it, so the next run can attach.
package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// imageVariable gives the image for a node that is known only from its record.
const imageVariable = "ORCHESTRATE_RUNNER_IMAGE"

// A Runner is a runner.Runner that leaves to Local whatever has no `runner`. It must be closed.
type Runner struct {
	*runner.Local
	version string
	// environment and lock are the values of the labels. lock is empty without the state's lock.
	environment, lock string
	// recorded holds the names of the Jobs that state named when the run began.
	recorded map[string]bool
	sites    sites
	bundles  sync.Map
}

// NewRunner returns one for a release, given the state as the run found it.
func NewRunner(local *runner.Local, version string, found *state.State, locked bool) *Runner {
	r := &Runner{
		Local: local, version: version, recorded: map[string]bool{},
		environment: data.Digest([]string{local.Env.Name, local.Env.State.URL})[:32],
	}
	if locked {
		r.lock = newLockID()
	}
	for _, record := range found.Records {
		if record.Job != nil && record.Job.Lost == "" {
			r.recorded[record.Job.Name] = true
		}
	}
	return r
}

// Close waits a while for the pods of the Jobs that were removed to be gone.
func (r *Runner) Close(ctx context.Context) { r.sites.close(ctx, r.environment) }

// start launches a Job for a call, and gives it its first order.
func (r *Runner) start(ctx context.Context, op wire.Op, call runner.Call, host runner.Host) (*session, wire.Message, error) {
	s, order, files, err := r.prepare(ctx, op, call, host)
	if err != nil {
		return nil, wire.Message{}, err
	}
	m, err := r.read(ctx, s, order, files, r.supply(call, host))
	if err != nil {
		s.close(ctx)
	}
	return s, m, err
}

func (r *Runner) prepare(ctx context.Context, op wire.Op, call runner.Call, host runner.Host) (*session, wire.Order, []byte, error) {
	order := wire.Order{Op: op, Call: forPod(call)}
	at, node, err := r.siteOf(call, call.Inputs, host)
	if err != nil {
		return nil, order, nil, err
	}
	files, err := r.bundle(call)
	if err == nil {
		order.Setting, err = r.setting(call)
	}
	if err != nil {
		return nil, order, nil, fmt.Errorf("packing its files for the pod: %w", err)
	}
	s, err := r.launch(ctx, at, node)
	return s, order, files, err
}

// siteOf finds the runner in some inputs of a call's node. The request serves package kube.
func (r *Runner) siteOf(call runner.Call, inputs nodes.Values, host runner.Host) (*site, *nodes.Request, error) {
	node := &nodes.Request{Node: call.Node, ID: call.ID, Dir: r.Env.Dir, Conceal: r.Masker.Add, Progress: host.Progress}
	s, err := specOf(inputs)
	if err != nil {
		return nil, nil, err
	}
	if call.Recorded && r.Env.Node(call.Node) == nil {
		s.Image = cmp.Or(os.Getenv(imageVariable), s.Image)
	}
	at, err := r.sites.get(node, s)
	return at, node, err
}

// forPod returns a call without the runner, whose credentials the pod has no use for.
func forPod(call runner.Call) runner.Call {
	if call.Inputs, call.Files, call.Consults = plan.WithoutRunner(call.Inputs), nil, nil; call.Prior != nil {
		prior := *call.Prior
		prior.Inputs, prior.Origins, prior.Job = plan.WithoutRunner(prior.Inputs), nil, nil
		call.Prior = &prior
	}
	return call
}

func (r *Runner) supply(call runner.Call, host runner.Host) supply {
	return supply{Host: host, lease: r.Storage(call.ID).Lease, source: func(ctx context.Context) ([]byte, error) {
		return r.Source(ctx, call.Prior.Source)
	}}
}

// read carries out an order that writes nothing.
func (r *Runner) read(ctx context.Context, s *session, order wire.Order, files []byte, from supply) (wire.Message, error) {
	m, ended, err := s.do(ctx, order, files, from)
	switch {
	case err != nil:
		return m, err
	case ended != nil:
		return m, fmt.Errorf("%s did not finish its %s, since %s", s.handle, order.Op, howEnded(ended.pod))
	}
	r.Kinds.Remind(order.Call.Kind, m.Result.Recollection)
	return m, m.Result.Err()
}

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
	s, order, files, err := r.prepare(ctx, wire.Delete, call, host)
	if err != nil {
		return err
	}
	defer s.close(ctx)
	if _, err = r.write(ctx, s, order, files, r.supply(call, host)); err == nil {
		_ = os.RemoveAll(r.WorkDir(call.ID)) // Nothing that it describes exists now.
	}
	return err
}
