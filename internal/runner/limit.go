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
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch err := work(limited); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted: %w", err)
	case limited.Err() != nil:
		return fmt.Errorf("timed out after %s (the node's `timeout`): %w", limit, err)
	default:
		return err
	}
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
