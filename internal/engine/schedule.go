package engine

import (
	"container/heap"
	"context"
	"fmt"
	"slices"
)

// A task is one node's share of a walk.
type task struct {
	name string
	// needs are earlier in the walk's list of tasks.
	needs []*task
	// lane is nil outside a group, and place is the position in its order.
	lane  *lane
	place int
	// run reports success. It has a goroutine of its own.
	run func(ctx context.Context) bool
	// skip and wait are called on the walk's goroutine.
	skip func(reason SkipReason, why string)
	wait func(why string)

	index, depth, unmet int
	dependents          []*task
	begun, announced    bool
}

// A lane lets the members of a group begin in order, a few at a time.
type lane struct {
	name   string
	limit  int
	queue  []*task
	active int
}

// A walk runs each task as soon as its needs have succeeded. One goroutine owns
// it, and it drains before it returns.
type walk struct {
	parallel int
	// blocked is the reason given to the dependents of a task that failed.
	blocked SkipReason

	ready   byDepth
	running int
	failed  bool
}

// run reports whether every task ran and succeeded.
func (w *walk) run(ctx context.Context, tasks []*task) bool {
	link(tasks)
	for _, t := range tasks {
		w.offer(t)
	}
	type result struct {
		task *task
		ok   bool
	}
	results := make(chan result)
	for {
		for ctx.Err() == nil && w.running < w.parallel && len(w.ready) > 0 {
			if t := heap.Pop(&w.ready).(*task); w.admit(t) {
				go func() { results <- result{t, t.run(ctx)} }()
			}
		}
		if w.running == 0 {
			break
		}
		ended := <-results
		w.end(ended.task, ended.ok, ctx.Err() != nil)
	}
	for _, t := range tasks {
		if !t.begun {
			w.failed = true
			t.skip(Interrupted, "interrupted before its turn")
		}
	}
	return !w.failed
}

// link fills in each task's dependents, and the length of the longest path that
// it starts.
func link(tasks []*task) {
	for i, t := range tasks {
		t.index, t.unmet = i, len(t.needs)
		for _, need := range t.needs {
			need.dependents = append(need.dependents, t)
		}
	}
	for i := len(tasks) - 1; i >= 0; i-- {
		for _, need := range tasks[i].needs {
			need.depth = max(need.depth, tasks[i].depth+1)
		}
	}
}

func (w *walk) offer(t *task) {
	if t.unmet == 0 && !t.begun {
		heap.Push(&w.ready, t)
	}
}

// admit begins a task unless its lane holds it back. The lane offers it again.
func (w *walk) admit(t *task) bool {
	if t.begun {
		return false
	}
	if l := t.lane; l != nil {
		if l.queue[0] != t || l.active >= l.limit {
			if !t.announced {
				t.announced = true
				t.wait(fmt.Sprintf("its turn in group %s", l.name))
			}
			return false
		}
		l.queue = l.queue[1:]
		l.active++
		w.advance(l)
	}
	t.begun = true
	w.running++
	return true
}

func (w *walk) advance(l *lane) {
	if len(l.queue) > 0 && l.active < l.limit {
		w.offer(l.queue[0])
	}
}

func (w *walk) end(t *task, ok, interrupted bool) {
	w.running--
	if t.lane != nil {
		t.lane.active--
	}
	if !ok {
		w.failed = true
		if !interrupted {
			w.block(t, t.name+" did not finish")
		}
		return
	}
	if t.lane != nil {
		w.advance(t.lane)
	}
	for _, dependent := range t.dependents {
		dependent.unmet--
		w.offer(dependent)
	}
}

// block skips what can no longer run because t failed or was skipped.
func (w *walk) block(t *task, why string) {
	drop := func(other *task, reason SkipReason, why string) {
		if !other.begun {
			other.begun = true
			other.skip(reason, why)
			w.block(other, why)
		}
	}
	for _, dependent := range t.dependents {
		drop(dependent, w.blocked, why)
	}
	l := t.lane
	if l == nil {
		return
	}
	// A member that was skipped stops only those after it.
	from := slices.IndexFunc(l.queue, func(queued *task) bool { return queued.place >= t.place })
	if from < 0 {
		return
	}
	rest := l.queue[from:]
	l.queue = l.queue[:from]
	for _, other := range rest {
		drop(other, GroupStopped, fmt.Sprintf("group %s stopped at %s", l.name, t.name))
	}
}

// byDepth is a heap that starts the longest remaining path first.
type byDepth []*task

func (h byDepth) Len() int      { return len(h) }
func (h byDepth) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byDepth) Push(t any)   { *h = append(*h, t.(*task)) }

func (h byDepth) Less(i, j int) bool {
	if h[i].depth != h[j].depth {
		return h[i].depth > h[j].depth
	}
	return h[i].index < h[j].index
}

func (h *byDepth) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
