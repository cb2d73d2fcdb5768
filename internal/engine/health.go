package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/nodes"
)

// Attempts at a check start close together and slow to the longest pause.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 5 * time.Second
)

// runChecks makes one attempt at each check, and stops at the first failure.
func (e *Engine) runChecks(ctx context.Context, req *nodes.Request, checks nodes.Values) error {
	if !checks.IsKnown() {
		return nodes.Refuse(nodes.Path{"checks"}, "a check uses a value that is not known")
	}
	list, _ := checks.Data["checks"].([]any)
	for i, entry := range list {
		check, _ := entry.(map[string]any)
		if err := e.Kinds.Check(ctx, req, check); err != nil {
			return fmt.Errorf("check %d of %d failed: %w", i+1, len(list), err)
		}
	}
	return nil
}

// awaitChecks retries until all checks pass in one round, or the context ends.
func (e *Engine) awaitChecks(ctx context.Context, req *nodes.Request, checks nodes.Values) error {
	var last error
	for pause := shortestPause; ; pause = min(pause*3/2, longestPause) {
		err := e.runChecks(ctx, req, checks)
		switch {
		case err == nil || isRefusal(err):
			return err
		case ctx.Err() != nil && last != nil:
			// The attempt that was cut short says less than the one before.
			return last
		case last == nil || last.Error() != err.Error():
			req.Progress(err.Error())
		}
		if last = err; !await.Sleep(ctx, pause) {
			return last
		}
	}
}

// soak probes a changed node for its soak time. One failure fails the node.
func (t *turn) soak(ctx context.Context, checks nodes.Values) error {
	if t.m.Soak <= 0 {
		return nil
	}
	t.d.req.Progress(fmt.Sprintf("soaking for %s", t.m.Soak))
	req := t.request(t.m.Node, t.record.ID, t.d.req.Inputs, &t.record)
	pause := min(max(t.m.Soak/20, shortestPause), longestPause)
	for start := time.Now(); time.Since(start) < t.m.Soak; {
		if !await.Sleep(ctx, min(pause, t.m.Soak-time.Since(start))) {
			return errors.New("interrupted while soaking")
		}
		err := within(ctx, t.m.Timeout, func(ctx context.Context) error {
			if _, err := t.d.driver.Await(ctx, req, nil); err != nil {
				return err
			}
			return t.runChecks(ctx, req, checks)
		})
		if err != nil {
			return fmt.Errorf("did not stay healthy for its soak of %s: %w", t.m.Soak, err)
		}
	}
	return nil
}
