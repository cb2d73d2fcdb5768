package run

import (
	"context"
	"fmt"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Exec calls command in the context of a node, under the state's lock. That is the
// node as the file has it now, given the recorded outputs, or else as it is recorded.
// With deposed it is the object that the node has replaced.
func Exec(ctx context.Context, config Config, name string, deposed bool, command func(nodes.Shell) error) error {
	return config.with(ctx, purpose{lock: "orchestrate exec", fromState: true}, func(p *parts) (err error) {
		node, record := p.Env.Node(name), p.records.Of(name)
		if node == nil || deposed {
			node = nil
			if record, err = p.state.Find(name, deposed); err != nil {
				return err
			}
		}
		if record != nil && record.HasLiveJob() {
			p.User.Note(fmt.Sprintf("warning: %s: Job %s/%s may still be at work on it", name, record.Job.Namespace, record.Job.Name))
		}
		started := false
		enter := func(call runner.Call) error {
			host := runner.Host{Warn: func(text string) { p.User.Note(fmt.Sprintf("warning: %s: %s", name, text)) }}
			host.Progress = func(step string) { p.User.Planning(name, step, false) }
			return p.jobs.Exec(ctx, call, host, func(shell nodes.Shell) error {
				p.User.Planning(name, "", true)
				if err := p.distrust(ctx, record); err != nil {
					return err
				}
				started = true
				return command(shell)
			})
		}
		if err = p.reach(ctx, node, record, enter); err != nil && !started {
			return problem.Locate(p.Env, name, err)
		}
		return err
	})
}

// reach calls enter for a node, which may be nil, or for its record, which may too.
func (p *parts) reach(ctx context.Context, node *graph.Node, record *state.Record, enter func(runner.Call) error) error {
	if node == nil || record != nil && record.Kind != node.Kind {
		return p.credentials.Route(ctx, record).Try(enter)
	}
	if err := p.values.Secrets.Need(ctx, node.Secrets...); err != nil {
		p.User.Note(fmt.Sprintf("warning: %v", err))
	}
	inputs, err := p.values.Inputs(node.Name, p.recordedOutputs)
	if err == nil && !inputs.IsKnown() {
		err = nodes.Refuse(inputs.Unknown[0], "%s is not known: it needs an output that is not recorded, "+
			"or a secret that cannot be read; run up for what the node needs", inputs.Unknown[0])
		if record != nil {
			p.User.Note(fmt.Sprintf("Note: %s is not known, so %s is used as it was last applied.", inputs.Unknown[0], node.Name))
			return p.reach(ctx, nil, record, enter)
		}
	}
	if err == nil {
		_, err = p.values.Validate(ctx, node, inputs)
	}
	if err != nil {
		return err
	}
	call := runner.Call{Kind: node.Kind, ID: p.records.NewID(node), Node: node.Name, Prior: record}
	if record != nil {
		call.ID = record.ID
	}
	origins := p.credentials.Origins(node, inputs, func(name string) (string, nodes.Values) {
		if upstream := p.records.Of(name); upstream != nil {
			return upstream.ID, upstream.Provided
		}
		return "", nodes.Values{}
	})
	var stale error
	call.Inputs, stale = p.credentials.Renew(ctx, inputs, origins)
	if err = enter(call); record != nil && placement.RefusesCluster(err) {
		p.User.Note(fmt.Sprintf("Note: the file's cluster is not the one that %s is recorded in, so that one is tried.", node.Name))
		return p.reach(ctx, nil, record, enter)
	}
	return placement.Explain(err, stale)
}

// distrust makes the next run look at a node even with --refresh=false, and outdates
// every saved plan.
func (p *parts) distrust(ctx context.Context, record *state.Record) error {
	if record == nil {
		return nil
	}
	touched := *record
	touched.Commands++
	return p.executor.State.Put(ctx, touched)
}
