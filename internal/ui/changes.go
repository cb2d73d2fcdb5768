package ui

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// longValue is the length at which a list or a struct gets a line per element.
const longValue = 100

// A row is one clean line of a plan, before it is laid out for a terminal or
// for Markdown.
type row struct {
	depth int
	mark  mark
	text  string
	// alarm follows the text, and must stand out.
	alarm string
	// whole extends the mark's style to the text.
	whole bool
}

// A mark is the sign before a row.
type mark struct {
	sign  string
	style Style
}

func opMark(op nodes.Op) mark {
	switch op {
	case nodes.Add:
		return mark{"+", Green}
	case nodes.Remove:
		return mark{"-", Red}
	case nodes.Recreate:
		return mark{"±", Red}
	case nodes.Run:
		return mark{">", Cyan}
	default:
		return mark{"~", Yellow}
	}
}

// changeRows renders a change and its fields. Secrecy is inherited.
func changeRows(change nodes.Change, depth int, secret bool, detail Detail) []row {
	change.Secret = change.Secret || secret
	head := row{depth: depth, mark: opMark(change.Op), text: Line(change.Path)}
	values, body := changeValues(change, depth+1, detail)
	if detail == Brief {
		for i := range body {
			body[i].text = Cap(body[i].text, 2*valueWidth+2*nameWidth)
		}
		body = capRows(body, valueRows)
	}
	if values != "" && head.text != "" {
		head.text += ": "
	}
	head.text += values
	if change.Drift {
		head.text += " (drift)"
	}
	if len(change.UsedBy) > 0 {
		head.text += " (used by " + some(change.UsedBy, 5) + ")"
	}
	remarks := lines(change.Detail)
	if remarks[0] != "" {
		head.text += "  # " + remarks[0]
	}
	if change.Destructive {
		head.alarm = destruction(change.Op)
	}
	rows := []row{head}
	for _, more := range remarks[1:] {
		rows = append(rows, row{depth: depth + 1, text: "# " + more})
	}
	rows = append(rows, body...)
	for _, field := range change.Fields {
		rows = append(rows, changeRows(field, depth+1, change.Secret, detail)...)
	}
	return rows
}

func destruction(op nodes.Op) string {
	switch op {
	case nodes.Remove:
		return "destroyed"
	case nodes.Recreate:
		return "destroyed and recreated"
	default:
		return "destructive"
	}
}

// changeValues gives the text after a change's path, or rows to go below it.
func changeValues(change nodes.Change, depth int, detail Detail) (string, []row) {
	if format, changes, ok := documentChanges(change.From, change.To); ok && !change.Secret && !change.Unknown {
		if len(changes) == 0 {
			return "(" + format + ", the same but for its layout)", nil
		}
		var rows []row
		for _, inner := range changes {
			rows = append(rows, changeRows(inner, depth, false, detail)...)
		}
		return "(" + format + ")", rows
	}
	from, to := inline(change.From), inline(change.To)
	if detail == Brief {
		from, to = capPair(from, to)
	}
	switch {
	case change.Secret && len(change.Fields) > 0:
		// Each field says so for itself.
		return "", nil
	case change.Secret && change.Unknown:
		return "(secret) (known after apply)", nil
	case change.Secret:
		return "(secret)", nil
	case change.Unknown && (change.From == nil || isLong(change.From)):
		return "(known after apply)", nil
	case change.Unknown:
		return from + " → (known after apply)", nil
	case change.From == nil && change.To == nil:
		return "", nil
	case isLong(change.From) || isLong(change.To):
		if rows := lineDiff(block(change.From), block(change.To), depth); len(rows) > 0 {
			return "", rows
		}
	}
	switch {
	case change.From == nil && change.Op != nodes.Modify:
		return to, nil
	case change.To == nil && change.Op != nodes.Modify:
		return from, nil
	default:
		return from + " → " + to, nil
	}
}

func inline(value any) string { return Line(data.Text(value)) }

func isLong(value any) bool {
	if text, ok := value.(string); ok {
		return strings.Contains(strings.TrimSuffix(text, "\n"), "\n") || isLongJSON(text)
	}
	return len(data.Text(value)) > longValue
}

func isLongJSON(text string) bool {
	return len(text) > longValue && strings.ContainsAny(text[:1], "{[") && json.Valid([]byte(text))
}

// block gives a value as whole lines.
func block(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		var indented bytes.Buffer
		if isLongJSON(value) && json.Indent(&indented, []byte(value), "", "  ") == nil {
			value = indented.String()
		}
		return strings.TrimSuffix(value, "\n") + "\n"
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return data.Text(value) + "\n"
	}
	return out.String()
}

func lineDiff(from, to string, depth int) []row {
	var rows []row
	inBody := false
	for line := range strings.Lines(string(diff.Diff("from", []byte(from), "to", []byte(to)))) {
		text := escape(strings.TrimSuffix(line[1:], "\n"), "\t")
		switch {
		case line[0] == '@' && !inBody:
			inBody = true
		case !inBody:
		case line[0] == '@':
			rows = append(rows, row{depth: depth, mark: mark{" ", Dim}, text: "…", whole: true})
		case line[0] == '+':
			rows = append(rows, row{depth: depth, mark: opMark(nodes.Add), text: text, whole: true})
		case line[0] == '-':
			rows = append(rows, row{depth: depth, mark: opMark(nodes.Remove), text: text, whole: true})
		default:
			rows = append(rows, row{depth: depth, mark: mark{" ", Dim}, text: text, whole: true})
		}
	}
	return rows
}
