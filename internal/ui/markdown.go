package ui

import (
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/orchestrate/orchestrate/internal/plan"
)

// commentLimit leaves room for a last note within GitHub's 65,536 characters.
const commentLimit = 60000

// WriteMarkdown writes a plan as a pull-request comment. The summary is always
// whole. Details that would make the comment too long are left out, and it says so.
func WriteMarkdown(w io.Writer, report *plan.Report, detail Detail) error {
	var out strings.Builder
	name := code(report.Environment)
	fmt.Fprintf(&out, "### Plan for %s\n\n**%s**\n", name, headline(report))
	if report.EmptyState {
		fmt.Fprintf(&out, "\n%s\n", emptyState(name))
	}
	for _, c := range cautions(report) {
		level := "WARNING"
		if c.style == Alarm {
			level = "CAUTION"
		}
		fmt.Fprintf(&out, "\n> [!%s]\n> **%s**\n", level, c.title)
		for _, item := range c.items {
			fmt.Fprintf(&out, "> - %s\n", code(item))
		}
	}
	omitted := 0
	for _, node := range report.Nodes {
		if !worthShowing(node) {
			continue
		}
		if section := markdownNode(node, detail); out.Len()+len(section) <= commentLimit {
			out.WriteString(section)
		} else {
			omitted++
		}
	}
	if detail == Brief && isShortened(report) {
		out.WriteString("\n" + shortened + "\n")
	}
	if omitted > 0 {
		fmt.Fprintf(&out, "\n**Too long for a comment: the details of %d of the nodes are left out.** `orchestrate plan` shows them.\n", omitted)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func markdownNode(node *plan.NodeReport, detail Detail) string {
	rows := nodeRows(node, detail)
	open, alarm := "", ""
	if len(rows) <= 12 || node.Destructive || node.Error != "" {
		open = " open"
	}
	if node.Destructive {
		alarm = " <b>[DESTRUCTIVE]</b>"
	}
	head := fmt.Sprintf("<code>%s</code> (%s): %s%s",
		html.EscapeString(Line(node.Name)), html.EscapeString(Line(node.Kind)), html.EscapeString(verdict(node)), alarm)
	if len(rows) == 0 {
		return "\n<p>" + head + "</p>\n"
	}
	var body strings.Builder
	for _, r := range rows {
		body.WriteString(r.diffLine() + "\n")
	}
	fence := backticks(body.String(), 3)
	return fmt.Sprintf("\n<details%s><summary>%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n", open, head, fence, body.String(), fence)
}

// diffLine puts the sign first, where a diff block looks for its colour.
func (r row) diffLine() string {
	sign := r.mark.sign
	switch sign {
	case "~", "±":
		sign = "!"
	case "":
		sign = " "
	}
	text := sign + " " + strings.Repeat("    ", r.depth) + r.text
	if r.alarm != "" {
		text += " [" + r.alarm + "]"
	}
	return text
}

// code gives text as a code span, in which nothing is markup.
func code(text string) string {
	text = Line(text)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	fence := backticks(text, 1)
	return fence + text + fence
}

// backticks returns a delimiter that text does not contain.
func backticks(text string, least int) string {
	fence := strings.Repeat("`", least)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}
