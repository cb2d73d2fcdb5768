package kind

import (
	"encoding/json"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Target is a node's cluster as found just now.
type Target[M Memo] struct {
	Cluster *kube.Cluster
	// Header is the one for a memo that is written now.
	Header Header
	// Recorded is the node's memo, or only its pins if the cluster was rebuilt.
	Recorded M
	verdict  identity.Verdict
}

// IsRecorded reports whether the node has a record that still holds.
func (t *Target[M]) IsRecorded() bool { return t.Recorded.header().Version != 0 }

// A Name is an input that is part of an object's identity. Recorded is empty if nothing is.
type Name struct{ Field, Recorded, Wanted string }

// Replacement returns the plan for inputs that name another object than the
// recorded one, by its cluster or by one of names. Otherwise it returns nil.
func (t *Target[M]) Replacement(names ...Name) *nodes.Plan {
	var changes []nodes.Change
	if t.verdict == identity.Moved {
		changes = append(changes, nodes.Change{
			Path: kube.Field, Op: nodes.Recreate, From: t.Recorded.header().Cluster.Server, To: t.Header.Cluster.Server,
			Destructive: true, Detail: "the file names another cluster",
		})
	}
	for _, name := range names {
		if name.Recorded != "" && name.Recorded != name.Wanted {
			changes = append(changes, nodes.Change{
				Path: name.Field, Op: nodes.Recreate, From: name.Recorded, To: name.Wanted, Destructive: true,
			})
		}
	}
	if changes == nil {
		return nil
	}
	return &nodes.Plan{Action: nodes.Replace, Changes: changes, Outputs: nodes.Values{Unknown: []nodes.Path{{}}}}
}

// Finish ends a Plan. It adds the memo to record before applying and, unless the
// plan has one, the action that follows from its changes.
func (t *Target[M]) Finish(plan *nodes.Plan, memo M) (_ *nodes.Plan, err error) {
	switch {
	case plan.Action != "":
	case !t.IsRecorded() && !plan.Adopt:
		plan.Action = nodes.Create
	case len(plan.Changes) == 0:
		plan.Action = nodes.None
	default:
		plan.Action = nodes.Update
	}
	if t.verdict == identity.Gone {
		plan.Notes = append([]string{"the cluster was rebuilt"}, plan.Notes...)
	}
	plan.Memo, err = json.Marshal(memo)
	return plan, err
}
