package run

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/problem"
)

// retrying makes as many attempts as retry, which may be nil, allows. It tells warn of
// each failure but the last, which it returns.
func retrying(ctx context.Context, retry *graph.Retry, warn func(string), attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		switch {
		case err == nil || retry == nil || ctx.Err() != nil || !mayPass(retry, err):
			return err
		case n >= retry.Attempts:
			return fmt.Errorf("attempt %d of %d failed: %w", n, retry.Attempts, err)
		}
		warn(fmt.Sprintf("attempt %d of %d failed, and the next is in %s: %v", n, retry.Attempts, retry.Delay, err))
		if !await.Sleep(ctx, retry.Delay) {
			return err
		}
	}
}

// mayPass reports whether an error is one to try again after. What only the user can
// mend never is.
func mayPass(retry *graph.Retry, err error) bool {
	if _, isSkip := errors.AsType[*skip](err); isSkip || problem.IsRefusal(err) {
		return false
	}
	return len(retry.On) == 0 || slices.ContainsFunc(retry.On, func(on *regexp.Regexp) bool { return on.MatchString(err.Error()) })
}
