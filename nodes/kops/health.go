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

// A cluster is a node's running machines, as kops and Kubernetes report them.
type cluster struct{ *node }

func (n *node) cluster() cluster { return cluster{n} }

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
	if err := n.cluster().awaitValid(ctx, nil); err != nil {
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
	return n.outputs(w.desired, w.overlayValues)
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
	if err := n.cluster().validate(ctx, nil); err != nil {
		return nodes.Values{}, err
	}
	stale, _, err := n.cluster().staleGroups(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	if groups := rollOrder(m, slices.Collect(maps.Keys(stale))); len(groups) > 0 {
		return nodes.Values{}, fmt.Errorf("still to be rolled: %s", strings.Join(groups, ", "))
	}
	var recorded nodes.Values
	if n.req.Prior != nil {
		recorded = n.req.Prior.Outputs
	}
	return n.outputs(m, pick(recorded, func(name string) bool { return !slices.Contains(outputNames(), name) }))
}

// awaitValid returns once validation has passed often enough in a row. Problems
// of the ignored groups do not count.
func (c cluster) awaitValid(ctx context.Context, ignored []string) error {
	needed, passes := c.in.Validation.Count, 0
	pending := "no result yet"
	for {
		var unhealthy *failure
		switch err := c.validate(ctx, ignored); {
		case err == nil:
			passes++
			pending = fmt.Sprintf("passed %d of %d times in a row", passes, needed)
		case errors.As(err, &unhealthy):
			passes, pending = 0, unhealthy.reason
		case ctx.Err() == nil:
			return err
		}
		c.progress("validating: %s", pending)
		if passes >= needed {
			return nil
		}
		if err := c.pause(ctx); err != nil {
			return fmt.Errorf("validating the cluster (%s): %w", pending, err)
		}
	}
}

// validate looks once. The error is a *failure if the cluster is unhealthy or
// out of reach, either of which may pass.
func (c cluster) validate(ctx context.Context, ignored []string) error {
	out, err := c.store().run(ctx, "validate cluster", c.apiFlags("--output=json")...)
	if err != nil && !failedWith(err, "cluster not yet healthy") {
		return err
	}
	problems, parseErr := parseValidation(out)
	if parseErr == nil && (err == nil) != (len(problems) == 0) {
		parseErr = errors.New("it disagrees with the exit status")
	}
	if parseErr != nil {
		return unrecognised("validate cluster", parseErr)
	}
	var messages []string
	for _, p := range problems {
		if !slices.Contains(ignored, p.InstanceGroup.Metadata.Name) {
			messages = append(messages, strings.Join(strings.Fields(p.Message), " "))
		}
	}
	if len(messages) == 0 {
		return nil
	}
	const shown = 3
	if messages = data.Union(messages); len(messages) > shown {
		messages = append(messages[:shown], fmt.Sprintf("and %d more", len(messages)-shown))
	}
	return &failure{"validate cluster", strings.Join(messages, "; "), err}
}
