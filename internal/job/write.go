package job

import (
	"context"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A writing is a Job that state names, since it has been told to write or is about to be.
type writing struct {
	*Runner
	session *session
	job     state.Job
	call    runner.Call
	from    supply
}

// write records a Job, gives it an order that writes, and records how that ends.
func (r *Runner) write(ctx context.Context, s *session, order wire.Order, files []byte, from supply) (*wire.Result, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	w := &writing{Runner: r, session: s, call: order.Call, from: from, job: state.Job{
		Version: wire.Version, Server: s.cluster.Config.Host, Namespace: s.namespace, Name: s.name, Op: string(order.Op), Key: key.String(),
	}}
	if err := from.Track(&w.job); err != nil {
		return nil, err
	}
	order.Recipient = key.Recipient().String()
	m, ended, err := s.do(ctx, order, files, from)
	result, err := w.conclude(ctx, m.Result, ended, err)
	if err != nil {
		return nil, err
	}
	return result, result.Err()
}

// conclude takes what following a write gave. It returns the result once that is recorded, and
// otherwise says what is known.
func (w *writing) conclude(ctx context.Context, result *wire.Result, ended *ending, err error) (*wire.Result, error) {
	if errors.Is(err, errNotBegun) {
		return nil, errors.Join(err, w.from.Track(nil))
	}
	var outcome wire.Outcome
	if outcome.Result = result; ended != nil && ended.pod != nil {
		outcome, err = w.outcomeIn(ctx, ended)
		w.Masker.Add(outcome.Secrets...)
		w.session.pass(wire.Message{Type: wire.Log, Blob: outcome.Log}, w.from.Host)
		w.session.log.Release()
	}
	if w.session.spared = true; err != nil {
		return nil, fmt.Errorf("%s\nits %s may still be going on, and the next `up` or `down` attaches to it", err.Error(), w.job.Op)
	}
	if result = outcome.Result; result != nil {
		outcome.Memo = result.Memo
		w.Kinds.Remind(w.call.Kind, result.Recollection)
		err = result.Kept.Write(w.WorkDir(w.call.ID))
		if w.job.Op == string(wire.Delete) && len(result.Error) == 0 {
			_ = os.RemoveAll(w.WorkDir(w.call.ID)) // Nothing that it describes exists now.
		}
	}
	if outcome.Memo != nil && err == nil {
		err = w.from.Save(outcome.Memo)
	}
	var next *state.Job
	if result == nil {
		next = new(w.job)
		next.Key, next.Lost = "", howEnded(ended.pod)
	}
	if err == nil {
		err = w.from.Track(next)
	}
	if w.session.spared = err != nil; err == nil && next != nil {
		err = errors.New(describeLost(next))
	}
	return result, err
}

func (w *writing) outcomeIn(ctx context.Context, ended *ending) (wire.Outcome, error) {
	if stateOf(ended.pod).Terminated == nil || ended.pod.Status.Reason != "" {
		return wire.Outcome{}, nil // A pod that was evicted, or whose machine is gone, has no log.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToTidy)
	defer cancel()
	log, err := w.session.handle.log(ctx, ended.pod)
	if err != nil {
		if now, unasked := w.session.pod(ctx); unasked == nil && (now == nil || now.DeletionTimestamp != nil) {
			return wire.Outcome{}, nil
		}
		return wire.Outcome{}, fmt.Errorf("reading the log of %s: %w", w.session.handle, err)
	}
	outcome, err := wire.FindOutcome(log, w.job.Key)
	if outcome == nil {
		return wire.Outcome{}, err
	}
	return *outcome, nil
}

func describeLost(job *state.Job) string {
	return fmt.Sprintf("Job %s/%s did not report the end of its %s, since %s; it may have done any part of that, "+
		"and nothing has started it again", job.Namespace, job.Name, job.Op, job.Lost)
}

// checkEarlierJob says what is known of a Job that the node's record names. A run that could
// write must not go on beside one that may be at work.
func (r *Runner) checkEarlierJob(call runner.Call) (warnings []string, err error) {
	if call.Prior == nil || call.Prior.Job == nil {
		return nil, nil
	}
	job := call.Prior.Job
	switch name := "Job " + job.Namespace + "/" + job.Name; {
	case job.Lost != "":
		return []string{describeLost(job)}, nil
	case r.lock == "":
		return []string{fmt.Sprintf("another run has given its %s to %s, which may still be at work; `up` attaches to it", job.Op, name)}, nil
	default:
		return nil, fmt.Errorf("%s at %s may still be at work on its %s, and could not be reached; make it reachable or, if it is gone for good, run `%s`",
			name, job.Server, job.Op, proc.ShellLine("orchestrate", "state", "forget", "--job", call.Node))
	}
}

// Attach follows the Job that a call's record names to its end, and records that through host.
// The report says how it ended.
func (r *Runner) Attach(ctx context.Context, call runner.Call, host runner.Host) (report string, succeeded bool, err error) {
	w := &writing{Runner: r, job: *call.Prior.Job, call: call, from: r.supply(call, host)}
	if w.job.Version > wire.Version {
		return "", false, fmt.Errorf("a newer release started it (format version %d); upgrade orchestrate", w.job.Version)
	}
	if w.session, err = r.find(call, w.job, host); err != nil {
		return "", false, err
	}
	defer w.session.close(ctx)
	result, ended, err := w.rejoin(ctx)
	switch result, err = w.conclude(ctx, result, ended, err); {
	case errors.Is(err, errNotBegun):
		return "it had not begun its " + w.job.Op, false, nil
	case err != nil && !w.session.spared:
		return "it was lost", false, nil // The plan says what is known.
	case err != nil:
		return "", false, err
	case len(result.Error) > 0:
		return fmt.Sprintf("its %s failed: %v", w.job.Op, result.Err()), false, nil
	}
	return "its " + w.job.Op + " succeeded", true, nil
}

// find returns a session for a recorded Job, by the runner that leads to its cluster.
func (r *Runner) find(call runner.Call, job state.Job, host runner.Host) (*session, error) {
	failure := fmt.Errorf("the node's runner no longer leads to %s", job.Server)
	for _, inputs := range []nodes.Values{call.Inputs, call.Prior.Inputs} {
		if !hasRunner(inputs) {
			continue
		}
		at, _, err := r.siteOf(call, inputs, host)
		if err != nil {
			failure = errors.New(err.Error())
		} else if at.cluster.Config.Host == job.Server {
			at.change(func() { at.names[job.Name] = true })
			return &session{handle: at.handle(job.Namespace, job.Name), site: at, masker: r.Masker, log: r.Logs.Of(call.ID)}, nil
		}
	}
	return nil, failure
}

func (w *writing) rejoin(ctx context.Context) (*wire.Result, *ending, error) {
	s := w.session
	// A cluster that is not there is not waited for.
	pod, err := s.pod(ctx)
	if err != nil {
		return nil, nil, err
	}
	if pod == nil {
		return nil, &ending{}, nil
	}
	if ended, err := s.connect(ctx); ended != nil || err != nil {
		return nil, ended, err
	}
	// A deletion is a Job's first order, and an apply its second.
	if s.orders = 1; w.job.Op == string(wire.Apply) {
		s.orders = 2
	}
	if s.welcome.Number < s.orders {
		return nil, nil, errNotBegun
	}
	if s.welcome.Memo != nil {
		if err := w.from.Save(s.welcome.Memo); err != nil {
			return nil, nil, err
		}
	}
	m, ended, err := s.follow(ctx, nil, w.from)
	return m.Result, ended, err
}
