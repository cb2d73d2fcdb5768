package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/state"
)

// Forget drops a node's record, or that of its deposed object, and leaves what it
// made. It says what follows from that, and then calls confirm. The environment's
// nodes are not read.
func Forget(ctx context.Context, config Config, node string, deposed bool, confirm func() error) error {
	return config.with(ctx, purpose{lock: "orchestrate state forget", fromState: true}, func(p *parts) error {
		record, err := p.state.Find(node, deposed)
		if err != nil {
			return err
		}
		if record.Protect {
			return fmt.Errorf("%s: it is protected, and forgetting it would end that; "+
				"declare it with `protect: false` and run `up` first", node)
		}
		dependents := slices.DeleteFunc(p.state.Sorted(), func(other *state.Record) bool {
			return !slices.Contains(other.Needs, record.ID) && !slices.Contains(other.Hosts, record.ID)
		})
		p.warnOfForgetting(ctx, record, dependents)
		if err := confirm(); err != nil {
			return err
		}
		planned := &plan.Plan{Prune: true, Steps: []plan.Step{{
			Op: plan.Forget, Record: record.ID, Node: record.Name, Kind: record.Kind, Removal: plan.Removal{Deposed: deposed},
		}}}
		if err := p.recorded(ctx, history.Config{Command: "state forget"}, planned, func() error { return p.forget(ctx, record, dependents) }); err != nil {
			return err
		}
		p.User.Note(fmt.Sprintf("Forgot %s. Nothing was destroyed, and `down` will leave what it made.", node))
		if where, ok := p.store.StorageInUse(ctx, record.ID); ok && !deposed {
			p.User.Note(fmt.Sprintf("Its Terraform state stays in %s, where a node named %s finds it again.", where, node))
		}
		return nil
	})
}

func (p *parts) forget(ctx context.Context, record *state.Record, dependents []*state.Record) error {
	if err := p.history.Begin(ctx); err != nil {
		return err
	}
	for _, dependent := range dependents {
		if err := p.executor.State.Put(ctx, bypassing(*dependent, record)); err != nil {
			return err
		}
	}
	err := p.executor.State.Forget(ctx, record)
	if err == nil {
		p.history.Event(event.Event{Node: record.Name, Deposed: record.Deposed, Event: event.Forgotten})
	}
	return err
}

func (p *parts) warnOfForgetting(ctx context.Context, record *state.Record, dependents []*state.Record) {
	if record.Phase != state.Healthy {
		p.User.Note(fmt.Sprintf("The last operation on %s did not finish (%s), so it may be partly there.", record.Name, record.Phase))
	}
	if record.HasLiveJob() {
		p.warnOfForgettingJob(record.Job)
		record = new(*record)
		record.Job = nil
	}
	// This command is the way out when nothing else works, so even a refusal only warns.
	if kept := p.listKept(ctx, record); kept.Err != nil {
		p.User.Note(fmt.Sprintf("warning: %s: %v", record.Name, kept.Err))
	}
	var names []string
	for _, dependent := range dependents {
		names = append(names, dependent.Name)
	}
	if len(names) > 0 {
		p.User.Note(fmt.Sprintf("These depend on %s and stay recorded: %s.", record.Name, strings.Join(slices.Compact(names), ", ")))
	}
}

// bypassing gives a dependent the edges of a node that is about to be forgotten,
// so that it is still deleted before what it needed through that node.
func bypassing(dependent state.Record, forgotten *state.Record) state.Record {
	merge := func(a, b []string) []string {
		return slices.DeleteFunc(data.Union(a, b), func(id string) bool { return id == dependent.ID })
	}
	dependent.Needs = merge(dependent.Needs, forgotten.Needs)
	if slices.Contains(dependent.Hosts, forgotten.ID) {
		dependent.Hosts = merge(dependent.Hosts, forgotten.Hosts)
	}
	return dependent
}
