package kudocontroller

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/nodes"
)

// Apply removes what a former installation left, and writes the objects that differ.
func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, err := kind.Private[work](plan)
	if err != nil {
		return err
	}
	if err := w.target.Cluster.Confirm(ctx, req, w.target.Header.Cluster); err != nil {
		return err
	}
	planned := w.objects.Under(req)
	// Two controllers must never run at once, so a former one goes first.
	if err := planned.Prune(ctx, nil); err != nil {
		return err
	}
	if err := planned.Write(ctx); err != nil {
		return err
	}
	return kind.Save(req, w.memo(w.objects.After()))
}
