package kops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/nodes"
)

// Await implements nodes.Driver.
func (driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	n, err := open(req)
	if err != nil {
		return nodes.Values{}, err
	}
	defer n.close()
	if plan == nil {
		return n.probe(ctx)
	}
	w, ok := plan.Private.(*work)
	if !ok {
		return nodes.Values{}, errors.New("the plan was not made by the kops driver")
	}
	n.memo = w.latest
	defer func() { w.latest = n.memo }()
	if err := n.awaitHealth(ctx, w, plan); err != nil {
		return nodes.Values{}, err
	}
	if n.memo.IDs == nil {
		if n.memo.IDs, err = n.readIDs(ctx, w.desired); err != nil {
			return nodes.Values{}, err
		}
		if err := n.save(); err != nil {
			return nodes.Values{}, err
		}
	}
	if w.update {
		if w.issuer, err = n.store().readIssuer(ctx); err != nil {
			return nodes.Values{}, err
		}
	}
	return n.outputs(w.desired, w.overlayValues, w.issuer)
}

func (n *node) awaitHealth(ctx context.Context, w *work, plan *nodes.Plan) error {
	if err := n.validator(w.desired).await(ctx); err != nil {
		return err
	}
	// Otherwise Plan or Apply has seen to the add-ons.
	unseen := !w.awaitsAddons && (plan.Action != nodes.None || plan.Lacks != "")
	if !unseen || n.req.Partial {
		return nil
	}
	// They are applied only now that the cluster works, and may mark machines.
	if err := n.cluster().awaitAddons(ctx, w.desired); err != nil || !w.hasCA {
		return err
	}
	return n.checkRolled(ctx, w.desired)
}

func (n *node) checkRolled(ctx context.Context, m *manifest) error {
	stale, _, err := n.cluster().staleGroups(ctx, n.in.RollingUpdate.CloudOnly)
	if err != nil {
		return err
	}
	groups := data.Union(slices.Collect(maps.Keys(stale)), slices.Collect(maps.Keys(n.memo.Promised)))
	if groups = rollOrder(m, groups); len(groups) > 0 {
		return fmt.Errorf("still to be rolled: %s; run up", strings.Join(groups, ", "))
	}
	return nil
}

func (n *node) probe(ctx context.Context) (nodes.Values, error) {
	found, verdict, err := lookup{node: n}.identify(ctx)
	switch {
	case err != nil:
		return nodes.Values{}, err
	case verdict == identity.Gone:
		return nodes.Values{}, errors.New("the cluster is not in its state store; run up")
	case found.ca == "":
		return nodes.Values{}, errors.New("its state store has no CA for the cluster")
	}
	m := found.manifest
	if m.sshKeys, err = n.store().readSSHKeys(ctx); err != nil {
		return nodes.Values{}, err
	}
	if err := n.validator(m).check(ctx); err != nil {
		return nodes.Values{}, err
	}
	if err := n.cluster().checkAddons(ctx, m); err != nil {
		return nodes.Values{}, err
	}
	if err := n.checkRolled(ctx, m); err != nil {
		return nodes.Values{}, err
	}
	var recorded nodes.Values
	if n.req.Prior != nil {
		recorded = n.req.Prior.Outputs
	}
	return n.outputs(m, pick(recorded, func(name string) bool { return !slices.Contains(outputNames(), name) }), "")
}
