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
	"sync"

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
		if record.HasLiveJob() {
			r.recorded[record.Job.Name] = true
		}
	}
	return r
}

// Close waits a while for the pods of the Jobs that were removed to be gone. Its error is about
// Jobs that could not be removed.
func (r *Runner) Close(ctx context.Context) error { return r.sites.close(ctx, r.environment) }

// start launches a Job for a call, and gives it its first order.
func (r *Runner) start(ctx context.Context, op wire.Op, call runner.Call, host runner.Host) (s *session, m wire.Message, err error) {
	err = r.inJob(ctx, op, call, host, func(ctx context.Context, launched *session, order wire.Order, files []byte) (err error) {
		s = launched
		if m, err = r.read(ctx, s, order, files, r.supply(call, host)); err != nil {
			s.close(ctx)
		}
		return err
	})
	return s, m, err
}

// inJob launches a Job, and calls work with its first order once its pod runs.
func (r *Runner) inJob(
	ctx context.Context, op wire.Op, call runner.Call, host runner.Host, work func(context.Context, *session, wire.Order, []byte) error,
) error {
	order := wire.Order{Op: op, Call: forPod(call)}
	at, node, err := r.siteOf(call, call.Inputs, host)
	if err != nil {
		return err
	}
	files, err := r.bundle(call)
	if err == nil {
		order.Setting, err = r.setting(call)
	}
	if err != nil {
		return fmt.Errorf("packing its files for the pod: %w", err)
	}
	var s *session
	ctx, err = runner.AfterQueue(ctx, func(ctx context.Context) (err error) {
		s, err = r.launch(ctx, at, node)
		return err
	})
	if err != nil {
		return err
	}
	return work(ctx, s, order, files)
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
