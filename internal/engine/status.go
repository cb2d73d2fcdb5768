package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Status probes every node and orphan once, and writes nothing.
func (e *Engine) Status(ctx context.Context) ([]NodeStatus, error) {
	for _, node := range e.Env.Nodes {
		m := e.members[node.Name]
		e.order = append(e.order, m)
		if m.recorded != nil {
			m.outputs = &m.recorded.Provided
		}
	}
	rows := make([]NodeStatus, 0, len(e.order)+len(e.orphans))
	probe := func(row NodeStatus, record *state.Record, m *member) *task {
		rows = append(rows, row)
		result := &rows[len(rows)-1]
		return &task{skip: func(SkipReason, string) {}, run: func(ctx context.Context) bool {
			result.Health, result.Message = e.health(ctx, record, m)
			return true
		}}
	}
	tasks := e.tasks(func(m *member) *task { return probe(NodeStatus{Name: m.Name, Kind: m.Kind}, m.recorded, m) })
	for _, orphan := range e.orphans {
		tasks = append(tasks, probe(NodeStatus{Name: orphan.Name, Kind: orphan.Kind, Orphan: true}, orphan, nil))
	}
	(&walk{parallel: e.Parallel}).run(ctx, tasks)
	return rows, ctx.Err()
}

func (e *Engine) health(ctx context.Context, record *state.Record, m *member) (Health, string) {
	if record == nil {
		return IsAbsent, "not applied yet; run `orchestrate up`"
	}
	defer e.log(record.ID).release()
	err := within(ctx, min(timeout(record), shelfLife)+leastPlanTime, func(ctx context.Context) error { return e.probe(ctx, record, m) })
	if err != nil {
		return IsUnhealthy, e.Masker.Mask(err.Error())
	}
	return IsHealthy, ""
}

func (e *Engine) probe(ctx context.Context, record *state.Record, m *member) error {
	switch record.Phase {
	case state.Applying:
		return errors.New("a change is under way, or did not finish; `orchestrate up` finishes it")
	case state.Deleting:
		return errors.New("its deletion is under way, or did not finish")
	}
	driver, err := e.Kinds.driver(record.Kind)
	if err != nil {
		return err
	}
	return e.reachRecorded(ctx, record, m, func(req *nodes.Request) error {
		outputs, err := driver.Await(ctx, req, nil)
		if err != nil || m == nil || m.Kind != record.Kind {
			return err
		}
		outputs = e.learn(outputs)
		e.setOutputs(m, &outputs)
		result, err := evaluate(e.Env, e.Kinds, m.Name, e.known())
		if err != nil {
			return fmt.Errorf("evaluating its checks: %w", err)
		}
		e.Masker.AddValues(result.Checks)
		return e.runChecks(ctx, req, result.Checks)
	})
}
