package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/orchestrate/orchestrate/internal/history"
)

// mostCauses is how many changes are shown side by side without --verbose.
const mostCauses = 10

// WriteCauses shows changes, each above its causes.
func WriteCauses(w io.Writer, causes []*history.Cause, t Terminal, detail Detail) error {
	c := &causeWriter{terminal: t, detail: detail}
	c.write(causes, "", "", 0)
	_, err := io.WriteString(w, c.out.String())
	return err
}

type causeWriter struct {
	out      strings.Builder
	terminal Terminal
	detail   Detail
}

// write names a cause's run only if that is not the revision named last.
func (c *causeWriter) write(causes []*history.Cause, indent, lead string, revision int) {
	for i, cause := range causes {
		if i == mostCauses && c.detail == Brief {
			fmt.Fprintf(&c.out, "%s… and %d more; --verbose shows them\n", indent, len(causes)-i)
			return
		}
		below := indent + "  "
		c.head(cause, indent+lead, below)
		if cause.Revision != revision {
			c.out.WriteString(below + c.terminal.Paint(Dim, "in "+stamp(cause.Stamp)+outcome(cause.Result)) + "\n")
		}
		if cause.Outdated {
			c.out.WriteString(below + c.terminal.Paint(Yellow, "state has another value now, and the history does not say why") + "\n")
		}
		if cause.Repeated {
			c.out.WriteString(below + "as above\n")
		}
		c.write(cause.Causes, below, "← ", cause.Revision)
		for _, line := range cause.Because {
			c.out.WriteString(below + c.terminal.Paint(Cyan, "← "+Line(line)) + "\n")
		}
		if edit := describeEdit(cause); edit != "" {
			c.out.WriteString(below + c.terminal.Paint(Cyan, "← "+edit) + "\n")
		}
	}
}

func (c *causeWriter) head(cause *history.Cause, lead, below string) {
	if cause.Field == "" {
		fmt.Fprintf(&c.out, "%s%s: %s\n", lead, c.terminal.Paint(Bold, Line(cause.Node)), Line(string(cause.Action)))
		return
	}
	rows := valueChangeRows(cause.Node+"."+cause.Field, cause.Op, cause.From, cause.To, cause.Secret, cause.Large, c.detail)
	c.out.WriteString(lead + strings.TrimLeft(rows[0].paint(c.terminal), " ") + "\n")
	for _, r := range rows[1:] {
		c.out.WriteString(below + strings.TrimPrefix(r.paint(c.terminal), "    ") + "\n")
	}
}

func outcome(result history.Result) string {
	switch result {
	case history.Succeeded, history.AwaitingApproval:
		return ""
	case history.Unfinished:
		return "; that run planned it, and did not finish"
	}
	return "; that run's result: " + Line(string(result))
}

func describeEdit(cause *history.Cause) string {
	var parts []string
	if cause.Edit != "" {
		parts = append(parts, "an edit of "+Line(cause.Edit)+", or of what that refers to")
	}
	if cause.Restores > 0 && cause.Edit != "" {
		parts[0] = fmt.Sprintf("%s as revision %d had it", Line(cause.Edit), cause.Restores)
	}
	if cause.Since != "" {
		since := history.Checkout{Commit: cause.Since}
		parts = append(parts, fmt.Sprintf("see `git log %s..%s`", Line(since.ShortCommit()), Line(cause.ShortCommit())))
	}
	return strings.Join(parts, "; ")
}
