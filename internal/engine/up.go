package engine

import (
	"context"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
)

// Up converges the nodes that Preview planned, and then prunes.
func (e *Engine) Up(ctx context.Context, approval Approval) error {
	if err := e.recordSettings(ctx); err != nil {
		return err
	}
	e.running = true
	e.guard.reset()
	e.fresh.seen.Clear()
	for _, m := range e.order {
		e.setOutputs(m, nil)
	}
	tasks := e.tasks(func(m *member) *task { return e.turnTask(m, approval) })
	e.assignLanes(tasks)
	for i, m := range e.order {
		e.emit(Event{Node: m.Name, Kind: m.Kind, Event: Queued, Action: m.preview.report.Action, Needs: taskNames(tasks[i].needs)})
	}
	converged := (&walk{parallel: e.Parallel, blocked: UpstreamFailed}).run(ctx, tasks)
	return outcome(ctx, e.prune(ctx) && converged)
}

func outcome(ctx context.Context, ok bool) error {
	switch {
	case ok:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return ErrIncomplete
}

func taskNames(tasks []*task) []string {
	var names []string
	for _, t := range tasks {
		names = append(names, t.name)
	}
	return names
}

func (e *Engine) turnTask(m *member, approval Approval) *task {
	about := Event{Node: m.Name, Kind: m.Kind}
	return &task{
		run: func(ctx context.Context) bool {
			t := &turn{Engine: e, m: m, approval: approval}
			err := safely(func() error { return t.take(ctx) })
			if err != nil {
				e.fail(about, t.logID(), err)
			}
			e.log(t.logID()).release()
			return err == nil
		},
		skip: e.skipper(about),
		wait: func(why string) { e.emit(Event{Node: m.Name, Kind: m.Kind, Event: Waiting, Message: "for " + why}) },
	}
}

func (e *Engine) skipper(about Event) func(SkipReason, string) {
	return func(reason SkipReason, why string) {
		about.Event, about.Reason, about.Message = Skipped, reason, why
		e.emit(about)
	}
}

func (e *Engine) assignLanes(tasks []*task) {
	byName := map[string]*task{}
	for _, t := range tasks {
		byName[t.name] = t
	}
	for name, group := range e.Env.Groups {
		l := &lane{name: name, limit: max(group.Limit, 1)}
		for _, member := range group.Order {
			if t := byName[member]; t != nil {
				t.lane, t.place = l, len(l.queue)
				l.queue = append(l.queue, t)
			}
		}
	}
}

// recordSettings stores, before any node's turn, what needs no driver: renames,
// protect and onDelete, and whom each orphan must outlast. Protection can thus
// be set on, and lifted from, a node that cannot be made healthy.
func (e *Engine) recordSettings(ctx context.Context) error {
	for _, node := range e.Env.Nodes {
		m := e.members[node.Name]
		if m.recorded == nil {
			continue
		}
		record := *m.recorded
		record.Name = m.Name
		if m.selected {
			record.Protect, record.OnDelete = m.Protect, m.OnDelete
		}
		if record.Name != m.recorded.Name || record.Protect != m.recorded.Protect || record.OnDelete != m.recorded.OnDelete {
			if err := e.ledger.put(ctx, record); err != nil {
				return err
			}
		}
	}
	if len(e.guard.orphans) == 0 {
		return nil
	}
	dependents := dependentsOf(e.ledger.all())
	for _, orphan := range e.guard.orphans {
		if err := e.ledger.put(ctx, outlasting(*orphan, dependents)); err != nil {
			return err
		}
	}
	return nil
}

// outlasting returns a record that remembers everything downstream of it. Those
// nodes drop their edges one by one, over several runs if some fail.
func outlasting(record state.Record, dependents map[string][]string) state.Record {
	downstream := reach(dependents[record.ID], func(id string) []string { return dependents[id] })
	record.Outlasts = slices.DeleteFunc(data.Union(record.Outlasts, sortedKeys(downstream)), func(id string) bool { return id == record.ID })
	return record
}

// dependentsOf inverts the recorded edges.
func dependentsOf(records []*state.Record) map[string][]string {
	dependents := map[string][]string{}
	for _, record := range records {
		for _, id := range data.Union(record.Needs, record.Hosts) {
			dependents[id] = append(dependents[id], record.ID)
		}
	}
	return dependents
}
