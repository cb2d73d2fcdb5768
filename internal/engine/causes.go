package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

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

// explain gives the causes of a node's previewed change.
func (e *Engine) explain(m *member) {
	p := m.preview
	var own []string
	add := func(cause, root string) {
		p.report.Because = append(p.report.Because, cause)
		own = append(own, root)
	}
	note := func(cause string) { add(cause, cause) }
	own = slices.Clone(p.report.Because)

	switch {
	case p.report.Action == nodes.None:
		if !p.report.Adopt {
			p.trail = e.quietTrail(m)
			return
		}
		note("exists already, and is not in state")
	case m.recorded == nil && p.report.Adopt:
		note("exists already, and is not in state")
	case m.recorded == nil:
		note("not in state")
		e.explainInputs(m, nodes.Values{}, func(string, string) {})
	default:
		if m.recorded.Kind != m.Kind {
			note(fmt.Sprintf("kind %s → %s", m.recorded.Kind, m.Kind))
		} else {
			e.explainInputs(m, m.recorded.Inputs, add)
		}
		explainRest(m, note)
	}
	if len(own) > 0 {
		p.trail = trail{root: m.Name + ": " + summarise(own)}
	}
}

func summarise(causes []string) string {
	const most = 3
	if len(causes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(causes[:most], ", "), len(causes)-most)
	}
	return strings.Join(causes, ", ")
}

// quietTrail explains outputs that differ from the recorded ones although the
// node needs no write.
func (e *Engine) quietTrail(m *member) trail {
	if m.recorded != nil && m.outputs != nil && m.outputs.IsKnown() && data.Equal(m.recorded.Provided.Data, m.outputs.Data) {
		return trail{root: m.Name + ": derived outputs changed"}
	}
	if m.outputs != nil && !m.outputs.IsKnown() {
		return trail{root: m.Name + ": not healthy yet"}
	}
	return trail{root: m.Name + ": outputs changed since the last run (drift)"}
}

// explainInputs traces each changed input upstream, or passes it to edited.
func (e *Engine) explainInputs(m *member, from nodes.Values, edited func(cause, root string)) {
	p := m.preview
	data.EachDiff(from, p.inputs, func(path nodes.Path, change nodes.Change) {
		connection := nodes.Path{clusterField}.Covers(path)
		if connection && !change.Unknown && p.report.Action != nodes.Replace || m.recorded == nil && !change.Unknown {
			return
		}
		traced, sources := false, []string(nil)
		for _, edge := range m.Needs {
			upstream := e.members[edge.From]
			for _, flow := range edge.Flows {
				if !flow.Field.Overlaps(path) {
					continue
				}
				source := strings.TrimSuffix(upstream.Name+"."+flow.Source.String(), ".")
				sources = append(sources, source)
				if !moves(upstream, flow) {
					continue
				}
				hop := change.Path + " ← " + source
				p.report.Because = append(p.report.Because, hop+" ← "+upstream.preview.trail.String())
				if p.trail.root == "" {
					p.trail = upstream.preview.trail.after(m.Name + ": " + hop)
				}
				traced = true
			}
		}
		if traced {
			return
		}
		edit := e.describeEdit(change, connection)
		if len(sources) > 0 {
			edit += " ← " + strings.Join(data.Union(sources), ", ")
		}
		edited(change.Path+edit, path[min(len(path)-1, 1):].String()+edit)
	})
}

// moves reports whether what a flow reads is unknown, or differs from the record.
func moves(upstream *member, flow graph.Flow) bool {
	if upstream.preview == nil {
		return false
	}
	if upstream.recorded == nil || upstream.outputs == nil {
		return true
	}
	before, after, path := upstream.recorded.Inputs, upstream.preview.inputs, flow.Source
	switch {
	case len(path) == 0:
		return upstream.preview.report.Action != nodes.None
	case path[0] == "outputs":
		before, after, path = Outputs(upstream.recorded), merge(*upstream.outputs, upstream.derived), path[1:]
	}
	was, _ := before.Get(path...)
	is, _ := after.Get(path...)
	return !after.IsKnown(path...) || !data.Equal(was, is)
}

func (e *Engine) describeEdit(change nodes.Change, hidden bool) string {
	show := func(value any) string {
		text := data.Text(value)
		if change.Secret || e.Masker.Contains(text) {
			return redact.Mask
		}
		if letters := []rune(text); len(letters) > longestValue {
			return string(letters[:longestValue]) + "…"
		}
		return text
	}
	switch {
	case change.Unknown:
		return " is not known yet"
	case change.Op == nodes.Remove:
		return " removed"
	case hidden || change.Secret:
		return " changed"
	case change.Op == nodes.Add:
		return " set to " + show(change.To)
	}
	return " " + show(change.From) + " → " + show(change.To)
}

// explainRest gives the causes that are not inputs.
func explainRest(m *member, note func(string)) {
	p := m.preview
	if p.decision != nil && p.decision.digest != m.recorded.Digest {
		note("its source files changed")
	}
	if m.recorded.Phase == state.Applying || m.recorded.Phase == state.Deleting {
		note("an earlier run did not finish")
	}
	var drifted []string
	for _, change := range p.report.Changes {
		if change.Drift {
			drifted = append(drifted, change.Path)
		}
	}
	switch {
	case len(drifted) > 0:
		note("drift in " + summarise(drifted))
	case len(p.report.Because) > 0:
	case p.decision == nil:
		note("it can be planned only after its upstream")
	case m.recorded.Name != m.Name:
		note("moved from " + m.recorded.Name)
	case p.report.Action == nodes.Create:
		note("the recorded object is gone (drift)")
	default:
		note("the live object differs from the file")
	}
}
