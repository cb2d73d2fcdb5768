// Package schedule runs tasks in dependency order, several at a time.
//
// A Task starts as soon as the tasks that it needs have succeeded, a slot is
// free and its group allows. A group lets its tasks start in a given order, a few
// at a time, and stops at a failure. Of the tasks that could start, the one with
// the longest path ahead of it goes first.
package schedule

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/event"
)

// A Task is one node's share of the work.
type Task struct {
	Name string
	// Needs are earlier in the list of tasks.
	Needs []*Task
	// Run reports success. It has a goroutine of its own.
	Run func(ctx context.Context) bool
	// Skip and Wait, if set, say why the task will not run, or cannot yet.
	Skip func(reason event.SkipReason, why string)
	Wait func(why string)
	// Reason and Why may be set by a Run that fails, for the skipping of its dependents.
	Reason event.SkipReason
	Why    string

	// group is nil outside a group, and place is the position in its order.
	group *group
	place int

	index, depth, unmet int
	dependents          []*Task
	begun, announced    bool
}

func (t *Task) skip(reason event.SkipReason, why string) {
	if t.Skip != nil {
		t.Skip(reason, why)
	}
}

// Group makes tasks start in the given order, at most limit at a time.
func Group(name string, limit int, tasks []*Task) {
	g := &group{name: name, limit: max(limit, 1), queue: tasks}
	for i, t := range tasks {
		t.group, t.place = g, i
	}
}

// Run runs the tasks, at most parallel at a time, and reports whether all ran and
// succeeded. blocked is the reason given to the dependents of one that failed.
// When the context ends, it starts no more and waits for those that are running.
func Run(ctx context.Context, tasks []*Task, parallel int, blocked event.SkipReason) bool {
	return (&walk{parallel: max(parallel, 1), blocked: blocked}).run(ctx, tasks)
}

type group struct {
	name   string
	limit  int
	queue  []*Task
	active int
}

// A walk is the state of one Run. One goroutine owns it.
type walk struct {
	parallel int
	blocked  event.SkipReason

	ready   byDepth
	running int
	failed  bool
}

func (w *walk) run(ctx context.Context, tasks []*Task) bool {
	link(tasks)
	for _, t := range tasks {
		w.offer(t)
	}
	type result struct {
		task *Task
		ok   bool
	}
	results := make(chan result)
	for {
		for ctx.Err() == nil && w.running < w.parallel && len(w.ready) > 0 {
			if t := heap.Pop(&w.ready).(*Task); w.admit(t) {
				go func() { results <- result{t, t.Run(ctx)} }()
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
			t.skip(event.Interrupted, "interrupted before its turn")
		}
	}
	return !w.failed
}

// link fills in each task's dependents, and the length of the longest path that
// it starts.
func link(tasks []*Task) {
	for i, t := range tasks {
		t.index, t.unmet = i, len(t.Needs)
		for _, need := range t.Needs {
			need.dependents = append(need.dependents, t)
		}
	}
	for i := len(tasks) - 1; i >= 0; i-- {
		for _, need := range tasks[i].Needs {
			need.depth = max(need.depth, tasks[i].depth+1)
		}
	}
}

func (w *walk) offer(t *Task) {
	if t.unmet == 0 && !t.begun {
		heap.Push(&w.ready, t)
	}
}

// admit begins a task unless its group holds it back. The group offers it again.
func (w *walk) admit(t *Task) bool {
	if t.begun {
		return false
	}
	if g := t.group; g != nil {
		if g.queue[0] != t || g.active >= g.limit {
			if !t.announced && t.Wait != nil {
				t.announced = true
				t.Wait(fmt.Sprintf("its turn in group %s", g.name))
			}
			return false
		}
		g.queue = g.queue[1:]
		g.active++
		w.advance(g)
	}
	t.begun = true
	w.running++
	return true
}

func (w *walk) advance(g *group) {
	if len(g.queue) > 0 && g.active < g.limit {
		w.offer(g.queue[0])
	}
}

func (w *walk) end(t *Task, ok, interrupted bool) {
	w.running--
	if t.group != nil {
		t.group.active--
	}
	if !ok {
		w.failed = true
		if !interrupted {
			w.block(t, cmp.Or(t.Reason, w.blocked), cmp.Or(t.Why, t.Name+" did not finish"))
		}
		return
	}
	if t.group != nil {
		w.advance(t.group)
	}
	for _, dependent := range t.dependents {
		dependent.unmet--
		w.offer(dependent)
	}
}

// block skips what can no longer run because t failed or was skipped.
func (w *walk) block(t *Task, blocked event.SkipReason, why string) {
	drop := func(other *Task, reason event.SkipReason, why string) {
		if !other.begun {
			other.begun = true
			other.skip(reason, why)
			w.block(other, blocked, why)
		}
	}
	for _, dependent := range t.dependents {
		drop(dependent, blocked, why)
	}
	g := t.group
	if g == nil {
		return
	}
	// A member that was skipped stops only those after it.
	from := slices.IndexFunc(g.queue, func(queued *Task) bool { return queued.place >= t.place })
	if from < 0 {
		return
	}
	rest := g.queue[from:]
	g.queue = g.queue[:from]
	for _, other := range rest {
		drop(other, event.GroupStopped, fmt.Sprintf("group %s stopped at %s", g.name, t.Name))
	}
}

// byDepth is a heap that starts the longest remaining path first.
type byDepth []*Task

func (h byDepth) Len() int      { return len(h) }
func (h byDepth) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byDepth) Push(t any)   { *h = append(*h, t.(*Task)) }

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
