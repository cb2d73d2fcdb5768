package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
)

// ErrIncomplete ends a run in which a node failed or was skipped. The events
// have said which, and why.
var ErrIncomplete = errors.New("some nodes did not finish")

// split undoes errors.Join, but leaves a message that wraps several errors whole.
func split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, one := range joined.Unwrap() {
		all = append(all, split(one)...)
	}
	return all
}

// locate leads each error with the node's name, and a Refusal with its place in
// the file too.
func locate(env *graph.Env, node string, err error) error {
	if err == nil {
		return nil
	}
	var located []error
	for _, one := range split(err) {
		var refusal *nodes.Refusal
		var placed *graph.Error
		switch {
		case errors.As(one, &placed):
		case !errors.As(one, &refusal):
			one = fmt.Errorf("%s: %w", node, one)
		case env.Node(node) == nil:
			one = &graph.Error{Node: node, Message: one.Error()}
		default:
			one = problem(env, node, refusal.Field, "%v", one)
		}
		located = append(located, one)
	}
	return errors.Join(located...)
}

// isRefusal reports whether only the user can mend an error.
func isRefusal(err error) bool {
	var refusal *nodes.Refusal
	var placed *graph.Error
	return errors.As(err, &refusal) || errors.As(err, &placed)
}

// refusesCluster reports whether a driver would not use the node's cluster.
func refusesCluster(err error) bool {
	var refusal *nodes.Refusal
	return errors.As(err, &refusal) && nodes.Path{clusterField}.Covers(refusal.Field)
}

// upstreamMayMend reports whether an error in planning may pass once an upstream node has run.
func upstreamMayMend(err error) bool {
	var refusal *nodes.Refusal
	return !isRefusal(err) || refusesCluster(err) || errors.As(err, &refusal) && refusal.Provisional
}

// safely turns a panic into an error, so that running work is still recorded.
func safely(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &internalError{cause, debug.Stack()}
		}
	}()
	return work()
}

type internalError struct {
	cause any
	stack []byte
}

func (e *internalError) Error() string {
	return fmt.Sprintf("internal error: %v; please report it", e.cause)
}

// within runs work under a time limit, and says so if that is what ended it.
func within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := safely(func() error { return work(limited) })
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted: %w", err)
	case limited.Err() != nil:
		return fmt.Errorf("timed out after %s (the node's `timeout`): %w", limit, err)
	}
	return err
}
