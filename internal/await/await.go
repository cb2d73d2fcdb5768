// Package await waits for time to pass, and for work that goroutines share.
package await

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether the whole time passed before the context ended.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// A Once computes one value for each key, while other callers with that key wait.
// It remembers only successes, since a failure may be one caller's timeout. The
// zero value is ready.
type Once[K comparable, V any] struct{ entries sync.Map }

// Get returns the key's value, and computes it if no earlier call has.
func (o *Once[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	type entry struct {
		sync.Mutex
		done  bool
		value V
	}
	found, _ := o.entries.LoadOrStore(key, &entry{})
	e := found.(*entry)
	e.Lock()
	defer e.Unlock()
	var err error
	if !e.done {
		e.value, err = compute()
		e.done = err == nil
	}
	return e.value, err
}
