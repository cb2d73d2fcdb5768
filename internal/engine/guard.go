package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A guard enforces protect, and that each real object has one owner. It holds
// protection as it stood when the command began, so that one edit cannot both
// lift it and destroy.
type guard struct {
	protected map[string]bool
	// shelters maps the ID of a cluster to a protected node that lives in it.
	shelters map[string]string
	orphans  []*state.Record
	orphaned map[string]*state.Record

	mu     sync.Mutex
	owners map[string]string
}

func newGuard(e *Engine) *guard {
	g := &guard{
		protected: map[string]bool{}, shelters: map[string]string{},
		orphans: slices.Clone(e.orphans), orphaned: map[string]*state.Record{}, owners: map[string]string{},
	}
	for _, m := range e.members {
		if m.Protect && m.recorded != nil {
			g.protected[m.id] = true
		}
	}
	hosts := func(id string) []string {
		if record := e.ledger.get(id); record != nil {
			return record.Hosts
		}
		return nil
	}
	for _, record := range slices.Backward(e.ledger.all()) {
		if record.Protect || g.protected[record.ID] {
			g.protected[record.ID] = true
			for id := range reach(record.Hosts, hosts) {
				g.shelters[id] = record.Name
			}
		}
	}
	for _, orphan := range e.orphans {
		for _, claim := range orphan.Claims {
			g.orphaned[claim] = orphan
		}
	}
	return g
}

// reset forgets the claims of plans that were only previewed.
func (g *guard) reset() { clear(g.owners) }

// claim refuses a plan for an object that another node or an orphan owns.
func (g *guard) claim(m *member, d *decision) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, claim := range d.plan.Claims {
		if orphan := g.orphaned[claim]; orphan != nil && orphan.ID != d.req.ID {
			return renamed(orphan, "still owns "+claim)
		}
		if owner, taken := g.owners[claim]; taken && owner != m.Name {
			return nodes.Refuse(nil, "%s", sharedClaim(owner, claim))
		}
		g.owners[claim] = m.Name
	}
	return nil
}

// twin refuses a new node whose inputs are exactly those of an orphan. A kind
// cannot always name the objects that it makes, so claims would miss this.
func (g *guard) twin(m *member, inputs nodes.Values) error {
	if m.recorded != nil {
		return nil
	}
	for _, orphan := range g.orphans {
		if !orphan.Retired && orphan.Kind == m.Kind && data.Equal(orphan.Inputs.Data, inputs.Data) {
			return renamed(orphan, "has the same inputs")
		}
	}
	return nil
}

// lookalike warns when a new node has the files of an orphan but not its inputs,
// as after a rename and an edit in one step. Modules are shared, so that may also
// be meant.
func (g *guard) lookalike(m *member, digest string) []string {
	if m.recorded != nil || digest == "" {
		return nil
	}
	var names []string
	for _, orphan := range g.orphans {
		if !orphan.Retired && orphan.Kind == m.Kind && orphan.Digest == digest {
			names = append(names, orphan.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return []string{fmt.Sprintf("the same source was used by what has left the file (%s); if this is a rename, "+
		"add `movedFrom`, or everything is made a second time and --prune destroys the first", summarise(names))}
}

func renamed(orphan *state.Record, how string) error {
	return nodes.Refuse(nil, "node %q has left the file but %s; if this is its new name, add `movedFrom: %q`, "+
		"and otherwise remove it with `up --prune --target %s` first", orphan.Name, how, orphan.Name, orphan.Name)
}

// mayDelete refuses to destroy a whole node that is, or holds, a protected one.
// Dropping a kept node from state would end its protection, so that counts too.
func (g *guard) mayDelete(record *state.Record, keep bool) error {
	if g.protected[record.ID] {
		return nodes.Refuse(nodes.Path{"protect"}, "it is protected and cannot be deleted or replaced; "+
			"declare it as it was, with `protect: false`, and run `up` first")
	}
	if tenant, ok := g.shelters[record.ID]; ok && !keep {
		return nodes.Refuse(nil, "it provides the cluster of protected node %q and cannot be deleted or replaced; "+
			"set `protect: false` on that node and run `up` first", tenant)
	}
	return nil
}

// mayChange refuses a decision that protection or missing consent forbids.
func (e *Engine) mayChange(m *member, d *decision) error {
	if d.replaced != nil {
		if err := e.guard.mayDelete(d.replaced, keeps(d.replaced, m.Node)); err != nil {
			return err
		}
	}
	if !d.destroysInside() {
		return nil
	}
	doomed := d.plan.Changes[slices.IndexFunc(d.plan.Changes, func(change nodes.Change) bool { return change.Destructive })].Path
	allowed := slices.Contains(e.AllowDestroy, m.Name)
	tenant, shelters := e.guard.shelters[d.req.ID]
	switch {
	case m.Protect:
		return nodes.Refuse(nodes.Path{"protect"}, "it is protected, and the plan destroys %s; "+
			"undo the change, or set `protect: false` and run `up` before making it", doomed)
	case e.guard.protected[d.req.ID] && !allowed:
		return nodes.Refuse(nil, "state records it as protected, and the plan destroys %s; "+
			"run `up` once with only `protect` removed, or pass `--allow-destroy %s`", doomed, m.Name)
	case shelters && !allowed:
		return nodes.Refuse(nil, "it provides the cluster of protected node %q, and the plan destroys %s; "+
			"if the cluster survives that, pass `--allow-destroy %s`", tenant, doomed, m.Name)
	}
	return nil
}

func needsPrune(m *member) error {
	return nodes.Refuse(nil, "the change replaces the whole %s node, which needs `up --prune`; "+
		"to keep the present object, undo the change", m.Kind)
}

// keeps reports whether removal leaves the real object alone. node is nil for an
// orphan.
func keeps(record *state.Record, node *graph.Node) bool {
	switch {
	case node != nil && node.OnDelete != "" && !record.Retired:
		return node.OnDelete == "keep"
	case record.OnDelete != "":
		return record.OnDelete == "keep"
	}
	return record.Adopted
}

// refusals collects errors of several nodes.
type refusals struct {
	env  *graph.Env
	errs []error
}

func (r *refusals) add(node string, err error) {
	if err != nil {
		r.errs = append(r.errs, locate(r.env, node, err))
	}
}

func (r *refusals) err() error { return InFileOrder(errors.Join(r.errs...)) }

func unrecorded(name string) error {
	return fmt.Errorf("it needs %s, which has never been healthy; run `up --target %s` first", name, name)
}
