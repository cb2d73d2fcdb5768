package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
)

// plainLine gives an event as a line of a log, or nothing if it is not worth one.
func plainLine(e event.Event, t *task, terminal Terminal) string {
	var text string
	switch e.Event {
	case event.Queued, event.Checking:
		return ""
	case event.Progress, event.Waiting:
		if text = firstLine(e.Message); text == "" {
			return ""
		}
		if e.Event == event.Waiting {
			text = "waiting " + strings.TrimPrefix(text, "waiting ")
		}
	case event.Started, event.Unchanged:
		text = t.word()
	case event.Applied:
		text = "applied, waiting until healthy"
	case event.Skipped:
		text = "skipped: " + t.whySkipped()
	case event.Failed:
		text = strings.TrimSuffix("failed after "+span(t.elapsed(e.Time))+"; "+t.seeLog(), "; ")
	case event.Forgotten:
		text = "forgotten; the real object is kept"
	default:
		text = string(e.Event) + " after " + span(t.elapsed(e.Time))
	}
	if t.done() {
		text = terminal.Paint(t.mark(e.Time).style, text)
	}
	return t.label() + ": " + text
}

func warningLine(e event.Event, terminal Terminal) string {
	message := e.Message
	if lead := e.Node + ": "; e.Node != "" && !strings.Contains(message, lead) {
		message = Line(lead) + message
	}
	return terminal.Paint(Yellow, "warning:") + " " + hang(message, "  ")
}

// signOfLife says what is still under way.
func (r *run) signOfLife(now time.Time) []string {
	const most = 10
	running := r.where((*task).running)
	var out []string
	for _, t := range running[:min(most, len(running))] {
		line := fmt.Sprintf("%s: still %s after %s", t.label(), t.word(), span(t.elapsed(now)))
		if t.message != "" {
			line += ": " + firstLine(t.message)
		}
		out = append(out, line)
	}
	if len(running) > most {
		out = append(out, fmt.Sprintf("and %d more nodes are running", len(running)-most))
	}
	return out
}
