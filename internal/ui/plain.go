package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/engine"
)

// plainLine gives an event as a line of a log, or nothing if it is not worth one.
func plainLine(event engine.Event, t *task, terminal Terminal) string {
	var text string
	switch event.Event {
	case engine.Queued, engine.Checking:
		return ""
	case engine.Progress, engine.Waiting:
		if text = firstLine(event.Message); text == "" {
			return ""
		}
		if event.Event == engine.Waiting {
			text = "waiting " + strings.TrimPrefix(text, "waiting ")
		}
	case engine.Started, engine.Unchanged:
		text = t.word()
	case engine.Applied:
		text = "applied, waiting until healthy"
	case engine.Skipped:
		text = "skipped: " + t.whySkipped()
	case engine.Failed:
		text = strings.TrimSuffix("failed after "+span(t.elapsed(event.Time))+"; "+t.seeLog(), "; ")
	case engine.Forgotten:
		text = "forgotten; the real object is kept"
	default:
		text = string(event.Event) + " after " + span(t.elapsed(event.Time))
	}
	if t.done() {
		text = terminal.Paint(t.mark(event.Time).style, text)
	}
	return t.label() + ": " + text
}

func warningLine(event engine.Event, terminal Terminal) string {
	message := event.Message
	if lead := event.Node + ": "; event.Node != "" && !strings.Contains(message, lead) {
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
