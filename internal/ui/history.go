package ui

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/nodes"
)

const timeLayout = "2006-01-02 15:04:05 UTC"

// WriteHistory lists runs, a line each.
func WriteHistory(w io.Writer, runs []*history.Run, t Terminal) error {
	if len(runs) == 0 {
		_, err := io.WriteString(w, "No run is recorded.\n")
		return err
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "REVISION\tTIME\tUSER\tCOMMIT\tCOMMAND\tRESULT\tNODES")
	for _, run := range runs {
		var names []string
		for _, n := range run.Nodes {
			if n.Pending() && n.Result != string(event.Skipped) {
				names = append(names, n.Name)
			}
		}
		commit := Line(run.ShortCommit())
		if commit == "" {
			commit = "-"
		} else if run.Dirty {
			commit += "+edits"
		}
		_, _ = fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\n",
			run.Revision, run.Time.UTC().Format(timeLayout), Line(run.User), commit, command(run), Line(string(run.Result)), some(names, 4))
	}
	_ = table.Flush() // A Builder takes everything.
	head, body, _ := strings.Cut(out.String(), "\n")
	_, err := io.WriteString(w, t.Paint(Dim, head)+"\n"+body)
	return err
}

func command(run *history.Run) string {
	if run.Restores > 0 {
		return Line(run.Command) + " --revision " + strconv.Itoa(run.Restores)
	}
	return Line(run.Command)
}

// stamp says which run something is from, on one line.
func stamp(s history.Stamp) string {
	text := fmt.Sprintf("revision %d, %s, by %s", s.Revision, s.Time.UTC().Format(timeLayout), Line(s.User))
	if s.Restores > 0 {
		text += fmt.Sprintf(", going back to revision %d", s.Restores)
	}
	if s.Commit != "" {
		text += fmt.Sprintf(", commit %s (%s)", Line(s.ShortCommit()), Line(s.Subject))
	}
	if s.Dirty {
		text += " with edits that were not committed"
	}
	return text
}

// WriteRun shows what a run did to each node, and why.
func WriteRun(w io.Writer, run *history.Run, t Terminal, detail Detail) error {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n%s", t.Paint(Bold, "R"+stamp(run.Stamp)[1:]), command(run))
	for _, tag := range run.Tags {
		out.WriteString(" -t " + Line(tag))
	}
	if out.WriteString(": " + Line(string(run.Result))); run.Ended.IsZero() {
		out.WriteString(" (it is under way, or was killed; this is its plan)\n")
	} else {
		out.WriteString(" after " + span(run.Ended.Sub(run.Time)) + "\n")
	}
	for _, n := range run.Nodes {
		shown := n.NodeReport
		if shown.NeedsApproval = false; n.Message != "" {
			shown.Error = ""
		}
		out.WriteString("\n" + nodeHead(&shown, t) + "\n")
		for _, r := range append(nodeRows(&shown, detail), resultRows(n, detail)...) {
			out.WriteString(r.paint(t) + "\n")
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// resultRows give what the plan could not: the outputs as they turned out, and how the node ended.
func resultRows(n *history.Node, detail Detail) (rows []row) {
	var outputs []row
	for _, v := range n.Values {
		if len(v.Field) > 0 && v.Field[0] == "outputs" && (n.Action != nodes.Create || detail == Verbose) {
			outputs = append(outputs, valueChangeRows(v.Field.String(), v.Op, v.From, v.To, v.Secret, v.Large, detail)...)
		}
	}
	if detail == Brief {
		outputs = capRows(outputs, objectRows)
	}
	style := Green
	if n.Result == string(event.Failed) || n.Result == string(event.Skipped) {
		style = Red
	}
	if n.Result != "" {
		for _, line := range lines(strings.TrimSuffix("result: "+n.Result+": "+n.Message, ": ")) {
			rows = append(rows, row{mark: mark{style: style}, text: line, whole: true})
		}
	}
	for i := range outputs {
		outputs[i].depth++
	}
	if rows = append(rows, outputs...); n.Abridged {
		rows = append(rows, row{text: "note: it had more changes than the history keeps"})
	}
	return rows
}

func valueChangeRows(path string, op nodes.Op, from, to any, secret, large bool, detail Detail) []row {
	change := nodes.Change{Path: path, Op: op, From: from, To: to, Secret: secret}
	if large {
		change.Detail = "too large to record"
	}
	return changeRows(change, 0, false, detail)
}
