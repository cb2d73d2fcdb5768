package runner

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/orchestrate/orchestrate/internal/state"
)

// LeastPlanTime keeps a short timeout, meant for the wait, from failing a plan.
const LeastPlanTime = time.Minute

// Timeout is the time limit that a node had when it was last written.
func Timeout(record *state.Record) time.Duration {
	if limit, err := time.ParseDuration(record.Timeout); err == nil && limit > 0 {
		return limit
	}
	return time.Hour
}

// Within runs work under a time limit, and says so if that is what ended it.
func Within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	c := &clock{limit: limit, stop: func() {}}
	c.unlimited = context.WithValue(ctx, clockKey{}, c)
	defer func() { c.stop() }()
	switch err := work(c.start()); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted: %w", err)
	case c.limited.Err() != nil:
		return fmt.Errorf("timed out after %s (the node's `timeout`): %w", limit, err)
	default:
		return err
	}
}

// A clock is the time limit of one call of Within.
type clock struct {
	limit              time.Duration
	unlimited, limited context.Context
	stop               func()
}

type clockKey struct{}

func (c *clock) start() context.Context {
	limited, cancel := context.WithTimeout(c.unlimited, c.limit)
	stopEarlier := c.stop
	c.limited, c.stop = limited, func() { cancel(); stopEarlier() }
	return limited
}

// AfterQueue waits for somewhere to work, which the limit of Within does not count. It returns
// the context for the work, which has the whole limit before it.
func AfterQueue(ctx context.Context, wait func(context.Context) error) (context.Context, error) {
	c, limited := ctx.Value(clockKey{}).(*clock)
	if !limited {
		return ctx, wait(ctx)
	}
	err := wait(c.unlimited)
	return c.start(), err
}

// Safely turns a panic into an error, so that running work is still recorded.
func Safely(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{cause, debug.Stack()}
		}
	}()
	return work()
}

type panicError struct {
	cause any
	stack []byte
}

func (e *panicError) Error() string {
	return fmt.Sprintf("internal error: %v; please report it", e.cause)
}
