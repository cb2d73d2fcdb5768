package runner

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLimitStartsAfterTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := Within(t.Context(), time.Minute, func(ctx context.Context) error {
			ctx, err := AfterQueue(ctx, func(ctx context.Context) error {
				time.Sleep(time.Hour)
				return ctx.Err()
			})
			if err != nil {
				t.Errorf("the queue ended with: %v", err)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if took := time.Since(began); took != time.Hour+time.Minute || !strings.HasPrefix(err.Error(), "timed out after 1m0s") {
			t.Errorf("after %s: %v", took, err)
		}
	})
}
