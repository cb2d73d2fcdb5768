package run

import (
	"context"
	"slices"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
)

// Plan returns what Up would do, and writes nothing. The error lists the nodes that
// could not be planned and what would forbid the run; a report comes with it when
// there is one to show. With save, and no error, saved is the content of a plan
// file, sealed as the state is.
func Plan(ctx context.Context, config Config, save bool) (report *plan.Report, saved []byte, err error) {
	err = config.with(ctx, purpose{}, func(p *parts) error {
		v, err := p.newPreview()
		if err != nil {
			return err
		}
		defer v.close()
		forbidden := v.run(ctx, true)
		if v.plan == nil {
			return forbidden
		}
		report = v.plan.Report()
		if err = withPlanningErrors(report, forbidden); err == nil && save {
			saved, err = v.save()
		}
		return err
	})
	return report, saved, err
}

func (v *preview) save() ([]byte, error) {
	saved, sources := *v.plan, map[string]string{}
	saved.Steps = slices.Clone(saved.Steps)
	for i, step := range saved.Steps {
		if step.Removes() {
			continue
		}
		replay, err := v.answer(step.Node).replay()
		if err != nil {
			return nil, problem.Locate(v.Env, step.Node, err)
		}
		saved.Steps[i].Replay, sources[step.Node] = replay, v.declarations[step.Node].Digest
	}
	text, err := v.planner.Save(&saved, sources, v.TrustState)
	if err != nil {
		return nil, err
	}
	return v.store.Seal(text)
}
