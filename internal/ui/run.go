package ui

import (
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/nodes"
)

// A run is what the events so far say about every node.
type run struct {
	began, latest time.Time
	tasks         []*task
	// byName has two tasks under the name of a node that is being replaced.
	byName map[string][]*task
	// nameWidth is that of the widest label, in terminal cells.
	nameWidth int
}

// A task is one node, or the old object of a replaced node.
type task struct {
	name, kind string
	deposed    bool
	action     nodes.Action
	needs      []string

	// state is the last event that was not progress or a warning.
	state        event.Type
	reason       event.SkipReason
	message, log string
	wrote        bool
	began, ended time.Time
}

// record takes in an event and returns the task that it concerns, if it changes one.
func (r *run) record(e event.Event) *task {
	if r.began.IsZero() {
		r.began = e.Time
	}
	r.latest = e.Time
	if e.Event == event.Warning {
		return nil
	}
	t := r.task(e)
	if t.done() && e.Event == event.Progress {
		return nil
	}
	if e.Action != "" {
		t.action = e.Action
	}
	if e.Needs != nil {
		t.needs = e.Needs
	}
	if e.Log != "" {
		t.log = nearby(e.Log)
	}
	t.message, t.reason = e.Message, e.Reason
	if e.Event != event.Progress {
		t.state = e.Event
	}
	t.wrote = t.wrote || t.state == event.Started
	if t.began.IsZero() && (t.running() || t.done()) {
		t.began = e.Time
	}
	if t.done() {
		t.ended = e.Time
	}
	return t
}

func (r *run) task(e event.Event) *task {
	for _, t := range r.byName[e.Node] {
		if t.deposed == e.Deposed {
			return t
		}
	}
	if r.byName == nil {
		r.byName = map[string][]*task{}
	}
	t := &task{name: e.Node, kind: e.Kind, deposed: e.Deposed, state: event.Queued}
	r.tasks = append(r.tasks, t)
	r.nameWidth = max(r.nameWidth, Width(t.label()))
	r.byName[t.name] = append(r.byName[t.name], t)
	return t
}

func (r *run) where(keep func(*task) bool) []*task {
	var found []*task
	for _, t := range r.tasks {
		if keep(t) {
			found = append(found, t)
		}
	}
	return found
}

func (r *run) failures() []*task {
	return r.where(func(t *task) bool { return t.state == event.Failed })
}

// waitsFor says what holds back a task that is not running.
func (r *run) waitsFor(t *task) string {
	if t.state == event.Waiting && t.message != "" {
		return firstLine(t.message)
	}
	var names []string
	for _, name := range t.needs {
		if need := r.need(t, name); need != nil && !need.done() {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "for its turn"
	}
	return "for " + some(names, 3)
}

// need finds the task that t means by a name: one of its own sort, if there is one.
func (r *run) need(t *task, name string) *task {
	var found *task
	for _, other := range r.byName[name] {
		if other != t && (found == nil || other.deposed == t.deposed) {
			found = other
		}
	}
	return found
}

// criticalPath is the chain of needs that ends at the last task to finish.
func (r *run) criticalPath() []*task {
	var path []*task
	candidates := r.tasks
	for {
		var last *task
		for _, t := range candidates {
			if t != nil && t.done() && t.state != event.Skipped && !slices.Contains(path, t) &&
				(last == nil || !t.ended.Before(last.ended)) {
				last = t
			}
		}
		if last == nil {
			slices.Reverse(path)
			return path
		}
		path, candidates = append(path, last), nil
		for _, name := range last.needs {
			candidates = append(candidates, r.need(last, name))
		}
	}
}

func (t *task) waiting() bool { return t.state == event.Queued || t.state == event.Waiting }

func (t *task) running() bool {
	return t.state == event.Checking || t.state == event.Started || t.state == event.Applied
}

func (t *task) done() bool { return !t.waiting() && !t.running() }

func (t *task) label() string {
	if t.deposed {
		return Line(t.name) + " (old)"
	}
	return Line(t.name)
}

func (t *task) elapsed(now time.Time) time.Duration {
	if t.done() {
		now = t.ended
	}
	return now.Sub(t.began)
}

// word names the task's state: "creating" while it runs, "created" after.
func (t *task) word() string {
	stem := "updat"
	switch t.action {
	case nodes.Create:
		stem = "creat"
	case nodes.Replace:
		stem = "replac"
	case nodes.Delete:
		stem = "delet"
	}
	switch {
	case t.waiting():
		return "waiting"
	case t.state == event.Started:
		return stem + "ing"
	case t.state == event.Applied:
		return "settling"
	case t.state == event.Healthy && t.wrote:
		return stem + "ed"
	default:
		return string(t.state)
	}
}

// whySkipped puts a skip's reason into words.
func (t *task) whySkipped() string {
	if t.message != "" {
		return firstLine(t.message)
	}
	if t.reason == event.NotPruned {
		return "needs --prune"
	}
	return string(t.reason)
}

// seeLog is what a failure says at once. Its cause is given in the summary.
func (t *task) seeLog() string {
	if t.log == "" {
		return ""
	}
	return "see " + Line(t.log)
}
