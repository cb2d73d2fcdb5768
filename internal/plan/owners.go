package plan

import (
	"fmt"
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Owners gives each real object one owner for the length of a run. A claim is a
// driver's name for such an object. It is safe for concurrent use.
type Owners struct {
	// leftover maps a claim to the orphan or deposed record that has it.
	leftover map[string]*state.Record

	mu sync.Mutex
	// node maps a claim to the name of its node, and claims is the reverse.
	node   map[string]string
	claims map[string][]string
}

// newOwners leaves a node that has no plan with the claims of its record.
func (r *Records) newOwners(findings []*Finding) *Owners {
	o := &Owners{leftover: map[string]*state.Record{}, node: map[string]string{}, claims: map[string][]string{}}
	planned := map[*graph.Node]bool{}
	for _, found := range findings {
		planned[found.Node] = found.Plan != nil
	}
	for _, record := range r.all {
		node := r.Declared(record.ID)
		for _, claim := range record.Claims {
			if node == nil {
				o.leftover[claim] = record
			} else if !planned[node] {
				o.node[claim], o.claims[node.Name] = node.Name, record.Claims
			}
		}
	}
	return o
}

// Take gives a node the claims of its plan in place of those that it had. It
// refuses one that another node or a leftover has.
func (o *Owners) Take(f *Finding) error {
	if f.Plan == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	name, claims := f.Node.Name, f.Plan.Claims
	if f.Replacement != nil {
		// The old object is the node's until it has been removed.
		claims = slices.Concat(claims, f.Replacement.Old.Claims)
	}
	for _, claim := range claims {
		if record := o.leftover[claim]; record != nil && record.ID != f.Record {
			return leftoverInTheWay(record, "still owns "+claim)
		}
		if owner, taken := o.node[claim]; taken && owner != name {
			return SharedClaim(owner, claim)
		}
	}
	for _, claim := range o.claims[name] {
		delete(o.node, claim)
	}
	o.claims[name] = claims
	for _, claim := range claims {
		o.node[claim] = name
	}
	return nil
}

// SharedClaim refuses a node that claims what another does.
func SharedClaim(owner, claim string) error {
	return nodes.Refuse(nil, "node %q also claims %s; give each node an object of its own", owner, claim)
}

// RefuseRename refuses a new node whose inputs are exactly those of an orphan. A
// kind cannot always name the objects that it makes, so claims would miss this.
func (r *Records) RefuseRename(node *graph.Node, inputs nodes.Values) error {
	for _, orphan := range r.formerSelves(node) {
		if data.Equal(WithoutRunner(orphan.Inputs).Data, WithoutRunner(inputs).Data) {
			return leftoverInTheWay(orphan, "has the same inputs")
		}
	}
	return nil
}

// possibleRename warns when a new node has the files of an orphan but not its
// inputs, as after a rename and an edit in one step. Modules are shared, so that
// may also be meant.
func (r *Records) possibleRename(f *Finding) []string {
	var names []string
	for _, orphan := range r.formerSelves(f.Node) {
		if f.Err == nil && f.Digest != "" && orphan.Digest == f.Digest {
			names = append(names, orphan.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the same source was used by what has left the file (%s); if this is a rename, "+
		"add `movedFrom`, or everything is made a second time and --prune destroys the first", problem.Few(names))}
}

// formerSelves returns the orphans that a node could be under a new name.
func (r *Records) formerSelves(node *graph.Node) []*state.Record {
	if r.Of(node.Name) != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.leftovers), func(record *state.Record) bool {
		return record.Deposed || record.Kind != node.Kind
	})
}

func leftoverInTheWay(record *state.Record, how string) error {
	if record.Deposed {
		return nodes.Refuse(nil, "the replaced object of node %q %s; remove it with `up --prune --target %[1]s` first",
			record.Name, how)
	}
	return nodes.Refuse(nil, "node %q has left the file but %s; if this is its new name, add `movedFrom: %[1]q`, "+
		"and otherwise remove it with `up --prune --target %[1]s` first", record.Name, how)
}
