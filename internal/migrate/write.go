package migrate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/problem"
)

// A Report says what an import wrote, and what it left to the user.
type Report struct {
	File         string
	Nodes        int
	Todos, Notes []Note
}

// Write creates the draft's env.cue.
func (d *Draft) Write() (*Report, error) {
	refs := d.references()
	report := &Report{File: filepath.Join(d.Out, envFile), Nodes: len(d.Nodes), Notes: slices.Clone(d.notes)}
	for _, todo := range refs.todos {
		note := todo.Note
		if len(todo.Nodes) > 0 {
			note.Text += " (for " + problem.Few(todo.Nodes) + ")"
		}
		report.Todos = append(report.Todos, note)
	}
	for _, secret := range refs.secrets {
		if note, needed := secret.provision(); needed {
			report.Notes = append(report.Notes, note)
		}
	}
	slices.SortFunc(report.Notes, Note.compare)
	text, err := d.render(refs, report.Notes)
	if err != nil {
		return nil, err
	}
	// The file has these as comments on the tags.
	for _, tag := range refs.tags {
		d.reportTag(report, tag)
	}
	slices.SortFunc(report.Todos, Note.compare)
	slices.SortFunc(report.Notes, Note.compare)
	report.Notes = slices.Compact(report.Notes)
	return report, create(report.File, text)
}

func (d *Draft) reportTag(report *Report, tag *Tag) {
	at, fixed := d.choices.fixed[tag.Name]
	switch {
	case tag.Value == nil:
		report.Todos = append(report.Todos, Note{tag.At, fmt.Sprintf(
			"%s has no value. Give it one in settings, or with -t %s=VALUE", tag.Name, tag.flag())})
	case fixed:
		report.Notes = append(report.Notes, Note{at, fmt.Sprintf(
			"%s decided what was imported, so the tag %s is fixed at its present value. Import again for another", tag.Name, tag.flag())})
	default:
		report.Notes = append(report.Notes, Note{tag.At, fmt.Sprintf(
			"%s became the tag %s, with its present value as the default", tag.Name, tag.flag())})
	}
}

// String gives the report as it is printed.
func (r *Report) String() string {
	var text strings.Builder
	noun := "nodes"
	if r.Nodes == 1 {
		noun = "node"
	}
	fmt.Fprintf(&text, "Wrote %s with %d %s.\n", Position{File: r.File}, r.Nodes, noun)
	section := func(title string, notes []Note) {
		if len(notes) > 0 {
			fmt.Fprintf(&text, "\n%s\n", title)
		}
		for _, note := range notes {
			fmt.Fprintf(&text, "  %s: %s.\n", note.At, strings.Map(printable, note.Text))
		}
	}
	section("Notes:", r.Notes)
	section(fmt.Sprintf("Left for you (%d). The file does not validate until each is dealt with:", len(r.Todos)), r.Todos)
	return text.String()
}
