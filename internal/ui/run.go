package ui

import (
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/engine"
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
	retired    bool
	action     nodes.Action
	needs      []string

	// state is the last event that was not progress or a warning.
	state        engine.EventType
	reason       engine.SkipReason
	message, log string
	wrote        bool
	began, ended time.Time
}

// record takes in an event and returns the task that it concerns, if it changes one.
func (r *run) record(event engine.Event) *task {
	if r.began.IsZero() {
		r.began = event.Time
	}
	r.latest = event.Time
	if event.Event == engine.Warning {
		return nil
	}
	t := r.task(event)
	if t.done() && event.Event == engine.Progress {
		return nil
	}
	if event.Action != "" {
		t.action = event.Action
	}
	if event.Needs != nil {
		t.needs = event.Needs
	}
	if event.Log != "" {
		t.log = nearby(event.Log)
	}
	t.message, t.reason = event.Message, event.Reason
	if event.Event != engine.Progress {
		t.state = event.Event
	}
	t.wrote = t.wrote || t.state == engine.Started
	if t.began.IsZero() && (t.running() || t.done()) {
		t.began = event.Time
	}
	if t.done() {
		t.ended = event.Time
	}
	return t
}

func (r *run) task(event engine.Event) *task {
	for _, t := range r.byName[event.Node] {
		if t.retired == event.Retired {
			return t
		}
	}
	if r.byName == nil {
		r.byName = map[string][]*task{}
	}
	t := &task{name: event.Node, kind: event.Kind, retired: event.Retired, state: engine.Queued}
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
	return r.where(func(t *task) bool { return t.state == engine.Failed })
}

// waitsFor says what holds back a task that is not running.
func (r *run) waitsFor(t *task) string {
	if t.state == engine.Waiting && t.message != "" {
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
		if other != t && (found == nil || other.retired == t.retired) {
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
			if t != nil && t.done() && t.state != engine.Skipped && !slices.Contains(path, t) &&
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

func (t *task) waiting() bool { return t.state == engine.Queued || t.state == engine.Waiting }

func (t *task) running() bool {
	return t.state == engine.Checking || t.state == engine.Started || t.state == engine.Applied
}

func (t *task) done() bool { return !t.waiting() && !t.running() }

func (t *task) label() string {
	if t.retired {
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
	case t.state == engine.Started:
		return stem + "ing"
	case t.state == engine.Applied:
		return "settling"
	case t.state == engine.Healthy && t.wrote:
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
	if t.reason == engine.NotPruned {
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
