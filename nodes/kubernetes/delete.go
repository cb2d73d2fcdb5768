package kubernetes

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/nodes"
)

// PlanDelete lists the inventory's live objects.
func (d driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if recorded, err := d.Read(req); err != nil {
		return nil, err
	} else if len(recorded.Objects) == 0 {
		return &nodes.Plan{Action: nodes.Delete}, nil
	}
	return d.ListDeletion(ctx, req, func(target *kind.Target[memo]) (*nodes.Plan, error) {
		deletion, err := newSet(target.Cluster, req).PlanDeletion(ctx, target.Recorded.Objects)
		if err != nil {
			return nil, err
		}
		return &nodes.Plan{Changes: deletion.Changes(), Warnings: deletion.Warnings()}, nil
	})
}

// Delete destroys the objects that the node made, and disowns those that are kept.
// With an empty inventory it needs no cluster.
func (d driver) Delete(ctx context.Context, req *nodes.Request) error {
	if recorded, err := d.Read(req); err != nil || len(recorded.Objects) == 0 {
		return err
	}
	target, err := d.OpenRecorded(ctx, req)
	if target == nil {
		return err
	}
	deletion, err := newSet(target.Cluster, req).PrepareDeletion(ctx, target.Recorded.Objects)
	if err != nil {
		return err
	}
	return deletion.Run(ctx)
}
