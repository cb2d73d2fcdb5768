package history

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// These keep an entry small, whatever a node holds.
const (
	mostChanges  = 1000
	largestValue = 8 << 10
)

// A describer turns the ledger, and the state before and after, into an entry's nodes.
type describer struct {
	Config
	rows []row
	// ids has each node's record ID by its name.
	ids map[string]string
	// foretells gives each node the inputs that it is planned to get, which is all that a killed run leaves.
	foretells bool
}

func newDescriber(config Config, rows []row) describer {
	d := describer{Config: config, rows: rows, ids: map[string]string{}}
	for _, record := range config.Session.State().Records {
		if !record.Deposed {
			d.ids[record.Name] = record.ID
		}
	}
	for _, r := range rows {
		if step := r.steps[0]; !step.Removes() && d.Record(step.Record) != nil {
			d.ids[step.Node] = step.Record
		}
	}
	return d
}

func idOf(ids map[string]string, node string) string {
	if id, found := ids[node]; found {
		return id
	}
	return data.Slug(node)
}

func (d describer) unusualIDs() map[string]string {
	unusual := map[string]string{}
	for _, node := range d.Env.Nodes {
		if id := d.ids[node.Name]; id != "" && id != data.Slug(node.Name) {
			unusual[node.Name] = id
		}
	}
	return unusual
}

func (d describer) tags() []string { return d.maskAll(d.Env.Tags) }

func (d describer) maskAll(texts []string) []string {
	masked := make([]string, len(texts))
	for i, text := range texts {
		masked[i] = d.Masker.Mask(text)
	}
	return masked
}

func (d describer) nodes() []*Node {
	described := []*Node{}
	for _, r := range d.rows {
		if n := d.node(r); n.Pending() || len(n.Values) > 0 || r.last.Event == event.Failed {
			described = append(described, n)
		}
	}
	return described
}

func (d describer) node(r row) *Node {
	step := r.steps[0]
	n := &Node{NodeReport: *r.report(), ID: step.Record, Result: string(r.last.Event), Message: d.Masker.Mask(r.last.Message)}
	n.Because, n.Error = d.maskAll(n.Because), d.Masker.Mask(n.Error)
	n.Notes, n.Warnings = d.maskAll(n.Notes), d.maskAll(n.Warnings)
	if declared := d.Env.Node(step.Node); declared != nil && !step.Removes() {
		n.At = d.position(declared.Pos)
		before, after := d.Session.State().Records[cmp.Or(step.Replaces, step.Record)], d.Record(step.Record)
		if d.foretells && before != nil && n.Action != nodes.None {
			after = new(*before)
			after.Inputs = d.Planned(step.Node)
		}
		if after != nil && after != before {
			n.Values = d.values(declared, cmp.Or(before, &state.Record{}), after, r.provenance)
		}
	}
	n.Abridged = max(len(n.Changes), len(n.Values)) > mostChanges
	n.Values = n.Values[:min(len(n.Values), mostChanges)]
	n.Changes = withoutLarge(plan.Mask(d.Masker, n.Changes[:min(len(n.Changes), mostChanges)]))
	return n
}

func isLarge(change nodes.Change) bool {
	return len(data.Text(change.From))+len(data.Text(change.To)) > largestValue
}

// withoutLarge edits changes in place.
func withoutLarge(changes []nodes.Change) []nodes.Change {
	for i, change := range changes {
		if withoutLarge(change.Fields); isLarge(change) {
			changes[i].From, changes[i].To, changes[i].Detail = nil, nil, cmp.Or(change.Detail, "too large to record")
		}
	}
	return changes
}

// values lists the inputs that differ, and then the outputs, those in use first.
func (d describer) values(node *graph.Node, before, after *state.Record, provenance map[string]string) []Value {
	var inputs, used, others []Value
	eachChange(plan.WithoutRunner(before.Inputs), plan.WithoutRunner(after.Inputs), func(field nodes.Path, change nodes.Change) {
		v := d.value(field, change)
		v.Sources = d.sources(node, field)
		if before.ID != "" && len(inputs) < mostChanges {
			v.At = d.position(d.Env.Position(node.Name, field))
		}
		inputs = append(inputs, v)
	})
	eachChange(before.Outputs(), after.Outputs(), func(path nodes.Path, change nodes.Change) {
		v := d.value(data.Below(nodes.Path{outputsField}, path...), change)
		if len(path) > 0 {
			v.Provenance = d.Masker.Mask(provenance[path[0]])
		}
		if slices.ContainsFunc(node.Wanted, path.Overlaps) {
			used = append(used, v)
		} else {
			others = append(others, v)
		}
	})
	return slices.Concat(inputs, used, others)
}

// eachChange passes over a cluster's address and over a path that holds only for now,
// neither of which is ever a change.
func eachChange(from, to nodes.Values, visit func(nodes.Path, nodes.Change)) {
	if len(from.Data)+len(to.Data) == 0 {
		return
	}
	data.EachDiff(from, to, func(path nodes.Path, change nodes.Change) {
		volatile := slices.ContainsFunc(to.Volatile, path.Overlaps)
		if !change.Unknown && !(nodes.Path{plan.ClusterField}).Covers(path) && (!volatile || change.Secret) {
			visit(path, change)
		}
	})
}

func (d describer) value(field nodes.Path, change nodes.Change) Value {
	change = plan.Mask(d.Masker, []nodes.Change{change})[0]
	v := Value{Field: d.maskAll(field), Op: change.Op, Secret: change.Secret, Large: isLarge(change)}
	if !v.Large {
		v.From, v.To = change.From, change.To
	}
	return v
}

func (d describer) sources(node *graph.Node, field nodes.Path) (found []Source) {
	for _, edge := range node.Needs {
		for _, flow := range edge.Flows {
			if flow.Field.Overlaps(field) {
				found = append(found, Source{Node: edge.From, ID: idOf(d.ids, edge.From), Field: flow.Source})
			}
		}
	}
	return found
}

// position names a line from the environment's directory, which every checkout has.
func (d describer) position(at graph.Position) string {
	file, err := filepath.Abs(at.File)
	if err == nil {
		file, err = filepath.Rel(d.Env.SourceDir, file)
	}
	if err != nil || at.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", file, at.Line)
}
