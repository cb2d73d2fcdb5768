package plan

import (
	"github.com/orchestrate/orchestrate/nodes"
)

// A binding is what a saved plan of format 1 approves for one node.
type binding struct {
	Open   bool         `json:"open,omitempty"`
	Action nodes.Action `json:"action,omitempty"`
	Adopt  bool         `json:"adopt,omitempty"`
	// Changes are the digests of the report's changes, in the same order.
	Changes []string `json:"changes,omitempty"`
	// Additions and Replaces repeat what the report says.
	Additions []string `json:"additions,omitempty"`
	Replaces  bool     `json:"replaces,omitempty"`
}

// migrate returns the steps that a saved plan of format 1 showed. That format
// names nodes and not records, but state is still as the plan saw it. It lists no
// deletion's contents, so those are approved whole.
func (r *Records) migrate(saved *Saved) []Step {
	var writes, removals []Step
	remove := func(node *NodeReport, id string) {
		step := Step{Op: Destroy, Record: id, Node: node.Name, Kind: node.Kind, Removal: Removal{Whole: true}}
		if node.Keep {
			step.Op = Forget
		}
		removals = append(removals, step)
	}
	for _, node := range saved.Report.Nodes {
		if node.Action == nodes.Delete {
			// Nothing in the report tells one deposed object of a node from another.
			for _, record := range r.leftovers {
				if record.Name == node.Name && record.Deposed == node.Deposed && node.Keep == (r.OnDelete(record) == nodes.Keep) {
					remove(node, record.ID)
				}
			}
			continue
		}
		bound := saved.Bindings[node.Name]
		step := Step{Op: opOf(node.Action), Node: node.Name, Kind: node.Kind, Open: bound.Open, Write: Write{Adopt: bound.Adopt}}
		for i, digest := range bound.Changes {
			step.Changes = append(step.Changes, Change{Change: node.Changes[i], Digest: digest})
		}
		if old := r.Of(node.Name); old != nil && node.Action == nodes.Replace {
			step.Replaces = old.ID
			remove(node, old.ID)
		}
		writes = append(writes, step)
	}
	return append(writes, removals...)
}
