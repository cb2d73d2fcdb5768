package terraform

import (
	"context"

	"github.com/orchestrate/orchestrate/nodes"
)

func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	p, err := private(plan)
	if err != nil {
		return err
	}
	// The engine has recorded the plan's memo.
	p.node.module.Request, p.node.module.Record = req, p.plan.Record
	p.outputs, err = p.node.module.Apply(ctx, p.plan)
	plan.Claims = p.plan.Claims
	if lineage := p.node.module.Record.Lineage; lineage != "" && p.plan.Record.Lineage == "" {
		d.learn(recollection{Founders: map[string]founder{lineage: {req.Environment, req.ID, req.Node}}})
	}
	return err
}
