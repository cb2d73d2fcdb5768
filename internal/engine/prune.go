package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// previewOrphans plans the deletion of each selected orphan.
func (e *Engine) previewOrphans(forbidden *refusals) []*NodePlan {
	var plans []*NodePlan
	bystanders := e.bystanders()
	for _, orphan := range dependentsFirst(e.orphans) {
		because := "it has left the file"
		if orphan.Retired {
			if m := e.members[orphan.Name]; m != nil && m.preview != nil && m.preview.decision != nil && m.preview.decision.prior == orphan {
				continue
			}
			because = "it was replaced, and its old object is still there"
		}
		plan := removalPlan(orphan, nil, because)
		plan.NeedsPrune = !e.Prune
		if err := e.guard.mayDelete(orphan, plan.Keep); err != nil && e.Prune {
			forbidden.add(orphan.Name, err)
		} else if err != nil {
			plan.Warnings = []string{err.Error()}
		}
		if users := bystanders[orphan.ID]; len(users) > 0 {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"it stays for now, because the selection leaves out what depends on it (%s); add that with --target", summarise(users)))
		}
		plans = append(plans, plan)
	}
	for _, m := range e.order {
		// A change of kind is a replacement even if the node cannot be planned yet.
		if m.preview.decision == nil && m.preview.report.Action == nodes.Replace {
			forbidden.add(m.Name, e.guard.mayDelete(m.recorded, m.preview.report.Keep))
		}
	}
	return plans
}

// bystanders maps a record's ID to the names of its dependents that this run
// will neither update nor delete.
func (e *Engine) bystanders() map[string][]string {
	declared, chosen := e.declared(), map[string]bool{}
	for _, orphan := range e.orphans {
		chosen[orphan.ID] = true
	}
	users := map[string][]string{}
	for _, record := range e.ledger.all() {
		if m := declared[record.ID]; chosen[record.ID] || m != nil && m.selected {
			continue
		}
		for _, id := range record.Needs {
			users[id] = append(users[id], record.Name)
		}
	}
	return users
}

// prune deletes the selected orphans, and the objects replaced in this run.
func (e *Engine) prune(ctx context.Context) bool {
	declared, records := e.declared(), e.ledger.all()
	chosen := map[string]bool{}
	for _, orphan := range e.orphans {
		chosen[orphan.ID] = true
	}
	doomed := slices.DeleteFunc(slices.Clone(records), func(record *state.Record) bool {
		if record.Retired && e.members[record.Name] != nil {
			return !e.members[record.Name].selected
		}
		return !chosen[record.ID] || declared[record.ID] != nil
	})
	if !e.Prune {
		for _, record := range doomed {
			about := Event{Node: record.Name, Kind: record.Kind, Retired: record.Retired, Event: Queued, Action: nodes.Delete}
			e.emit(about)
			e.skipper(about)(NotPruned, "no longer in the file; `up --prune` deletes it")
		}
		return true
	}
	dependents := dependentsOf(records)
	return e.removeAll(ctx, doomed, func(record *state.Record) string {
		return e.holdOn(record, declared, dependents[record.ID])
	})
}

// holdOn says why an orphan must stay for now, if it must.
func (e *Engine) holdOn(orphan *state.Record, declared map[string]*member, dependents []string) string {
	for _, id := range dependents {
		if user := e.ledger.get(id); user != nil && slices.Contains(user.Needs, orphan.ID) {
			return user.Name + " still depends on it"
		}
	}
	for _, id := range orphan.Outlasts {
		m, user := declared[id], e.ledger.get(id)
		if m == nil && user != nil && user.Retired {
			m = e.members[user.Name]
		}
		if m != nil && !m.settled && (m.selected || user == nil || user.Phase != state.Healthy) {
			return m.Name + " depended on it, and is not healthy without it yet"
		}
	}
	for _, m := range e.order {
		switch {
		case m.settled:
		case orphan.Retired && m.Name == orphan.Name:
			return "its replacement is not healthy yet"
		case !orphan.Retired && m.id == "" && m.Kind == orphan.Kind:
			// Until the new node has been planned, its claims are not known.
			return fmt.Sprintf("%s did not run, and may be this node under a new name", m.Name)
		}
	}
	return ""
}
