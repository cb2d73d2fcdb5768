package history

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Cause is a change, with the changes that led to it. An input leads to the upstream
// fields that it is made from, and an output to the inputs that were written with it. An
// input that leads nowhere was edited:
//
//	app.values.vpc ← network.outputs.id ← network.vars.cidr, edited at env.cue:12
type Cause struct {
	Node string `json:"node"`
	// Field is empty for the node as a whole, which has an Action instead.
	Field  string       `json:"field,omitempty"`
	Action nodes.Action `json:"action,omitempty"`
	// Op and what follows it are as in Value.
	Op     nodes.Op `json:"op,omitempty"`
	From   any      `json:"from,omitempty"`
	To     any      `json:"to,omitempty"`
	Secret bool     `json:"secret,omitempty"`
	Large  bool     `json:"large,omitempty"`
	Stamp
	// Edit is the file and line of an edit. Since is the commit of the node's write before, if
	// that is another one, and the edit then lies between the two.
	Edit  string `json:"edit,omitempty"`
	Since string `json:"since,omitempty"`
	// Because has the causes that are no change of a field, or lie in another environment.
	Because []string `json:"because,omitempty"`
	Causes  []*Cause `json:"causes,omitempty"`
	// Repeated is set if the causes are given elsewhere in the same answer.
	Repeated bool `json:"repeated,omitempty"`
	// Outdated is set if state has another value than To.
	Outdated bool `json:"outdated,omitempty"`

	path nodes.Path
}

// Check sets Outdated, given the node's record.
func (c *Cause) Check(record *state.Record) {
	if len(c.path) == 0 || c.Secret || c.Large {
		return
	}
	now, _ := record.Inputs.Get(c.path...)
	if isOutput(c.path) {
		now, _ = record.Outputs().Get(c.path[1:]...)
	}
	c.Outdated = !data.Equal(now, c.To)
}

// Why returns the last changes of a node, or of what field names in it, or none if the runs
// have none. id is that of the node's record, if it has one. The runs are oldest first.
//
// field is written with dots: "vars.cidr" or "outputs.id". Where that finds nothing, its
// first part may be left out.
func Why(runs []*Run, name, id, field string) []*Cause {
	t := &tracer{runs: runs, explained: map[*Value]bool{}}
	lives := t.appearances(Source{Node: name, ID: id}, len(runs)-1)
	if field == "" {
		for _, a := range lives {
			if a.changed() {
				return []*Cause{t.explainNode(a)}
			}
		}
		return nil
	}
	for _, skipped := range []int{0, 1} {
		if found := t.lastChange(lives, func(v *Value) (Value, bool) { return matchWords(v, skipped, field) }); found != nil {
			return found
		}
	}
	return nil
}

type tracer struct {
	runs      []*Run
	explained map[*Value]bool
}

// An appearance is a node in the run with some index.
type appearance struct {
	*Node
	index int
}

func (a appearance) changed() bool {
	return len(a.Values) > 0 || a.Pending() && a.Result != string(event.Skipped)
}

// appearances lists a node's, newest first, up to a run. It goes by name through a
// replacement, which changes the ID, and by ID through a rename.
func (t *tracer) appearances(node Source, upTo int) (found []appearance) {
	for index := upTo; index >= 0; index-- {
		inRun := t.runs[index].Nodes
		i := slices.IndexFunc(inRun, func(n *Node) bool { return !n.Deposed && n.ID == node.ID })
		if i < 0 {
			i = slices.IndexFunc(inRun, func(n *Node) bool { return !n.Deposed && n.Name == node.Node })
		}
		if i < 0 {
			continue
		}
		found, node.ID, node.Node = append(found, appearance{inRun[i], index}), inRun[i].ID, inRun[i].Name
		if inRun[i].MovedFrom != "" {
			node.Node = inRun[i].MovedFrom
		}
	}
	return found
}

// lastChange explains the values that match in the newest appearance that has any.
func (t *tracer) lastChange(lives []appearance, match func(*Value) (Value, bool)) (causes []*Cause) {
	for _, a := range lives {
		for i := range a.Values {
			if part, ok := match(&a.Values[i]); ok {
				causes = append(causes, t.explainValue(a, &a.Values[i], part))
			}
		}
		if len(causes) > 0 {
			break
		}
	}
	return causes
}

// matchWords compares text, so that a key with a dot in it needs no quotes.
func matchWords(v *Value, skipped int, words string) (Value, bool) {
	if len(v.Field) <= skipped {
		return Value{}, false
	}
	own := strings.Join(v.Field[skipped:], ".") + "."
	if rest, inside := strings.CutPrefix(words, own); inside {
		return partOf(v, strings.Split(rest, "."))
	}
	return *v, strings.HasPrefix(own, words+".")
}

func matchPath(v *Value, field nodes.Path) (Value, bool) {
	if len(field) > len(v.Field) && v.Field.Covers(field) {
		return partOf(v, field[len(v.Field):])
	}
	return *v, field.Covers(v.Field)
}

// partOf narrows the change of a list to one of its parts, and reports whether that changed.
func partOf(v *Value, below nodes.Path) (Value, bool) {
	part := *v
	if v.Secret || v.Large {
		return part, true
	}
	get := func(whole any) (any, bool) {
		return nodes.Values{Data: map[string]any{"": whole}}.Get(append([]string{""}, below...)...)
	}
	from, had := get(v.From)
	to, has := get(v.To)
	part.Field, part.From, part.To, part.Op = data.Below(v.Field, below...), from, to, nodes.Modify
	if !had {
		part.Op = nodes.Add
	} else if !has {
		part.Op = nodes.Remove
	}
	return part, had != has || !data.Equal(from, to)
}

// explainValue gives the causes of a value, which shown is or is a part of.
func (t *tracer) explainValue(a appearance, v *Value, shown Value) *Cause {
	c := &Cause{
		Node: a.Name, Field: shown.Field.String(), path: shown.Field, Op: shown.Op, From: shown.From, To: shown.To,
		Secret: v.Secret, Large: v.Large, Stamp: t.runs[a.index].Stamp, Repeated: t.explained[v],
	}
	t.explained[v] = true
	switch {
	case c.Repeated:
	case v.Provenance != "":
		c.Because = []string{v.Provenance}
	case isOutput(v.Field):
		t.addWrite(c, a)
	default:
		t.addSources(c, a, v)
	}
	return c
}

func (t *tracer) explainNode(a appearance) *Cause {
	c := &Cause{Node: a.Name, Action: a.Action, Stamp: t.runs[a.index].Stamp}
	t.addWrite(c, a)
	return c
}

// addWrite gives the causes of what a run did to a node.
func (t *tracer) addWrite(c *Cause, a appearance) {
	if a.Action == nodes.Create {
		c.Because = a.Because
		t.addEdit(c, a, a.At)
		return
	}
	inputs := func(v *Value) (Value, bool) { return *v, !isOutput(v.Field) }
	lives := t.appearances(Source{Node: a.Name, ID: a.ID}, a.index)
	// A write that failed has recorded the inputs, whose outputs come only in a later run.
	finished := slices.IndexFunc(lives, func(life appearance) bool { return !life.Unfinished })
	if finished >= 0 {
		lives = lives[:finished+1]
	}
	c.Causes = t.lastChange(lives, inputs)
	c.Because = slices.DeleteFunc(slices.Clone(a.Because), func(line string) bool {
		return slices.ContainsFunc(c.Causes, func(input *Cause) bool {
			first, _, _ := strings.Cut(input.Field, ".")
			return strings.HasPrefix(line, first+".") || strings.HasPrefix(line, first+" ")
		})
	})
	switch {
	case slices.Contains(c.Because, plan.SourceChanged):
		t.addEdit(c, a, "")
	case len(c.Causes)+len(c.Because) == 0:
		c.Because = []string{"the node was not written, so the change was made elsewhere or in a derived output"}
	}
}

// addSources gives the upstream changes that an input has taken up since the node's last write.
func (t *tracer) addSources(c *Cause, a appearance, v *Value) {
	since := t.writeBefore(a)
	var unchanged []string
	for _, source := range v.Sources {
		lives := slices.DeleteFunc(t.appearances(source, a.index), func(life appearance) bool { return life.index <= since })
		found := t.lastChange(lives, func(upstream *Value) (Value, bool) { return matchPath(upstream, source.Field) })
		if c.Causes = append(c.Causes, found...); len(found) == 0 {
			unchanged = append(unchanged, strings.TrimSuffix(source.Node+"."+source.Field.String(), "."))
		}
	}
	if len(c.Causes) > 0 {
		return
	}
	if len(unchanged) > 0 {
		c.Because = []string{"it is made from " + strings.Join(data.Union(unchanged), ", ") + ", in which the history has no change since"}
	}
	if v.Secret {
		c.Because = append(c.Because, "a secret that it is made from may have changed")
	}
	if t.addEdit(c, a, v.At); c.Edit == "" {
		c.Edit = a.At
	}
	c.Because = append(c.Because, t.changedTags(a)...)
}

// writeBefore returns the index of the last earlier run that changed the node, or -1.
func (t *tracer) writeBefore(a appearance) int {
	for _, earlier := range t.appearances(Source{Node: a.Name, ID: a.ID}, a.index-1) {
		if earlier.Result != "" && earlier.changed() {
			return earlier.index
		}
	}
	return -1
}

func (t *tracer) addEdit(c *Cause, a appearance, at string) {
	since := t.writeBefore(a)
	if c.Edit = at; since >= 0 && c.Commit != "" && c.Restores == 0 && t.runs[since].Commit != c.Commit {
		c.Since = t.runs[since].Commit
	}
}

// changedTags names the -t flags that the node's write before did not have.
func (t *tracer) changedTags(a appearance) (lines []string) {
	since := t.writeBefore(a)
	for _, tag := range t.runs[a.index].Tags {
		if since >= 0 && !slices.Contains(t.runs[since].Tags, tag) {
			lines = append(lines, "this run had the new tag -t "+tag)
		}
	}
	return lines
}
