package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// Attempts at a check start close together and slow to the longest pause.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 5 * time.Second
)

// Check makes one attempt at each check, and stops at the first failure.
func (e Executor) Check(ctx context.Context, call runner.Call, checks nodes.Values) error {
	if !checks.IsKnown() {
		return nodes.Refuse(nodes.Path{"checks"}, "a check uses a value that is not known")
	}
	list, _ := checks.Data["checks"].([]any)
	for i, entry := range list {
		check, _ := entry.(map[string]any)
		if err := e.Runner.Check(ctx, call, check); err != nil {
			return fmt.Errorf("check %d of %d failed: %w", i+1, len(list), err)
		}
	}
	return nil
}

// awaitChecks retries until all checks pass in one round, or the context ends.
func (w *writing) awaitChecks(ctx context.Context, checks nodes.Values) error {
	var last error
	call := w.Planned.Call
	call.Prior = &w.record // Its memo says how a Job ended that has expired since.
	for pause := shortestPause; ; pause = min(pause*3/2, longestPause) {
		err := w.Check(ctx, call, checks)
		switch {
		case err == nil || problem.IsRefusal(err):
			return err
		case ctx.Err() != nil && last != nil:
			// The attempt that was cut short says less than the one before.
			return last
		case last == nil || last.Error() != err.Error():
			w.Events.Progress(err.Error())
		}
		if last = err; !await.Sleep(ctx, pause) {
			return last
		}
	}
}

// soak probes a changed node for its soak time. One failure fails the node.
func (w *writing) soak(ctx context.Context, checks nodes.Values) error {
	if w.Node.Soak <= 0 {
		return nil
	}
	w.Events.Progress(fmt.Sprintf("soaking for %s", w.Node.Soak))
	call := w.Planned.Call
	call.Prior, call.Rewritten, call.Preview, call.Reviewed = &w.record, nil, false, nil
	pause := min(max(w.Node.Soak/20, shortestPause), longestPause)
	for start := time.Now(); time.Since(start) < w.Node.Soak; {
		if !await.Sleep(ctx, min(pause, w.Node.Soak-time.Since(start))) {
			return errors.New("interrupted while soaking")
		}
		err := runner.Within(ctx, w.Node.Timeout, func(ctx context.Context) error {
			if _, err := w.Runner.Probe(ctx, call); err != nil {
				return err
			}
			return w.Check(ctx, call, checks)
		})
		if err != nil {
			return fmt.Errorf("did not stay healthy for its soak of %s: %w", w.Node.Soak, err)
		}
	}
	return nil
}
