// Package terraform is the kind of node that applies a Terraform or OpenTofu
// root module.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// New returns the driver for one command. It reads or downloads each module
// once, however many nodes use it.
func New() nodes.Driver { return &driver{} }

type driver struct {
	// sources are keyed by directory or address.
	sources await.Once[string, download]
}

// planned is a Plan's private part.
type planned struct {
	node *node
	plan *tf.Plan
	// outputs are the plan's, until Apply replaces them.
	outputs nodes.Values
}

func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	n, err := newNode(req)
	if err != nil || !req.Inputs.IsKnown("source") {
		return nodes.Declaration{}, err
	}
	if !n.local {
		files, err := n.readVarFiles()
		return nodes.Declaration{Digest: data.Digest(files)}, err
	}
	if err := d.loadLocal(n); err != nil {
		return nodes.Declaration{}, err
	}
	return n.validate()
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
	found, err := n.module.Plan(ctx, tf.PlanOptions{Details: req.Preview})
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{
		Action: nodes.None, Adopt: req.Prior == nil && len(found.Resources) > 0,
		Changes: found.Changes, Outputs: found.Outputs, Claims: found.Claims,
		Notes: found.Notes, Warnings: slices.Concat(declared.Warnings, found.Warnings),
		Memo: n.encodeMemo(found.Record), Source: n.module.Source.Archive,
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

func (*driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	p, err := private(plan)
	if err != nil {
		return err
	}
	// The engine has recorded the plan's memo.
	p.node.module.Request, p.node.module.Record = req, p.plan.Record
	p.outputs, err = p.node.module.Apply(ctx, p.plan)
	return err
}

func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan == nil {
		return d.probe(ctx, req)
	}
	p, err := private(plan)
	if err != nil {
		return nodes.Values{}, err
	}
	return p.outputs, nil
}

func private(plan *nodes.Plan) (*planned, error) {
	p, ok := plan.Private.(*planned)
	if !ok {
		return nil, errors.New("the plan was not made by the terraform driver")
	}
	return p, nil
}

// probe reads the stored state, with the module that was applied.
func (d *driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	if req.Prior == nil {
		return nodes.Values{}, errors.New("it has not been applied")
	}
	n, err := newNode(req)
	if err == nil {
		err = n.loadRecorded(ctx)
	}
	if err != nil {
		return nodes.Values{}, err
	}
	state, err := n.module.State(ctx)
	switch {
	case err != nil:
		return nodes.Values{}, err
	case len(state.Tainted) > 0:
		return nodes.Values{}, fmt.Errorf("tainted: %s; run up", strings.Join(state.Tainted, ", "))
	case n.memo.State.Applied == "":
		return nodes.Values{}, errors.New("its last apply did not finish; run up")
	case len(state.Resources) == 0 && n.memo.State.Contents != "":
		return nodes.Values{}, errors.New("its resources were destroyed outside orchestrate; run up")
	}
	return state.Outputs, nil
}

func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := d.load(ctx, req)
	if err != nil {
		return err
	}
	return n.module.Destroy(ctx)
}
