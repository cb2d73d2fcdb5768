package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/schedule"
	"github.com/orchestrate/orchestrate/internal/state"
)

// Status probes every node and leftover once, and writes nothing.
func Status(ctx context.Context, config Config) (rows []event.Status, err error) {
	err = config.with(ctx, purpose{fromState: true}, func(p *parts) error {
		seen, index := newProgress(nil), map[string]int{}
		rows = []event.Status{}
		for i, node := range p.Env.Nodes {
			rows, index[node.Name] = append(rows, event.Status{Name: node.Name, Kind: node.Kind}), i
			if record := p.records.Of(node.Name); record != nil {
				seen.set(node.Name, result{outputs: &record.Provided})
			}
		}
		tasks := nodeTasks(p.Env.Nodes, func(ctx context.Context, node *graph.Node) {
			p.health(ctx, p.records.Of(node.Name), seen, &rows[index[node.Name]])
		})
		for _, record := range p.records.Undeclared() {
			i := len(rows)
			rows = append(rows, event.Status{Name: record.Name, Kind: record.Kind, Orphan: true})
			tasks = append(tasks, &schedule.Task{Name: record.Name, Run: func(ctx context.Context) bool {
				p.health(ctx, record, seen, &rows[i])
				return true
			}})
		}
		schedule.Run(ctx, tasks, p.Parallel, "")
		return ctx.Err()
	})
	return rows, err
}

func (p *parts) health(ctx context.Context, record *state.Record, seen *progress, row *event.Status) {
	if record == nil {
		row.Health, row.Message = event.IsAbsent, "not applied yet; run `orchestrate up`"
		return
	}
	row.Health = event.IsHealthy
	if err := runner.Safely(func() error { return p.probe(ctx, record, seen) }); err != nil {
		row.Health, row.Message = event.IsUnhealthy, p.Masker.Mask(err.Error())
	}
}

func (p *parts) probe(ctx context.Context, record *state.Record, seen *progress) error {
	switch record.Phase {
	case state.Applying:
		return errors.New("a change is under way, or did not finish; `orchestrate up` finishes it")
	case state.Deleting:
		return errors.New("its deletion is under way, or did not finish")
	}
	route, node := p.credentials.Route(ctx, record), p.records.Declared(record.ID)
	limit := min(runner.Timeout(record), placement.MaxAge) + runner.LeastPlanTime
	return runner.Within(ctx, limit, func(ctx context.Context) error {
		return route.Try(func(call runner.Call) error {
			outputs, err := p.executor.Runner.Probe(ctx, call)
			if err != nil || node == nil || node.Kind != record.Kind {
				return err
			}
			seen.set(node.Name, result{outputs: &outputs})
			_ = p.values.Secrets.Need(ctx, node.Secrets...) // A check that lacks one says so.
			result, err := p.values.Result(node.Name, seen.outputs)
			if err != nil {
				return fmt.Errorf("evaluating its checks: %w", err)
			}
			return p.executor.Check(ctx, call, result.Checks)
		})
	})
}
