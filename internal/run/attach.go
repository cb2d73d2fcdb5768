package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/schedule"
	"github.com/orchestrate/orchestrate/internal/state"
)

// attach waits for the Jobs that an earlier run left at work on the records that concern this
// one, and records how they ended. The run then starts from that state. A node whose Job cannot
// be reached fails at its turn.
func (p *parts) attach(ctx context.Context, concerned func() ([]*state.Record, error)) error {
	if !slices.ContainsFunc(p.state.Sorted(), (*state.Record).HasLiveJob) {
		return nil
	}
	records, err := concerned()
	if err != nil {
		return err
	}
	var tasks []*schedule.Task
	for _, record := range slices.DeleteFunc(records, func(record *state.Record) bool { return !record.HasLiveJob() }) {
		tasks = append(tasks, &schedule.Task{Name: record.Name, Run: func(ctx context.Context) bool {
			if err := runner.Safely(func() error { return p.attachTo(ctx, record) }); err != nil {
				p.User.Note(fmt.Sprintf("warning: %s: %v", record.Name, err))
			}
			return true
		}})
	}
	if schedule.Run(ctx, tasks, max(len(tasks), 1), ""); ctx.Err() != nil || len(tasks) == 0 {
		return ctx.Err()
	}
	now := *p.state
	now.Serial++ // A plan that was saved meanwhile knew nothing of this.
	now.Records = maps.Clone(now.Records)
	for id := range now.Records {
		if now.Records[id] = p.executor.State.Get(id); now.Records[id] == nil {
			delete(now.Records, id)
		}
	}
	return p.match(&now, p.session)
}

func (p *parts) concernedByUp() ([]*state.Record, error) {
	planner, err := plan.ForUp(p.records, p.Options.Options, p.Masker)
	if err != nil {
		return nil, err
	}
	return planner.Concerned(), nil
}

func (p *parts) concernedByDown() ([]*state.Record, error) {
	planner, err := plan.ForDown(p.records, p.Options.Options, p.Masker)
	if err != nil {
		return nil, err
	}
	return planner.Doomed()
}

func (p *parts) attachTo(ctx context.Context, found *state.Record) error {
	name, record := "Job "+found.Job.Namespace+"/"+found.Job.Name, *found
	p.User.Note(fmt.Sprintf("%s: attaching to %s, which an earlier run left at its %s.", record.Name, name, found.Job.Op))
	defer p.User.Planning(record.Name, "", true)
	host := p.executor.Host(ctx, &record)
	host.Progress = func(step string) { p.User.Planning(record.Name, step, false) }
	host.Warn = func(text string) { p.User.Note(fmt.Sprintf("warning: %s: %s", record.Name, text)) }
	host.Progress("waiting for " + name)
	return p.credentials.Route(ctx, found).Try(func(call runner.Call) error {
		report, succeeded, err := p.jobs.Attach(ctx, call, host)
		if err != nil {
			return fmt.Errorf("attaching to %s: %w", name, err)
		}
		if p.User.Note(fmt.Sprintf("%s: %s has ended: %s.", record.Name, name, report)); !succeeded {
			return p.executor.State.Put(ctx, record)
		}
		if found.Job.Op == string(wire.Delete) {
			return p.executor.State.Remove(ctx, record.ID)
		}
		record.Phase = state.Applied
		return p.executor.State.Put(ctx, record)
	})
}

func (p *parts) warnOfForgettingJob(job *state.Job) {
	p.User.Note(fmt.Sprintf("Job %s/%s at %s may still be at its %s. The next `up` or `down` that uses that namespace interrupts it, "+
		"and any other may write beside it. To let it finish, run `up` first.", job.Namespace, job.Name, job.Server, job.Op))
}

// ForgetJob gives up on the Job that a node's record names, so that no run waits for it.
func ForgetJob(ctx context.Context, config Config, node string, deposed bool, confirm func() error) error {
	return config.with(ctx, purpose{lock: "orchestrate state forget", fromState: true}, func(p *parts) error {
		found, err := p.state.Find(node, deposed)
		if err != nil {
			return err
		}
		if !found.HasLiveJob() {
			return errors.New(node + ": state names no Job that may be at work on it")
		}
		record, job := *found, *found.Job
		p.warnOfForgettingJob(found.Job)
		if err := confirm(); err != nil {
			return err
		}
		job.Key, job.Lost, record.Job = "", "it was forgotten", &job
		return p.executor.State.Put(ctx, record)
	})
}
