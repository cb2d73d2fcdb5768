package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Detail says how much of a plan, or of a value, is shown.
type Detail bool

// Brief leaves out the fields of new objects, folds what repeats, and caps what is long.
// It never leaves out a line that is destructive.
const (
	Brief   Detail = false
	Verbose Detail = true
)

const (
	// foldFrom is the number of objects from which a change that they share is shown once.
	foldFrom = 3
	// The caps: characters of a value, rows of one, rows of an object, and rows of names.
	valueWidth, valueRows, objectRows, nameRows = 160, 24, 80, 4
	nameWidth                                   = 100
)

// holdsObjects tells the kinds whose changes are whole manifests, which their user has
// in a file or did not write at all. A new resource of another kind keeps its fields.
func holdsObjects(node *plan.NodeReport) bool {
	return slices.Contains([]string{"helm", "kubernetes", "kudo-controller"}, node.Kind)
}

func briefRows(node *plan.NodeReport) []row {
	changes := slices.Clone(node.Changes)
	for i, change := range changes {
		if change.Op == nodes.Add && holdsObjects(node) {
			changes[i].Fields = nil
		}
	}
	changes, folds := fold(changes)
	var rows []row
	for _, change := range changes {
		rows = append(rows, capRows(changeRows(change, 0, false, Brief), objectRows)...)
	}
	for _, f := range folds {
		rows = append(rows, f.rows()...)
	}
	return rows
}

// A folded is some changes of fields that the same objects all have.
type folded struct {
	objects []string
	fields  []nodes.Change
}

func foldable(change nodes.Change) bool {
	return change.Op == nodes.Modify && !change.Destructive && !change.Secret
}

// fold takes out of the changes the fields that several have, and drops those changes
// of which nothing else is to be said.
func fold(changes []nodes.Change) (rest []nodes.Change, folds []folded) {
	users := map[string][]string{}
	for _, change := range changes {
		for _, field := range change.Fields {
			if key := data.Text(field); foldable(change) {
				users[key] = append(users[key], change.Path)
			}
		}
	}
	for _, change := range changes {
		had := len(change.Fields)
		change.Fields = slices.DeleteFunc(slices.Clone(change.Fields), func(field nodes.Change) bool {
			objects := users[data.Text(field)]
			if !foldable(change) || len(objects) < foldFrom {
				return false
			}
			i := slices.IndexFunc(folds, func(f folded) bool { return slices.Equal(f.objects, objects) })
			if i < 0 {
				i, folds = len(folds), append(folds, folded{objects: objects})
			}
			if objects[0] == change.Path {
				folds[i].fields = append(folds[i].fields, field)
			}
			return true
		})
		if had == 0 || len(change.Fields) > 0 || change.Detail != "" || change.Drift || change.From != nil || change.To != nil {
			rest = append(rest, change)
		}
	}
	return rest, folds
}

func (f folded) rows() []row {
	whole := nodes.Change{Path: fmt.Sprintf("%d objects alike", len(f.objects)), Op: nodes.Modify, Fields: f.fields}
	rows := capRows(changeRows(whole, 0, false, Brief), objectRows)
	var names []row
	for i, name := range f.objects {
		last := len(names) - 1
		switch name = Line(name); {
		case last >= 0 && len(names[last].text)+len(name) <= nameWidth:
			names[last].text += ", " + name
		case len(names) == nameRows:
			names[last].text += fmt.Sprintf(", and %d more", len(f.objects)-i)
			return slices.Insert(rows, 1, names...)
		default:
			names = append(names, row{depth: 1, text: "# " + name})
		}
	}
	return slices.Insert(rows, 1, names...)
}

func capRows(rows []row, limit int) []row {
	if len(rows) <= limit+1 {
		return rows
	}
	more := row{depth: rows[limit].depth, mark: mark{" ", Dim}, whole: true, text: fmt.Sprintf("… %d more lines", len(rows)-limit)}
	return append(rows[:limit:limit], more)
}

// Cap shortens a clean line to about a number of characters.
func Cap(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width+20 {
		return text
	}
	return fmt.Sprintf("%s… (%d more characters)", string(runes[:width]), len(runes)-width)
}

// capPair shortens two values so that their first difference stays in sight.
func capPair(from, to string) (string, string) {
	a, b := []rune(from), []rune(to)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if skip := same - valueWidth/4; max(len(a), len(b)) > valueWidth && same > valueWidth/2 {
		from, to = "…"+string(a[skip:]), "…"+string(b[skip:])
	}
	return Cap(from, valueWidth), Cap(to, valueWidth)
}

// isShortened reports whether a brief plan leaves anything out.
func isShortened(report *plan.Report) bool {
	return slices.ContainsFunc(report.Nodes, func(node *plan.NodeReport) bool {
		return worthShowing(node) && !slices.Equal(nodeRows(node, Brief), nodeRows(node, Verbose))
	})
}

// onlyAdopts reports whether an adoption writes nothing but the marks of ownership.
func onlyAdopts(node *plan.NodeReport) bool {
	other := func(field nodes.Change) bool { return !strings.Contains(field.Path, `."orchestrate/`) }
	return node.Adopt && node.Action == nodes.Update && len(node.Changes) > 0 &&
		!slices.ContainsFunc(node.Changes, func(change nodes.Change) bool {
			return change.Op != nodes.Modify || !strings.Contains(change.Detail, "is adopted") || slices.ContainsFunc(change.Fields, other)
		})
}
