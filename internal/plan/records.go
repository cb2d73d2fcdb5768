package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Records are the state at the start of a run, matched with the nodes of the file.
type Records struct {
	env   *graph.Env
	state *state.State
	// all are by name. leftovers are the orphans and the deposed records among them.
	all, leftovers []*state.Record
	// present maps a node's name to the record that stands for it.
	present map[string]*state.Record
	// owner maps the ID of a present or deposed record to its node.
	owner map[string]*graph.Node
	// dependents inverts the recorded edges.
	dependents map[string][]string
	// forgotten maps a name to the ID under which it was last forgotten.
	forgotten map[string]string
}

// Match gives each node its record, following movedFrom.
func Match(env *graph.Env, from *state.State) (*Records, error) {
	r := &Records{
		env: env, state: from, all: from.Sorted(),
		present: map[string]*state.Record{}, owner: map[string]*graph.Node{},
		dependents: map[string][]string{}, forgotten: map[string]string{},
	}
	byName, byLaterName := map[string]*state.Record{}, map[string]*state.Record{}
	for _, record := range r.all {
		if !record.Deposed {
			byName[record.Name] = record
		}
		if !record.Deposed && record.LaterName != "" && !isClaimed(env, record.Name) {
			byLaterName[record.LaterName] = record
		}
		for _, id := range data.Union(record.Needs, record.Hosts) {
			r.dependents[id] = append(r.dependents[id], record.ID)
		}
	}
	problems, known := problem.List{Env: env}, map[string]*graph.Node{}
	for _, node := range env.Nodes {
		record := byName[node.Name]
		known[node.Name] = node
		if node.MovedFrom != "" {
			known[node.MovedFrom] = node
			if record != nil && byName[node.MovedFrom] != nil {
				problems.Add(node.Name, nodes.Refuse(nodes.Path{"movedFrom"}, "state records both this node and %q, "+
					"so one cannot become the other; remove movedFrom, or drop one with `orchestrate state forget`", node.MovedFrom))
			}
			record = cmp.Or(record, byName[node.MovedFrom])
		}
		if record = cmp.Or(record, byLaterName[node.Name], byLaterName[node.MovedFrom]); record != nil && r.owner[record.ID] == nil {
			r.present[node.Name], r.owner[record.ID] = record, node
		}
	}
	for _, record := range r.all {
		if r.owner[record.ID] != nil {
			continue
		}
		r.leftovers = append(r.leftovers, record)
		if node := r.ownerOfDeposed(record, known); node != nil {
			r.owner[record.ID] = node
		}
	}
	for id, tombstone := range from.Tombstones {
		if other, seen := r.forgotten[tombstone.Name]; !seen || from.Tombstones[other].Serial < tombstone.Serial {
			r.forgotten[tombstone.Name] = id
		}
	}
	return r, problems.Err()
}

func isClaimed(env *graph.Env, name string) bool {
	return slices.ContainsFunc(env.Nodes, func(node *graph.Node) bool { return node.Name == name || node.MovedFrom == name })
}

// ownerOfDeposed follows successors to a node, which holds through renames. It
// goes by name if the run that deposed the record never stored a successor.
func (r *Records) ownerOfDeposed(record *state.Record, known map[string]*graph.Node) *graph.Node {
	if !record.Deposed {
		return nil
	}
	seen := map[string]bool{}
	for at := record; at != nil && !seen[at.ID]; at = r.Get(at.Successor) {
		if !at.Deposed {
			return r.owner[at.ID]
		}
		seen[at.ID] = true
	}
	return known[record.Name]
}

// Get returns the record with an ID, or nil.
func (r *Records) Get(id string) *state.Record { return r.state.Records[id] }

// Of returns the record that stands for a node, or nil.
func (r *Records) Of(node string) *state.Record { return r.present[node] }

// Declared returns the node that a record stands for, or nil for a leftover.
func (r *Records) Declared(id string) *graph.Node {
	if record := r.Get(id); record == nil || record.Deposed {
		return nil
	}
	return r.owner[id]
}

// Deposed returns the earlier objects of a node that are of its present kind.
func (r *Records) Deposed(node *graph.Node) []*state.Record {
	return slices.DeleteFunc(slices.Clone(r.leftovers), func(record *state.Record) bool {
		return r.owner[record.ID] != node || record.Kind != node.Kind
	})
}

// Undeclared returns the orphans and the deposed records, by name.
func (r *Records) Undeclared() []*state.Record { return r.leftovers }

// NewID returns the ID for a new record of a node. It follows from the name, so
// that a node whose record was lost finds its own files and labels again. A node
// that was forgotten gets its ID back, and no other node does.
func (r *Records) NewID(node *graph.Node) string {
	if r.present[node.Name] == nil {
		for _, name := range []string{node.Name, node.MovedFrom} {
			if id, found := r.forgotten[name]; found && name != "" {
				return id
			}
		}
	}
	id := data.Slug(node.Name)
	for n := 2; ; n++ {
		if _, reserved := r.state.Tombstones[id]; !reserved && r.Get(id) == nil {
			return id
		}
		id = fmt.Sprintf("%s_%d", data.Slug(node.Name), n)
	}
}

// nameOf is a record's name in the file, or else its recorded one.
func (r *Records) nameOf(record *state.Record) string {
	if node := r.owner[record.ID]; node != nil {
		return node.Name
	}
	return record.Name
}

// names lists the nodes of the file and the orphans.
func (r *Records) names() []string {
	var names []string
	for _, node := range r.env.Nodes {
		names = append(names, node.Name)
	}
	for _, record := range r.leftovers {
		names = append(names, r.nameOf(record))
	}
	return names
}

// downstream returns the IDs of the records and of all that depends on them.
func (r *Records) downstream(ids ...string) []string {
	return slices.Sorted(maps.Keys(dag.Reach(ids, func(id string) []string { return r.dependents[id] })))
}

// Downstream returns the records of all that depended on one, at any remove.
func (r *Records) Downstream(id string) (dependents []*state.Record) {
	for _, other := range r.downstream(id) {
		if other != id {
			dependents = append(dependents, r.Get(other))
		}
	}
	return dependents
}

// Settings returns what an `up` stores before its first step, since it needs no
// driver: new names, protect, onDelete and approval, and whom each leftover must outlast.
// Protection can thus be set on, and lifted from, a node that is not healthy.
func (r *Records) Settings(plan *Plan) []state.Record {
	writes := map[string]Step{}
	for _, step := range plan.Steps {
		if !step.Removes() && step.Replaces == "" {
			writes[step.Record] = step
		}
	}
	var changed []state.Record
	for _, old := range r.all {
		record := *old
		if record.Name = r.nameOf(old); plan.Revision > 0 && record.Name != old.Name {
			record.LaterName = cmp.Or(old.LaterName, old.Name)
		} else if plan.Revision == 0 && r.Declared(old.ID) != nil {
			record.LaterName = ""
		}
		if r.Declared(old.ID) == nil {
			// Its dependents drop their edges one by one, over several runs if some fail.
			record.Outlasts = r.outlasts(old)
		} else if step, found := writes[old.ID]; found {
			record.Protect, record.OnDelete, record.Approval = step.Protect, step.OnDelete, step.Approval
		}
		if record.Name != old.Name || record.LaterName != old.LaterName || record.Protect != old.Protect || record.OnDelete != old.OnDelete ||
			record.Approval != old.Approval || !slices.Equal(record.Outlasts, old.Outlasts) {
			changed = append(changed, record)
		}
	}
	return changed
}

func (r *Records) outlasts(record *state.Record) []string {
	all := data.Union(record.Outlasts, r.downstream(record.ID))
	return slices.DeleteFunc(all, func(id string) bool { return id == record.ID })
}
