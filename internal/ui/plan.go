package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

const shortened = "Some details are folded or left out; --verbose shows everything."

// WritePlan shows each node that would change, why, and a summary.
func WritePlan(w io.Writer, report *plan.Report, t Terminal, detail Detail) error {
	var out strings.Builder
	if report.EmptyState {
		fmt.Fprintf(&out, "%s\n\n", emptyState(Line(report.Environment)))
	}
	for _, node := range report.Nodes {
		if !worthShowing(node) {
			continue
		}
		out.WriteString(nodeHead(node, t) + "\n")
		for _, r := range nodeRows(node, detail) {
			out.WriteString(r.paint(t) + "\n")
		}
		out.WriteString("\n")
	}
	if detail == Brief && isShortened(report) {
		fmt.Fprintf(&out, "%s\n\n", t.Paint(Dim, shortened))
	}
	out.WriteString(t.Paint(Bold, headline(report)) + "\n")
	for _, c := range cautions(report) {
		fmt.Fprintf(&out, "\n%s\n", t.Paint(c.style, c.title))
		for _, item := range c.items {
			fmt.Fprintf(&out, "  %s\n", t.Paint(c.style, item))
		}
	}
	if table := countTable(report); table != nil {
		out.WriteString("\n" + alignCounts(table, t))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func nodeHead(node *plan.NodeReport, t Terminal) string {
	m := actionMark(node)
	head := fmt.Sprintf("%s %s (%s): %s", t.Paint(m.style, m.sign), t.Paint(Bold, Line(node.Name)), Line(node.Kind), verdict(node))
	if node.Destructive {
		head += " " + t.Paint(Alarm, "[DESTRUCTIVE]")
	}
	return head
}

func (r row) paint(t Terminal) string {
	text := r.text
	if r.whole {
		text = t.Paint(r.mark.style, text)
	}
	if r.mark.sign != "" {
		text = t.Paint(r.mark.style, r.mark.sign) + " " + text
	}
	if r.alarm != "" {
		text += " " + t.Paint(Alarm, "["+r.alarm+"]")
	}
	return strings.Repeat("    ", r.depth+1) + text
}

func emptyState(name string) string {
	return "The state of " + name + " is empty: nothing is recorded about it yet."
}

func worthShowing(node *plan.NodeReport) bool {
	return node.Pending() || len(node.Warnings) > 0 || node.Error != "" || node.Held != ""
}

func actionMark(node *plan.NodeReport) mark {
	switch {
	case node.Error != "":
		return mark{"!", Alarm}
	case node.Action == nodes.Create:
		return mark{"+", Green}
	case node.Action == nodes.Update:
		return mark{"~", Yellow}
	case node.Action == nodes.Replace:
		return mark{"±", Red}
	case node.Action == nodes.Delete:
		return mark{"-", Red}
	case node.Action == nodes.Deferred, node.Unfinished:
		return mark{"?", Cyan}
	default:
		return mark{"=", Dim}
	}
}

// verdict says in a few words what happens to a node as a whole.
func verdict(node *plan.NodeReport) string {
	text := string(node.Action)
	switch {
	case node.Error != "":
		text = "could not be planned"
	case node.Held != "":
		text = string(node.Held) + ", so it is left as it is"
	case node.Action == nodes.Deferred:
		text = "deferred, to be planned at its turn"
	case node.Action == nodes.Delete && node.Keep:
		text = "forget, keeping the real object"
	case node.Action == nodes.Delete && node.Deposed:
		text = "delete the object that was replaced"
	case node.Action == nodes.Replace && node.Keep:
		text = "replace, keeping the old object"
	case node.Adopt && node.Action == nodes.None, onlyAdopts(node):
		text = "adopt the existing object as it is"
	case node.Adopt:
		text = "adopt the existing object and " + text
	case node.Action == nodes.None && node.Unfinished:
		text = "no write, but it is not known to be healthy"
	case node.Action == nodes.None && node.Settings:
		text = "record new settings"
	case node.Action == nodes.None:
		text = "unchanged"
	}
	if node.MovedFrom != "" {
		text += ", moved from " + Line(node.MovedFrom)
	}
	if node.Drift {
		text += " (drift)"
	}
	if node.NeedsPrune {
		text += ", needs --prune"
	}
	if node.NeedsApproval {
		text += ", needs approval"
	}
	return text
}

func nodeRows(node *plan.NodeReport, detail Detail) []row {
	var rows []row
	say := func(style Style, lead, message string) {
		for i, line := range lines(message) {
			if i > 0 {
				lead = "  "
			}
			rows = append(rows, row{mark: mark{style: style}, text: lead + line, whole: true})
		}
	}
	if detail == Brief {
		rows = briefRows(node)
	} else {
		for _, change := range node.Changes {
			rows = append(rows, changeRows(change, 0, false, Verbose)...)
		}
	}
	for _, cause := range node.Because {
		say(Cyan, "because "+Line(node.Name)+": ", Line(cause))
	}
	for _, note := range node.Notes {
		say(Plain, "note: ", note)
	}
	for _, warning := range node.Warnings {
		say(Yellow, "warning: ", warning)
	}
	if node.Error != "" {
		say(Red, "error: ", node.Error)
	}
	return rows
}

func headline(report *plan.Report) string {
	counts := map[string]int{}
	for _, node := range report.Nodes {
		switch {
		case node.Error != "":
			counts["not planned"]++
		case node.Held != "":
			counts[string(node.Held)]++
		case node.Action == nodes.Deferred:
			counts["deferred"]++
		case node.Action == nodes.Delete && node.Keep:
			counts["to forget"]++
		case node.Adopt:
			counts["to adopt"]++
		case node.Action != nodes.None:
			counts["to "+string(node.Action)]++
		case node.Unfinished:
			counts["to wait for"]++
		case node.Settings:
			counts["with new settings"]++
		case !node.Pending():
			counts["unchanged"]++
		}
		if node.MovedFrom != "" {
			counts["to move"]++
		}
	}
	if counts["unchanged"] == len(report.Nodes) {
		return "No changes."
	}
	return "Plan: " + tally(counts, "to create", "to update", "to replace", "to delete", "to forget",
		"to adopt", "to move", "to wait for", "with new settings", "deferred", "not planned", "paused", "excluded", "unchanged") + "."
}
