package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/nodes"
)

func at(second int) time.Time { return time.Date(2026, 1, 2, 3, 4, second, 0, time.UTC) }

// failingRun has 12 events before anything fails.
func failingRun() []event.Event {
	return []event.Event{
		{Time: at(0), Node: "network", Event: event.Queued, Action: nodes.Create},
		{Time: at(0), Node: "dns", Event: event.Queued, Action: nodes.None},
		{Time: at(0), Node: "zookeeper", Event: event.Queued, Action: nodes.Update, Needs: []string{"dns", "network"}},
		{Time: at(0), Node: "kafka", Event: event.Queued, Action: nodes.Deferred, Needs: []string{"network", "zookeeper"}},
		{Time: at(0), Node: "dns", Event: event.Checking},
		{Time: at(0), Node: "network", Event: event.Started},
		{Time: at(1), Node: "dns", Event: event.Unchanged},
		{Time: at(20), Node: "network", Event: event.Healthy},
		{Time: at(20), Node: "zookeeper", Event: event.Started},
		{Time: at(21), Node: "zookeeper", Event: event.Applied},
		{Time: at(22), Node: "zookeeper", Event: event.Progress, Message: "step deploy: 3/5 pods ready"},
		{Time: at(23), Node: "zookeeper", Event: event.Progress, Message: "step deploy: 3/5 pods ready"},
		{Time: at(30), Node: "zookeeper", Event: event.Warning, Message: "zk-4 is \x1b[31mpending"},
		{Time: at(95), Node: "zookeeper", Event: event.Failed, Message: "zookeeper: the plan failed\nno quota", Log: "logs/zookeeper.log"},
		{Time: at(95), Node: "kafka", Event: event.Skipped, Reason: event.UpstreamFailed, Message: "zookeeper failed"},
	}
}

func report(opts Options, events []event.Event) (stdout, stderr string) {
	var out, errs strings.Builder
	r := NewReporter(&out, &errs, opts)
	for _, e := range events {
		r.Event(e)
	}
	r.Close()
	r.Close()
	return out.String(), errs.String()
}

func TestAFailedRunEndsWithItsCauseLogAndNextCommand(t *testing.T) {
	stdout, stderr := report(Options{Continue: "orchestrate up"}, failingRun())
	golden(t, "failure.txt", stderr)
	if want := "Failed after 1m35s: 1 created, 1 unchanged, 1 failed, 1 skipped.\n"; stdout != want {
		t.Errorf("stdout is %q, want %q", stdout, want)
	}
}

func TestAReplacedNodeAndItsOldObjectAreCountedApart(t *testing.T) {
	stdout, stderr := report(Options{Continue: "again"}, []event.Event{
		{Time: at(0), Node: "db", Event: event.Queued, Action: nodes.Replace},
		{Time: at(0), Node: "db", Event: event.Queued, Action: nodes.Delete, Deposed: true, Needs: []string{"db"}},
		{Time: at(0), Node: "db", Event: event.Started},
		{Time: at(2), Node: "db", Event: event.Healthy},
		{Time: at(2), Node: "db", Event: event.Started, Deposed: true},
		{Time: at(3), Node: "db", Event: event.Deleted, Deposed: true},
	})
	if stdout != "Done in 3.0s: 1 replaced, 1 deleted.\n" || !strings.Contains(stderr, "db (2.0s) → db (old) (1.0s)") || strings.Contains(stderr, "again") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestJSONIsOneEventALineWithAFixedWidthTime(t *testing.T) {
	stdout, stderr := report(Options{JSON: true}, failingRun())
	got := strings.Split(strings.TrimSuffix(stdout, "\n"), "\n")
	want := `{"time":"2026-01-02T03:04:00.000000000Z","node":"network","event":"queued","action":"create"}`
	if len(got) != len(failingRun()) || got[0] != want {
		t.Errorf("got:\n%s", stdout)
	}
	if strings.Count(stderr, "the plan failed") != 1 || strings.Contains(stderr, "pods ready") {
		t.Errorf("stderr must have the failure and no progress:\n%s", stderr)
	}
}

func TestAStuckOrClosedOutputDoesNotHoldUpTheRun(t *testing.T) {
	reader, writer := io.Pipe()
	r := NewReporter(writer, writer, Options{JSON: true})
	for range 1000 {
		r.Event(event.Event{Time: at(0), Node: "a", Event: event.Started})
	}
	if got := r.Running(); !slices.Equal(got, []string{"a"}) {
		t.Errorf("running: %q", got)
	}
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	r.Close()
}

// A recorder is an output that a test may read while it is being written.
type recorder struct {
	mu   sync.Mutex
	text []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text = append(r.text, p...)
	return len(p), nil
}

// after lets the test's clock run, and returns what was written since the last call.
func (r *recorder) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	text := string(r.text)
	r.text = nil
	return text
}

func TestPlainOutputGivesASignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr recorder
		r := NewReporter(io.Discard, &stderr, Options{})
		defer r.Close()
		r.Event(event.Event{Time: time.Now(), Node: "k8s", Event: event.Started, Action: nodes.Update})
		r.Event(event.Event{Time: time.Now(), Node: "k8s", Event: event.Progress, Message: "rolling workers"})
		if got := stderr.after(quietLimit - time.Second); got != "\nk8s: updating\nk8s: rolling workers\n" {
			t.Errorf("at first: %q", got)
		}
		if got := stderr.after(2 * time.Second); got != "k8s: still updating after 30s: rolling workers\n" {
			t.Errorf("after a silence: %q", got)
		}
	})
}

func TestAPauseKeepsOffTheTerminalAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr recorder
		r := start(io.Discard, &stderr, Options{}, Terminal{Live: true, fd: -1})
		defer r.Close()
		r.Event(event.Event{Time: time.Now(), Node: "a", Event: event.Started, Action: nodes.Create})
		if got := stderr.after(time.Second); !strings.Contains(got, "creating") {
			t.Errorf("no live view: %q", got)
		}
		r.Pause(func() {
			if got := stderr.after(0); !strings.Contains(got, eraseBelow) || strings.Contains(got, "creating") {
				t.Errorf("the view was not cleared: %q", got)
			}
			r.Event(event.Event{Time: time.Now(), Node: "a", Event: event.Healthy})
			r.Pause(func() {})
			if got := stderr.after(time.Minute); got != "" {
				t.Errorf("written during a pause: %q", got)
			}
		})
		if got := stderr.after(time.Second); !strings.Contains(got, "created") {
			t.Errorf("after the pause: %q", got)
		}
	})
}

func TestTheViewShowsStepsAndWhatIsAwaited(t *testing.T) {
	var r run
	for _, e := range failingRun()[:12] {
		r.record(e)
	}
	golden(t, "view.txt", strings.Join(r.view(at(32), 80, 24, Terminal{}), "\n")+"\n")
}

func TestTheViewFitsEveryTerminal(t *testing.T) {
	var r run
	for i := range 60 {
		name := fmt.Sprint(strings.Repeat("日本", i%20), "\n", i)
		r.record(event.Event{Time: at(0), Node: name, Event: event.Queued})
		if i >= 50 {
			r.record(event.Event{Time: at(0), Node: name, Event: event.Started, Message: strings.Repeat("語\t", 90) + "\nmore"})
		}
	}
	for _, columns := range []int{1, 2, 9, 40, 80, 200} {
		for rows := 1; rows < 70; rows += 1 + rows/6 {
			view := r.view(at(5), columns, rows, Terminal{Color: true})
			if len(view) >= rows {
				t.Errorf("%d lines in %d rows", len(view), rows)
			}
			for _, line := range view {
				if Width(line) >= columns || strings.ContainsAny(line, "\n\t") {
					t.Errorf("%q does not fit %d columns", line, columns)
				}
			}
		}
	}
	text := strings.Join(r.view(at(5), 80, 24, Terminal{}), "\n")
	if strings.Count(text, "updating") != 10 || !strings.Contains(text, "41 more waiting") {
		t.Errorf("running nodes must come first, and the rest be counted:\n%s", text)
	}
}

func TestAnInterruptedRunSaysSoAndHowToContinue(t *testing.T) {
	events := append(failingRun()[:8], event.Event{Time: at(21), Node: "zookeeper", Event: event.Skipped, Reason: event.Interrupted})
	stdout, stderr := report(Options{Continue: "again"}, events)
	if stdout != "Interrupted after 21s: 1 created, 1 unchanged, 1 skipped, 1 unfinished.\n" || !strings.HasSuffix(stderr, "To continue: again\n") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestALongCriticalPathKeepsItsSlowestNodes(t *testing.T) {
	var events []event.Event
	now := 0
	for i := range 30 {
		name, took := fmt.Sprint("n", i), 1
		if i >= 10 && i < 18 {
			took = 10
		}
		events = append(events,
			event.Event{Time: at(now), Node: name, Event: event.Started, Needs: []string{fmt.Sprint("n", i-1)}},
			event.Event{Time: at(now + took), Node: name, Event: event.Healthy})
		now += took
	}
	_, stderr := report(Options{}, events)
	if !strings.Contains(stderr, "Critical path: … → n10 (10s) → ") || !strings.HasSuffix(stderr, " → n17 (10s) → …\n") {
		t.Errorf("got %s", stderr)
	}
}
