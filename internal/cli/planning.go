package cli

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// A step is worth a line once it has lasted slowStep. Planning as a whole gives
// a sign of life every slowPlan.
const (
	slowStep = 3 * time.Second
	slowPlan = 30 * time.Second
)

// planning tells the user what a slow plan is doing, and is silent otherwise.
type planning struct {
	tell func(format string, args ...any)
	stop func()

	mu    sync.Mutex
	steps map[string]*time.Timer
}

// watchPlanning returns a planning, which must be stopped.
func watchPlanning(say func(format string, args ...any)) *planning {
	stopped := make(chan struct{})
	p := &planning{tell: say, stop: func() { close(stopped) }, steps: map[string]*time.Timer{}}
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(slowPlan):
				p.signOfLife()
			}
		}
	}()
	return p
}

func (p *planning) Planning(node, step string, done bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if timer := p.steps[node]; timer != nil {
		timer.Stop()
	}
	if done {
		delete(p.steps, node)
		return
	}
	p.steps[node] = time.AfterFunc(slowStep, func() { p.tell("%s: %s", ui.Line(node), ui.Line(step)) })
}

func (p *planning) signOfLife() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.steps) > 0 {
		p.tell("still planning %s", ui.Line(strings.Join(slices.Sorted(maps.Keys(p.steps)), ", ")))
	}
}
