package kubernetes

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/nodes"
)

// Apply writes the objects that differ. Await prunes those that left.
func (d driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, err := kind.Private[work](plan)
	if err != nil {
		return err
	}
	if err := w.target.Cluster.Confirm(ctx, req, w.target.Header.Cluster); err != nil {
		return err
	}
	if err := w.objects.Under(req).Write(ctx); err != nil {
		return err
	}
	return kind.Save(req, w.written())
}
