package await_test

import (
	"context"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/await"
)

func TestOnceSharesASuccessAndForgetsAFailure(t *testing.T) {
	var once await.Once[string, int]
	if _, err := once.Get("a", func() (int, error) { return 0, context.DeadlineExceeded }); err == nil {
		t.Fatal("the failure was not returned")
	}
	computed := 0
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if got, err := once.Get("a", func() (int, error) { computed++; return 7, nil }); got != 7 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
	all.Wait()
	if other, _ := once.Get("b", func() (int, error) { return 9, nil }); computed != 1 || other != 9 {
		t.Errorf("a was computed %d times, and b is %d", computed, other)
	}
}
