package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// countTable has a row for each node with something to do, below a head. It is nil if
// there is none.
func countTable(report *plan.Report) [][]string {
	table := [][]string{{"NODE", "KIND", "ACTION", "ADD", "CHANGE", "DESTROY"}}
	for _, node := range report.Nodes {
		if !node.Pending() && node.Error == "" {
			continue
		}
		var added, changed, destroyed int
		for _, change := range node.Changes {
			switch {
			case change.Destructive:
				destroyed++
			case strings.HasPrefix(change.Path, "outputs."):
			case change.Op == nodes.Add:
				added++
			case change.Op != nodes.Run && node.Action != nodes.Delete && !onlyAdopts(node):
				changed++
			}
		}
		table = append(table, []string{
			Line(node.Name), Line(node.Kind), shortVerdict(node), strconv.Itoa(added), strconv.Itoa(changed), strconv.Itoa(destroyed),
		})
		// What is in a node that is deferred, or whose kind lists nothing, is not known.
		if unlisted := node.Destructive && destroyed == 0; unlisted || node.Action == nodes.Deferred || node.Error != "" {
			copy(table[len(table)-1][3:], []string{"?", "?", "?"})
		}
	}
	if len(table) == 1 {
		return nil
	}
	return table
}

func shortVerdict(node *plan.NodeReport) string {
	switch {
	case node.Error != "":
		return "not planned"
	case node.Action == nodes.Delete && node.Keep:
		return "forget"
	case node.Adopt:
		return "adopt"
	case node.Action != nodes.None:
		return string(node.Action)
	case node.Unfinished:
		return "wait"
	case node.MovedFrom != "":
		return "move"
	}
	return "record"
}

// alignCounts lays the table out for a terminal.
func alignCounts(table [][]string, t Terminal) string {
	widths := make([]int, len(table[0]))
	for _, cells := range table {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	for n, cells := range table {
		line := fmt.Sprintf("%-*s  %-*s  %-*s  %*s  %*s  %*s", widths[0], cells[0], widths[1], cells[1], widths[2], cells[2],
			widths[3], cells[3], widths[4], cells[4], widths[5], cells[5])
		if n > 0 && !slices.Contains([]string{"0", "?"}, cells[5]) {
			line = t.Paint(Alarm, line)
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
