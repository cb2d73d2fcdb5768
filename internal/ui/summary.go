package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/event"
)

// details is the part of the closing summary that goes to stderr.
func (r *run) details(opts Options, terminal Terminal) string {
	var out strings.Builder
	failed, interrupted := r.outcome()
	if !opts.JSON && !interrupted && slices.ContainsFunc(r.tasks, func(t *task) bool { return t.wrote }) {
		if path := r.criticalPath(); len(path) > 1 {
			fmt.Fprintf(&out, "\nCritical path: %s\n", r.hops(path))
		}
	}
	failures := r.failures()
	slices.SortStableFunc(failures, func(a, b *task) int { return a.ended.Compare(b.ended) })
	for _, t := range failures {
		fmt.Fprintf(&out, "\n%s %s\n", terminal.Paint(Alarm, "error:"), hang(t.message, "  "))
		if t.log != "" {
			fmt.Fprintf(&out, "  log: %s\n", Line(t.log))
		}
	}
	if (failed || interrupted) && opts.Continue != "" {
		fmt.Fprintf(&out, "\nTo continue: %s\n", terminal.Paint(Bold, Line(opts.Continue)))
	}
	if !opts.JSON && len(r.tasks) > 0 && out.Len() == 0 {
		out.WriteString("\n")
	}
	return out.String()
}

// hops gives a path with each task's time. Of a long one it keeps the slowest.
func (r *run) hops(path []*task) string {
	const most = 8
	slowest := slices.Clone(path)
	slices.SortStableFunc(slowest, func(a, b *task) int { return cmp.Compare(b.elapsed(r.latest), a.elapsed(r.latest)) })
	slowest = slowest[:min(most, len(slowest))]
	var parts []string
	for i, t := range path {
		if slices.Contains(slowest, t) {
			parts = append(parts, fmt.Sprintf("%s (%s)", t.label(), span(t.elapsed(r.latest))))
		} else if i == 0 || slices.Contains(slowest, path[i-1]) {
			parts = append(parts, "…")
		}
	}
	return strings.Join(parts, " → ")
}

func (r *run) outcome() (failed, interrupted bool) {
	for _, t := range r.tasks {
		failed = failed || t.state == event.Failed || t.reason == event.UpstreamUnhealthy
		interrupted = interrupted || !t.done() || t.reason == event.Interrupted
	}
	return failed, interrupted
}

// result is the summary's last line.
func (r *run) result(terminal Terminal) string {
	if len(r.tasks) == 0 {
		return ""
	}
	counts := map[string]int{}
	for _, t := range r.tasks {
		if t.done() {
			counts[t.word()]++
		} else {
			counts["unfinished"]++
		}
	}
	lead, style := "Done in", Green
	if failed, interrupted := r.outcome(); interrupted {
		lead, style = "Interrupted after", Yellow
	} else if failed {
		lead, style = "Failed after", Alarm
	} else if slices.ContainsFunc(r.tasks, func(t *task) bool { return t.reason == event.AwaitsApproval }) {
		lead, style = "Awaiting approval after", Yellow
	}
	return fmt.Sprintf("%s %s.\n", terminal.Paint(style, lead+" "+span(r.latest.Sub(r.began))+":"),
		tally(counts, "created", "updated", "replaced", "deleted", "forgotten", "healthy", "unchanged", "failed", "skipped", "unfinished"))
}
