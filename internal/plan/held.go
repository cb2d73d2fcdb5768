package plan

import (
	"slices"

	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Held says why a selected node is left unwritten. Its dependents get its present
// outputs, and go on only if it is healthy.
type Held string

// A node is paused by the file, and excluded by a flag.
const (
	Paused   Held = "paused"
	Excluded Held = "excluded"
)

// Held returns "" for a node or an orphan that is not held.
func (p *Planner) Held(name string) Held {
	switch node := p.env.Node(name); {
	case slices.Contains(p.excluded, name):
		return Excluded
	case node != nil && node.Paused:
		return Paused
	}
	return ""
}

// spared returns the IDs of the excluded records, and of all that they need.
func (p *Planner) spared() map[string]bool {
	var ids []string
	for _, record := range p.all {
		if p.Held(p.nameOf(record)) == Excluded {
			ids = append(ids, record.ID)
		}
	}
	return dag.Reach(ids, func(id string) []string {
		if record := p.Get(id); record != nil {
			return slices.Concat(record.Needs, record.Hosts)
		}
		return nil
	})
}

// refusePaused keeps a `down` from passing over a node in silence, or destroying it.
func (p *Planner) refusePaused(record *state.Record) error {
	if name := p.nameOf(record); p.Held(name) == Paused {
		return nodes.Refuse(nodes.Path{"paused"}, "it is paused; remove `paused`, or pass `--exclude %s` to keep it and what it needs", name)
	}
	return nil
}
