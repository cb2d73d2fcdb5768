package terraform

import (
	"context"

	"github.com/orchestrate/orchestrate/nodes"
)

func (d *driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := d.newNode(req)
	if err == nil && req.OnDelete != nodes.Keep {
		n, err = d.load(ctx, req)
	}
	if err != nil {
		return nil, err
	}
	found, err := n.module.PlanDestroy(ctx)
	if err != nil {
		return nil, err
	}
	return &nodes.Plan{Action: nodes.Delete, Changes: found.Changes, Warnings: found.Warnings}, nil
}

func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := d.load(ctx, req)
	if err != nil {
		return err
	}
	return n.module.Destroy(ctx)
}
