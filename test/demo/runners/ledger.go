//go:build linux

package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A ledger stands for a cloud. It lists what exists as NAME/ID, and can hold up a creation.
type ledger struct {
	mu      sync.Mutex
	entries map[string]bool
	holds   map[string]*hold
}

// A hold keeps one creation waiting. reached is closed when that begins.
type hold struct{ reached, release chan struct{} }

func (l *ledger) hold(name string) *hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holds[name] = &hold{make(chan struct{}), make(chan struct{})}
	return l.holds[name]
}

func (l *ledger) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	entry := strings.TrimPrefix(r.URL.Path, "/")
	name, _, _ := strings.Cut(entry, "/")
	l.mu.Lock()
	h := l.holds[name]
	delete(l.holds, name)
	l.mu.Unlock()
	if h != nil {
		close(h.reached)
		select {
		case <-h.release:
		case <-r.Context().Done():
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.entries, entry); r.Method == http.MethodPut {
		l.entries[entry] = true
	}
}

// expect prints the names of what exists, and requires them to be these.
func (l *ledger) expect(want string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var names []string
	for _, entry := range slices.Sorted(maps.Keys(l.entries)) {
		name, _, _ := strings.Cut(entry, "/")
		names = append(names, name)
	}
	fmt.Printf("\nThe ledger has: %v\n", names)
	if strings.Join(names, " ") != want {
		return fmt.Errorf("the ledger should have [%s]", want)
	}
	return nil
}
