package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/plan"
)

// PlanDown returns what Down would do, and writes nothing. The error lists what is
// protected, and what could not be listed; a report comes with it when there is one
// to show.
func PlanDown(ctx context.Context, config Config) (report *plan.Report, err error) {
	err = config.with(ctx, purpose{fromState: true}, func(p *parts) error {
		_, planned, err := p.previewDown(ctx)
		if planned == nil {
			return err
		}
		report = planned.Report()
		for _, step := range planned.Steps {
			if step.Open {
				err = errors.Join(err, fmt.Errorf("%s: the plan is incomplete, since what the node holds cannot be listed", step.Node))
			}
		}
		return err
	})
	return report, err
}

// Down shows the plan, gets it approved, and removes the targets and all that
// depends on them, or everything.
func Down(ctx context.Context, config Config) error {
	return config.with(ctx, purpose{lock: "orchestrate down", fromState: true}, func(p *parts) error {
		if err := p.attach(ctx, p.concernedByDown); err != nil {
			return err
		}
		planner, planned, err := p.previewDown(ctx)
		if err != nil {
			return err
		}
		if len(planned.Steps) == 0 {
			p.User.Note(fmt.Sprintf("Nothing to destroy: %s records no such node.", p.store))
			return nil
		}
		if err := p.User.Review(ctx, planned.Report(), !p.Yes); err != nil {
			return err
		}
		r := remover{parts: p, planner: planner, approval: planner.Approve(planned, !p.Yes), tally: &tally{}}
		return p.recorded(ctx, history.Config{Command: "down"}, planned, func() error {
			return r.tally.outcome(ctx, r.removeAll(ctx, planned.Steps, func(plan.Step) string { return "" }))
		})
	})
}

func (p *parts) previewDown(ctx context.Context) (*plan.Planner, *plan.Plan, error) {
	planner, err := plan.ForDown(p.records, p.Options.Options, p.Masker)
	if err != nil {
		return nil, nil, err
	}
	doomed, err := planner.Doomed()
	if err != nil {
		return nil, nil, err
	}
	contents := p.listAll(ctx, doomed)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	planned, err := planner.Down(contents)
	return planner, planned, err
}
