package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// Await waits until every object of the release is healthy, and then prunes.
func (d driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan == nil {
		return d.probe(ctx, req)
	}
	w, err := kind.Private[work](plan)
	if err != nil {
		return nodes.Values{}, err
	}
	rc, sound := w.client(req), false
	values, err := w.objects.Under(req).Settle(ctx, w.after.Objects, func(inventory []objects.Entry, healthy bool) error {
		settled := w.after
		if settled.Objects = slices.Concat(inventory, objects.Except(w.objects.Existing(), inventory)); healthy {
			settled.Healthy, sound = w.revision, true
		}
		return kind.SaveChanged(req, w.written(), settled)
	})
	if err != nil && !sound {
		err = w.rollBack(ctx, rc, err)
	}
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req, w.after, w.chart.metadata, w.revision), nil
}

func (d driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	target, err := d.OpenProbe(ctx, req)
	if err != nil {
		return nodes.Values{}, err
	}
	rc := recordedRelease(target, req)
	past, err := rc.history(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	last := past.last()
	if last == nil {
		return nodes.Values{}, errors.New("the release is not installed")
	}
	if !past.isDeployed() {
		info := last.Info
		return nodes.Values{}, fmt.Errorf("revision %d is %s: %s", last.Version, info.Status, info.Description)
	}
	live, err := rc.storedObjects(ctx, last)
	if err != nil {
		return nodes.Values{}, err
	}
	values, err := rc.set().Probe(ctx, entriesOf(live, target.Recorded.Objects))
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req, target.Recorded, last.Chart.Metadata, last.Version), nil
}
