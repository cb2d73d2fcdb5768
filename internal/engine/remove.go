package engine

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// dependentsFirst orders records for deletion.
func dependentsFirst(records []*state.Record) []*state.Record {
	dependents := dependentsOf(records)
	byID := map[string]*state.Record{}
	var ids []string
	for _, record := range records {
		byID[record.ID] = record
		ids = append(ids, record.ID)
	}
	// Recorded edges form a cycle only if an edge was reversed under --only.
	ids = sortAfter(ids, func(id string) []string { return dependents[id] })
	sorted := make([]*state.Record, len(ids))
	for i, id := range ids {
		sorted[i] = byID[id]
	}
	return sorted
}

// declared maps the ID of each record that a node of the file stands for.
func (e *Engine) declared() map[string]*member {
	byID := map[string]*member{}
	for _, m := range e.members {
		if m.id != "" {
			byID[m.id] = m
		}
	}
	return byID
}

func nodeOf(m *member) *graph.Node {
	if m == nil {
		return nil
	}
	return m.Node
}

// removalPlan describes the deletion of a record. m is nil for an orphan.
func removalPlan(record *state.Record, m *member, because string) *NodePlan {
	keep := keeps(record, nodeOf(m))
	plan := &NodePlan{
		Name: record.Name, Kind: record.Kind, Action: nodes.Delete,
		Destructive: !keep, Keep: keep, Retired: record.Retired, Because: []string{because},
	}
	if keep && record.Adopted {
		plan.Notes = []string{"it was adopted, so it is only dropped from state; set `onDelete: \"destroy\"` to destroy it"}
	}
	return plan
}

// removeAll deletes records, each after those that depend on it are gone. held
// may give a reason to leave a record alone.
func (e *Engine) removeAll(ctx context.Context, records []*state.Record, held func(*state.Record) string) bool {
	declared := e.declared()
	dependents := dependentsOf(records)
	byID := map[string]*task{}
	var tasks []*task
	for _, record := range dependentsFirst(records) {
		about := Event{Node: record.Name, Kind: record.Kind, Retired: record.Retired, Event: Queued, Action: nodes.Delete}
		t := &task{name: record.Name, skip: e.skipper(about)}
		t.run = func(ctx context.Context) bool {
			if why := held(record); why != "" {
				t.skip(DependentRemain, why)
				return false
			}
			return e.remove(ctx, record, declared[record.ID], about)
		}
		for _, id := range dependents[record.ID] {
			if dependent := byID[id]; dependent != nil {
				t.needs = append(t.needs, dependent)
			}
		}
		byID[record.ID] = t
		tasks = append(tasks, t)
		queued := about
		queued.Needs = taskNames(t.needs)
		e.emit(queued)
	}
	return (&walk{parallel: e.Parallel, blocked: DependentRemain}).run(ctx, tasks)
}

// remove deletes or forgets one record, and reports how that ended.
func (e *Engine) remove(ctx context.Context, record *state.Record, m *member, about Event) bool {
	defer e.log(record.ID).release()
	ending := Forgotten
	var err error
	if !keeps(record, nodeOf(m)) {
		about.Event, ending = Started, Deleted
		e.emit(about)
		err = e.destroy(ctx, *record, m)
	}
	if err == nil {
		err = e.ledger.remove(ctx, record.ID)
	}
	if err != nil {
		e.fail(about, record.ID, err)
		return false
	}
	// The directory is disposable, so failing to remove it loses nothing.
	_ = os.RemoveAll(e.workDir(record.ID))
	about.Event = ending
	e.emit(about)
	return true
}

func (e *Engine) destroy(ctx context.Context, record state.Record, m *member) error {
	driver, err := e.Kinds.driver(record.Kind)
	if err != nil {
		return err
	}
	limit := timeout(&record)
	if m != nil && m.Kind == record.Kind {
		limit = m.Timeout
	}
	before := record
	return safely(func() error {
		return e.reachRecorded(ctx, &before, m, func(req *nodes.Request) error {
			record.Phase = state.Deleting
			if err := e.ledger.put(ctx, record); err != nil {
				return err
			}
			e.arm(ctx, req, &record)
			err := within(ctx, limit, func(ctx context.Context) error { return driver.Delete(ctx, req) })
			if isRefusal(err) {
				// The deletion never began, so there is nothing for a later run to finish.
				record.Phase = before.Phase
				err = errors.Join(err, e.ledger.put(ctx, record))
			}
			return err
		})
	})
}

// PreviewDown plans the deletion of the targets and of all that depends on
// them, or of everything. The error lists what is protected.
func (e *Engine) PreviewDown() (*Plan, error) {
	doomed, targets, err := e.selectForDown()
	if err != nil {
		return nil, err
	}
	plan, declared, forbidden := e.newPlan(), e.declared(), refusals{env: e.Env}
	for _, record := range dependentsFirst(doomed) {
		because := "`down` was asked for"
		if targets != nil && !targets[record.ID] {
			because = "it depends on a target"
		}
		node := removalPlan(record, declared[record.ID], because)
		e.maskPlan(node)
		plan.Nodes = append(plan.Nodes, node)
		forbidden.add(record.Name, e.guard.mayDelete(record, node.Keep))
	}
	return plan, forbidden.err()
}

// Down deletes what PreviewDown showed.
func (e *Engine) Down(ctx context.Context) error {
	doomed, _, err := e.selectForDown()
	if err != nil {
		return err
	}
	return outcome(ctx, e.removeAll(ctx, doomed, func(*state.Record) string { return "" }))
}

func (e *Engine) selectForDown() (doomed []*state.Record, targets map[string]bool, err error) {
	records := e.ledger.all()
	if !e.Narrowed() {
		return records, nil, nil
	}
	names, err := match("--target", e.Targets, e.names())
	if err != nil {
		return nil, nil, err
	}
	declared := e.declared()
	targets = map[string]bool{}
	for _, record := range records {
		name := record.Name
		if m := declared[record.ID]; m != nil {
			name = m.Name
		}
		if slices.Contains(names, name) {
			targets[record.ID] = true
		}
	}
	dependents := dependentsOf(records)
	chosen := reach(sortedKeys(targets), func(id string) []string { return dependents[id] })
	return slices.DeleteFunc(records, func(record *state.Record) bool { return !chosen[record.ID] }), targets, nil
}
