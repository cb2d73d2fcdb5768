package terraform

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// planned is a Plan's private part.
type planned struct {
	node *node
	plan *tf.Plan
	// outputs are the plan's, until Apply replaces them.
	outputs nodes.Values
}

func private(plan *nodes.Plan) (*planned, error) {
	p, ok := plan.Private.(*planned)
	if !ok {
		return nil, errors.New("the plan was not made by the terraform driver")
	}
	return p, nil
}

func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := d.load(ctx, req)
	if err != nil {
		return nil, err
	}
	// Only now are a downloaded module, and every input, at hand.
	declared, err := n.validate()
	if err != nil {
		return nil, err
	}
	found, err := d.planModule(ctx, n)
	if err == nil {
		err = d.checkFounder(req, found.Record.Lineage)
	}
	if err != nil {
		return nil, err
	}
	// A module may have only outputs, which its state then has already.
	exists := len(found.Resources) > 0 || !found.Changed && len(found.Outputs.Data) > 0
	plan := &nodes.Plan{
		Action: nodes.None, Adopt: found.Adopt || req.Prior == nil && exists,
		Changes: found.Changes, Outputs: found.Outputs, Claims: found.Claims,
		Notes: found.Notes, Warnings: slices.Concat(declared.Warnings, found.Warnings),
		Memo: n.encodeMemo(found.Record), Source: n.module.Source.Archive, Replay: found.Replay, Instant: true,
		Private: &planned{node: n, plan: found, outputs: found.Outputs},
	}
	switch {
	case req.Prior == nil && !plan.Adopt:
		plan.Action = nodes.Create
	case found.Changed:
		plan.Action = nodes.Update
	case req.Prior != nil && !req.Prior.Unfinished:
		plan.Changes = outputDrift(req.Prior.Outputs, found.Outputs)
	}
	if plan.Action != nodes.None && n.memo.Pin.Version != "" {
		plan.Notes = append(plan.Notes, "module version "+n.memo.Pin.Version)
	}
	return plan, nil
}

func (d *driver) planModule(ctx context.Context, n *node) (*tf.Plan, error) {
	req := n.module.Request
	replace, err := tf.Replacements(req.Rerun)
	if err != nil {
		return nil, err
	}
	options := tf.PlanOptions{Details: req.Preview, Reviewed: req.Reviewed, Rerun: len(req.Rerun) > 0, Replace: replace}
	// Rewritten says nothing about a node that has no record.
	if first, ok := d.readingsOf(req.ID); ok && (req.Prior == nil || len(req.Rewritten) > 0) {
		options.BeforeUpstream = &first
	}
	found, err := n.module.Plan(ctx, options)
	if err == nil && found.Replay != nil {
		d.learn(recollection{Readings: map[string]tf.Readings{req.ID: found.Readings}})
	}
	return found, err
}

// checkFounder refuses a state that another node began earlier in this command.
func (d *driver) checkFounder(req *nodes.Request, lineage string) error {
	if founder, ok := d.founderOf(lineage); ok && founder.Environment == req.Environment && founder.ID != req.ID {
		return nodes.Refuse(nil, "node %q has just made the Terraform state that this node's backend leads to "+
			"(lineage %s); give each node a state of its own", founder.Node, lineage)
	}
	return nil
}

// outputDrift lists the outputs that an apply by someone else has changed.
// Secret ones are left out, because a token that rotates is no change.
func outputDrift(recorded, live nodes.Values) []nodes.Change {
	var changes []nodes.Change
	for _, name := range slices.Sorted(maps.Keys(recorded.Data)) {
		now, exists := live.Data[name]
		if exists && !data.Equal(recorded.Data[name], now) && !recorded.IsSecret(name) && !live.IsSecret(name) {
			changes = append(changes, nodes.Change{
				Path: nodes.Path{"outputs", name}.String(), Op: nodes.Modify, From: recorded.Data[name], To: now,
				Drift: true, Detail: "applied outside orchestrate",
			})
		}
	}
	return changes
}
