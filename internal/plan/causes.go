package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// SourceChanged is the cause of a change that a node's files have made.
const SourceChanged = "its source files changed"

// A trail leads from a node's change back to where it began.
type trail struct {
	// hops are like "kafka: parameters.URI ← zookeeper.outputs.uri".
	hops []string
	// root is like "zookeeper: NODE_COUNT 3 → 5".
	root string
}

const (
	longestTrail = 4
	longestValue = 60
)

func (t trail) String() string { return strings.Join(slices.Concat(t.hops, []string{t.root}), " ← ") }

// after returns the trail with one more hop before it, eliding the middle of a
// long one.
func (t trail) after(hop string) trail {
	hops := slices.Concat([]string{hop}, t.hops)
	if len(hops) > longestTrail {
		hops = append(hops[:longestTrail-1], "…")
	}
	return trail{hops, t.root}
}

// bareHop matches a step of a trail, which names only nodes and fields.
var bareHop = regexp.MustCompile(`^(\S+: )?\S+$`)

// WithoutValues ends each cause at the node or the field in which it began.
func WithoutValues(because []string) (short []string) {
	for _, line := range because {
		parts := strings.Split(line, " ← ")
		if i := slices.IndexFunc(parts, func(part string) bool { return !bareHop.MatchString(part) }); i >= 0 {
			name, _, _ := strings.Cut(parts[i], " ")
			parts = append(parts[:i], name+" changed")
		}
		short = append(short, strings.Join(parts, " ← "))
	}
	return short
}

// causes traces each change back to the edit behind it. It is given the nodes
// upstream first.
type causes struct {
	records *Records
	masker  *redact.Masker
	found   map[string]*Finding
	trails  map[string]trail
}

func newCauses(records *Records, masker *redact.Masker) *causes {
	return &causes{records: records, masker: masker, found: map[string]*Finding{}, trails: map[string]trail{}}
}

// explain returns the causes of a write step.
func (c *causes) explain(f *Finding, step Step) []string {
	name, recorded := f.Node.Name, c.records.Of(f.Node.Name)
	c.found[name] = f
	// roots are the causes that lie in the node itself, as its dependents quote them.
	because, roots := slices.Clone(f.Because), slices.Clone(f.Because)
	own := func(cause string) { because, roots = append(because, cause), append(roots, cause) }
	if f.Plan != nil && step.Action() != nodes.None {
		because, roots = append(because, f.Plan.Because...), append(roots, f.Plan.Because...)
	}
	switch {
	case f.Held != "":
		c.trails[name] = trail{root: name + ": " + string(f.Held) + ", with other outputs than were recorded"}
		if !f.Plan.Outputs.IsKnown() {
			c.trails[name] = trail{root: name + ": " + string(f.Held) + ", and not healthy"}
		}
		return nil
	case f.Err != nil:
		c.trails[name] = trail{root: name + ": could not be planned"}
		return nil
	case step.Action() == nodes.None && !step.Adopt:
		c.trails[name] = trail{root: name + ": " + quietCause(recorded, f.Plan.Outputs)}
		if step.Unfinished {
			return []string{unfinished(c.records.Get(step.Record))}
		}
		return nil
	case step.Action() == nodes.None, recorded == nil && step.Adopt:
		own("exists already, and is not in state")
	case recorded == nil:
		own("not in state")
		traced, _ := c.explainInputs(f, step)
		because = append(because, traced...)
	default:
		if recorded.Kind != f.Node.Kind {
			own(fmt.Sprintf("kind %s → %s", recorded.Kind, f.Node.Kind))
		} else {
			traced, edits := c.explainInputs(f, step)
			because, roots = append(because, traced...), append(roots, edits...)
		}
		for _, cause := range otherCauses(f, step, recorded, len(because) > 0) {
			own(cause)
		}
	}
	if len(roots) > 0 {
		c.trails[name] = trail{root: name + ": " + problem.Few(roots)}
	}
	return because
}

// quietCause explains outputs that differ from the recorded ones although the
// node needs no write.
func quietCause(recorded *state.Record, outputs nodes.Values) string {
	switch {
	case !outputs.IsKnown():
		return "not healthy yet"
	case recorded != nil && data.Equal(recorded.Provided.Data, outputs.Data):
		return "derived outputs changed"
	}
	return "outputs changed since the last run (drift)"
}

func unfinished(record *state.Record) string {
	if record.Phase == state.Applied {
		return "it was not healthy when the last run ended"
	}
	return "an earlier run did not finish"
}

// explainInputs traces each changed input upstream. One that leads nowhere was
// edited here, and is also given in the short form that dependents quote.
func (c *causes) explainInputs(f *Finding, step Step) (because, edits []string) {
	var from nodes.Values
	name, recorded := f.Node.Name, c.records.Of(f.Node.Name)
	if recorded != nil {
		from = recorded.Inputs
	}
	data.EachDiff(from, f.Inputs, func(path nodes.Path, change nodes.Change) {
		connection := nodes.Path{ClusterField}.Covers(path)
		if !change.Unknown && (recorded == nil || connection && step.Replaces == "" || nodes.Path{RunnerField}.Covers(path)) {
			return
		}
		traced, sources := false, []string(nil)
		for _, edge := range f.Node.Needs {
			for _, flow := range edge.Flows {
				if !flow.Field.Overlaps(path) {
					continue
				}
				source := strings.TrimSuffix(edge.From+"."+flow.Source.String(), ".")
				if sources = append(sources, source); !c.moves(edge.From, flow.Source) {
					continue
				}
				hop, behind := change.Path+" ← "+source, c.trails[edge.From]
				if outside := c.provenance(edge.From, flow.Source); outside != "" {
					hop, behind = change.Path, trail{root: outside}
				}
				because, traced = append(because, hop+" ← "+behind.String()), true
				if c.trails[name].root == "" {
					c.trails[name] = behind.after(name + ": " + hop)
				}
			}
		}
		if traced || recorded == nil {
			return
		}
		edit := c.describeEdit(change, connection)
		if len(sources) > 0 {
			edit += " ← " + strings.Join(data.Union(sources), ", ")
		}
		because, edits = append(because, change.Path+edit), append(edits, path[min(len(path)-1, 1):].String()+edit)
	})
	return because, edits
}

// provenance returns the trail of an output that comes from outside the environment, or "".
func (c *causes) provenance(upstream string, path nodes.Path) string {
	if plan := c.found[upstream].Plan; plan != nil && len(path) > 1 && path[0] == "outputs" {
		return plan.Provenance[path[1]]
	}
	return ""
}

// moves reports whether a field of an upstream node is unknown, or differs from its record.
func (c *causes) moves(upstream string, path nodes.Path) bool {
	found, recorded := c.found[upstream], c.records.Of(upstream)
	if found == nil {
		return false
	}
	if recorded == nil || found.Plan == nil {
		return true
	}
	before, after := recorded.Inputs, found.Inputs
	switch {
	case len(path) == 0:
		return found.Writes()
	case path[0] == "outputs":
		before, after, path = recorded.Outputs(), data.Merge(found.Plan.Outputs, found.Derived), path[1:]
	}
	was, _ := before.Get(path...)
	is, _ := after.Get(path...)
	return !after.IsKnown(path...) || !data.Equal(was, is)
}

func (c *causes) describeEdit(change nodes.Change, hidden bool) string {
	from, to := data.Text(change.From), data.Text(change.To)
	start := excerptStart([]rune(from), []rune(to))
	show := func(text string) string {
		if c.masker.Contains(text) {
			return redact.Mask
		}
		return excerpt([]rune(text), start)
	}
	switch {
	case change.Unknown:
		return " is not known yet"
	case change.Op == nodes.Remove:
		return " removed"
	case hidden || change.Secret:
		return " changed"
	case change.Op == nodes.Add:
		return " set to " + show(to)
	}
	return " " + show(from) + " → " + show(to)
}

// excerptStart returns where excerpts of two texts must begin to show how they differ.
func excerptStart(a, b []rune) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if max(len(a), len(b)) <= longestValue || same < longestValue/2 {
		return 0
	}
	return same - longestValue/4
}

func excerpt(letters []rune, start int) string {
	end := min(len(letters), start+longestValue)
	text := string(letters[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(letters) {
		text += "…"
	}
	return text
}

// otherCauses gives the causes that are not inputs. If nothing else explains the
// step, it says what is left.
func otherCauses(f *Finding, step Step, recorded *state.Record, explained bool) (because []string) {
	if (f.Plan != nil || f.Replacement != nil && f.Inputs.IsKnown()) && f.Digest != recorded.Digest {
		because = append(because, SourceChanged)
	}
	if recorded.Phase == state.Applying || recorded.Phase == state.Deleting {
		because = append(because, unfinished(recorded))
	}
	var drifted []string
	for _, change := range step.Changes {
		if change.Drift {
			drifted = append(drifted, change.Path)
		}
	}
	switch {
	case len(drifted) > 0:
		return append(because, "drift in "+problem.Few(drifted))
	case explained || len(because) > 0:
		return because
	case step.Open:
		return []string{"it can be planned only after its upstream"}
	case step.MovedFrom != "":
		return []string{"moved from " + step.MovedFrom}
	case step.Action() == nodes.Create:
		return []string{"the recorded object is gone (drift)"}
	}
	return []string{"the live object differs from the file"}
}
