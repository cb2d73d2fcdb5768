package kubernetes

import (
	"context"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// Await waits until every object is healthy, and then prunes.
func (d driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan == nil {
		return d.probe(ctx, req)
	}
	w, err := kind.Private[work](plan)
	if err != nil {
		return nodes.Values{}, err
	}
	planned := w.objects.Under(req)
	values, err := planned.Settle(ctx, planned.After(), func(inventory []objects.Entry, _ bool) error {
		return kind.SaveChanged(req, w.written(), memo{w.target.Header, inventory})
	})
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req), nil
}

func (d driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	target, err := d.OpenProbe(ctx, req)
	if err != nil {
		return nodes.Values{}, err
	}
	values, err := newSet(target.Cluster, req).Probe(ctx, target.Recorded.Objects)
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req), nil
}
