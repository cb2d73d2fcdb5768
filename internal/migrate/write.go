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
	slices.SortStableFunc(report.Todos, Note.compare)
	slices.SortFunc(report.Notes, Note.compare)
	report.Notes = slices.Compact(report.Notes)
	return report, create(report.File, text)
}

func (d *Draft) reportTag(report *Report, tag *Tag) {
	at, fixed := d.choices.fixed[tag.Name]
	switch {
	case tag.Value == nil:
		report.Todos = append(report.Todos, Note{tag.At, fmt.Sprintf(
			"%s has no value. Give it one in settings, or with -t %s=VALUE", tag.Origin, tag.flag())})
	case fixed:
		report.Notes = append(report.Notes, Note{at, fmt.Sprintf(
			"%s decided what was imported, so the tag %s is fixed at its present value. Import again for another", tag.Origin, tag.flag())})
	default:
		report.Notes = append(report.Notes, Note{tag.At, fmt.Sprintf(
			"%s became the tag %s, with its present value as the default", tag.Origin, tag.flag())})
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
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "\n%s\n", title)
		}
		for _, line := range lines {
			fmt.Fprintf(&text, "  %s\n", strings.Map(printable, line))
		}
	}
	section("Notes:", grouped(r.Notes, Position.String))
	var todos []string
	for _, todo := range r.Todos {
		todos = append(todos, fmt.Sprintf("%s: %s.", todo.At, todo.Text))
	}
	section(fmt.Sprintf("Left for you (%d). The file does not validate until each is dealt with:", len(todos)), todos)
	return text.String()
}

// grouped gives a line for each text among some notes, with all its positions.
func grouped(notes []Note, show func(Position) string) (lines []string) {
	var texts []string
	places := map[string][]string{}
	for _, note := range notes {
		if places[note.Text] == nil {
			texts = append(texts, note.Text)
		}
		places[note.Text] = append(places[note.Text], show(note.At))
	}
	for _, text := range texts {
		line := places[text][0] + ": " + text + "."
		if others := places[text][1:]; len(others) > 0 {
			line += " The same goes for " + problem.Few(others) + "."
		}
		lines = append(lines, line)
	}
	return lines
}
