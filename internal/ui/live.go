package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/event"
)

const (
	spinner      = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	widestName   = 28
	widestState  = len("unchanged")
	widestSpan   = len("59m59s")
	progressBar  = 20
	narrowScreen = 60
)

// view shows the nodes that have not ended, those that run first, in fewer lines
// than the terminal has and none as wide as it.
func (r *run) view(now time.Time, columns, rows int, terminal Terminal) []string {
	running, waiting := r.where((*task).running), r.where((*task).waiting)
	tasks := slices.Concat(running, waiting)
	if len(tasks) == 0 || rows < 2 {
		return nil
	}
	room := max(0, rows-4)
	if len(tasks) > room {
		room = max(0, room-1)
	}
	var view []string
	for _, t := range tasks[:min(room, len(tasks))] {
		view = append(view, r.row(t, now, terminal))
	}
	if len(tasks) > room && rows > 3 {
		hidden := map[string]int{"more running": len(running) - room, "more waiting": len(waiting) - max(0, room-len(running))}
		view = append(view, terminal.Paint(Dim, "  … "+tally(hidden, "more running", "more waiting")))
	}
	view = append(view, r.footer(now, columns, len(running), len(waiting), terminal))
	for i, line := range view {
		view[i] = Shorten(line, columns-1)
	}
	return view
}

func (r *run) footer(now time.Time, columns, running, waiting int, terminal Terminal) string {
	done := len(r.tasks) - running - waiting
	text := fmt.Sprintf("%d/%d done", done, len(r.tasks))
	if running > 0 {
		text += fmt.Sprintf(" · %d running", running)
	}
	if failed := r.failures(); len(failed) > 0 {
		text += " · " + terminal.Paint(Alarm, fmt.Sprintf("%d failed", len(failed)))
	}
	text += " · " + span(now.Sub(r.began))
	if columns < narrowScreen {
		return text
	}
	filled := progressBar * done / len(r.tasks)
	return terminal.Paint(Green, strings.Repeat("━", filled)) + terminal.Paint(Dim, strings.Repeat("─", progressBar-filled)) + " " + text
}

// row shows one task in columns: a mark, the name, the state, the time and the step.
func (r *run) row(t *task, now time.Time, terminal Terminal) string {
	m, name, elapsed := t.mark(now), t.label(), span(t.elapsed(now))
	if !t.done() {
		name = Shorten(name, widestName)
	}
	step, stepStyle := firstLine(t.message), Plain
	switch {
	case t.waiting():
		step, stepStyle, elapsed = strings.TrimPrefix(r.waitsFor(t), "waiting "), Dim, ""
	case t.state == event.Skipped:
		step, elapsed = t.whySkipped(), ""
	case t.state == event.Failed:
		step = t.seeLog()
	}
	line := fmt.Sprintf("%s %s  %s %s  %s", terminal.Paint(m.style, m.sign), pad(name, min(r.nameWidth, widestName)),
		pad(terminal.Paint(m.style, t.word()), widestState), terminal.Paint(Dim, fmt.Sprintf("%*s", widestSpan, elapsed)),
		terminal.Paint(stepStyle, step))
	return strings.TrimRight(line, " ")
}

func (t *task) mark(now time.Time) mark {
	switch {
	case t.waiting():
		return mark{"·", Dim}
	case t.running():
		frames := []rune(spinner)
		return mark{string(frames[int(max(0, t.elapsed(now))/frameInterval)%len(frames)]), Cyan}
	case t.state == event.Failed:
		return mark{"✗", Alarm}
	case t.state == event.Skipped:
		return mark{"-", Yellow}
	case t.state == event.Unchanged:
		return mark{"=", Dim}
	default:
		return mark{"✓", Green}
	}
}
