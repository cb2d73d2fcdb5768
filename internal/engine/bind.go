package engine

import (
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// bind gives each node its record, following movedFrom, and finds the orphans.
func (e *Engine) bind() error {
	records := e.ledger.all()
	unbound := map[string]*state.Record{}
	for _, record := range records {
		if !record.Retired {
			unbound[record.Name] = record
		}
	}
	e.members = make(map[string]*member, len(e.Env.Nodes))
	var errs []error
	for _, node := range e.Env.Nodes {
		m := &member{Node: node, warnings: e.Checked[node.Name].Warnings, recorded: unbound[node.Name]}
		e.members[node.Name] = m
		if former := unbound[node.MovedFrom]; node.MovedFrom != "" && former != nil {
			if m.recorded != nil {
				errs = append(errs, problem(e.Env, node.Name, nodes.Path{"movedFrom"},
					"state records both this node and %q, so one cannot become the other; remove movedFrom, or drop one with `orchestrate state forget`", node.MovedFrom))
			}
			m.recorded = former
		}
		if m.recorded != nil {
			m.id = m.recorded.ID
			delete(unbound, m.recorded.Name)
		}
	}
	for _, record := range records {
		if record.Retired || unbound[record.Name] == record {
			e.orphans = append(e.orphans, record)
		}
	}
	return errors.Join(errs...)
}

// problem is an error at a field of a node.
func problem(env *graph.Env, node string, field nodes.Path, format string, args ...any) error {
	return &graph.Error{Pos: env.Position(node, field), Node: node, Message: fmt.Sprintf(format, args...)}
}
