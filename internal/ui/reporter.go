package ui

import (
	"encoding/json"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
)

const (
	frameInterval = 100 * time.Millisecond
	// quietLimit is how long plain output may be silent. CI systems end jobs that are.
	quietLimit = 30 * time.Second
)

// Options adjust a Reporter.
type Options struct {
	// JSON writes one event a line on stdout. Failures still go to stderr.
	JSON bool
	// Continue is the command that takes up a run which did not finish.
	Continue string
}

// A Reporter shows one run: progress and errors on stderr, the result on stdout.
// It is safe for concurrent use. It reads nothing and handles no signal.
//
// Errors in writing are ignored: a closed pipe must not stop a run half way.
type Reporter struct {
	stdout, stderr io.Writer
	opts           Options
	terminal       Terminal

	// mu is never held while writing, so a slow output cannot hold up the engine.
	mu        sync.Mutex
	run       run
	jsonLines []byte
	// backlog holds the lines for stderr that are not written yet.
	backlog []string

	// writing guards the outputs and the fields below. It is taken before mu.
	writing   sync.Mutex
	pauses    int
	closed    bool
	screen    screen
	lastWrite time.Time

	wake, stop chan struct{}
}

// NewReporter starts a Reporter, which must be closed.
func NewReporter(stdout, stderr io.Writer, opts Options) *Reporter {
	return start(stdout, stderr, opts, Detect(stderr))
}

func start(stdout, stderr io.Writer, opts Options, terminal Terminal) *Reporter {
	terminal.Live = terminal.Live && !opts.JSON
	r := &Reporter{
		stdout: stdout, stderr: stderr, opts: opts, terminal: terminal, lastWrite: time.Now(),
		wake: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	go r.loop()
	return r
}

// Event takes in one event, and returns without waiting for it to be written.
func (r *Reporter) Event(e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.run.began.IsZero() && !r.opts.JSON {
		r.backlog = append(r.backlog, "") // Sets the run apart from the plan above it.
	}
	repeated := false
	if e.Event == event.Progress {
		repeated = r.run.task(e).message == e.Message
	}
	t := r.run.record(e)
	if r.opts.JSON {
		r.jsonLines = append(r.jsonLines, jsonLine(e)...)
	}
	switch {
	case e.Event == event.Warning:
		r.backlog = append(r.backlog, warningLine(e, r.terminal))
	case r.opts.JSON || repeated || t == nil:
	case r.terminal.Live:
		if t.done() && t.reason != event.Interrupted {
			r.backlog = append(r.backlog, r.run.row(t, e.Time, r.terminal))
		}
		return // The next frame is soon enough.
	default:
		if line := plainLine(e, t, r.terminal); line != "" {
			r.backlog = append(r.backlog, line)
		}
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Pause writes what is due, clears the live view and keeps off stderr while f
// runs. Pauses may overlap.
func (r *Reporter) Pause(f func()) {
	r.writing.Lock()
	r.flush(false)
	r.pauses++
	r.writing.Unlock()
	defer func() {
		r.writing.Lock()
		defer r.writing.Unlock()
		r.pauses--
	}()
	f()
}

// Running names the nodes whose turn has come and not ended.
func (r *Reporter) Running() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for _, t := range r.run.where((*task).running) {
		names = append(names, t.label())
	}
	return names
}

// Close writes what is due and the closing summary. A run with no events has none.
func (r *Reporter) Close() {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.closed {
		return
	}
	close(r.stop)
	r.pauses = 0
	r.flush(false)
	r.closed = true

	r.mu.Lock()
	details, result := r.run.details(r.opts, r.terminal), r.run.result(Detect(r.stdout))
	r.mu.Unlock()
	write(r.stderr, details)
	if !r.opts.JSON {
		write(r.stdout, result)
	}
}

func (r *Reporter) loop() {
	interval := time.Second
	if r.terminal.Live {
		interval = frameInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-r.stop:
			return
		case <-r.wake:
		case <-ticker.C:
		}
		r.writing.Lock()
		r.flush(true)
		r.writing.Unlock()
	}
}

// flush writes what is due. With ongoing set, it also shows what is under way.
func (r *Reporter) flush(ongoing bool) {
	if r.closed {
		return
	}
	r.mu.Lock()
	events, text := string(r.jsonLines), ""
	r.jsonLines = nil
	if r.pauses == 0 {
		text = r.compose(ongoing, time.Now())
	}
	r.mu.Unlock()
	write(r.stdout, events)
	write(r.stderr, text)
}

// compose returns the next text for stderr.
func (r *Reporter) compose(ongoing bool, now time.Time) string {
	due := r.backlog
	r.backlog = nil
	if r.terminal.Live {
		var next screen
		if ongoing {
			next.columns, next.rows = r.terminal.size()
			next.view = r.run.view(now, next.columns, next.rows, r.terminal)
		}
		return r.screen.redraw(due, next)
	}
	if ongoing && len(due) == 0 && now.Sub(r.lastWrite) >= quietLimit {
		due = r.run.signOfLife(now)
	}
	if len(due) == 0 {
		return ""
	}
	r.lastWrite = now
	return strings.Join(due, "\n") + "\n"
}

func write(w io.Writer, text string) {
	if text != "" {
		_, _ = io.WriteString(w, text)
	}
}

// jsonLine gives the time a fixed width, so that times sort as text.
func jsonLine(e event.Event) []byte {
	type fields event.Event
	line, _ := json.Marshal(struct { // Strings and booleans always encode.
		Time string `json:"time"`
		fields
	}{e.Time.UTC().Format("2006-01-02T15:04:05.000000000Z07:00"), fields(e)})
	return append(line, '\n')
}
