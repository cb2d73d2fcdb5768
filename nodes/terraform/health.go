package terraform

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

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

// probe reads the stored state, with the module that was applied.
func (d *driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	if req.Prior == nil {
		return nodes.Values{}, errors.New("it has not been applied")
	}
	n, err := d.newNode(req)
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
