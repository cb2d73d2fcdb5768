package kops

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// markedBy returns whose machines an add-on marks as stale when it changes, or nil. The
// name may be a file's or a Terraform resource's. Only the plan relies on this list.
func markedBy(name string) func(role) bool {
	for _, addon := range []string{
		"networking.cilium.io", "networking.amazon-vpc-routed-eni", "networking.kindnet", "nodelocaldns.addons.k8s.io",
	} {
		if strings.Contains(hyphenate(name), hyphenate(addon)) {
			return func(r role) bool { return r != bastion }
		}
	}
	return nil
}

// expectAddon notes that the control plane will have an add-on to apply.
func (p *planner) expectAddon(name string) {
	p.changedAddons = true
	if marked := markedBy(name); marked != nil {
		p.expectRolls(possible, "an add-on changes that marks its machines as out of date", marked)
	}
}

// planAddons finds the add-ons that an earlier update has stored and the control plane
// has not applied. It must look before the stale machines are counted, because the
// control plane marks those first.
func (p *planner) planAddons(ctx context.Context) error {
	if !p.hasCA || !p.works || p.in.RollingUpdate.CloudOnly {
		return nil
	}
	pending, err := p.cluster().pendingAddons(ctx, p.stored)
	if _, unreachable := errors.AsType[*failure](err); err != nil && !unreachable {
		return err
	}
	for _, name := range pending {
		p.expectAddon(name)
	}
	switch {
	case p.changedAddons && p.hidesConfigBase():
		p.warn("the state store is secret, so kops cannot be asked when the add-ons are applied; " +
			"run up again after two minutes, for any roll that they need")
	case p.changedAddons:
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "add-ons", Op: nodes.Run, Detail: "the control plane applies them, which is waited for",
		})
	}
	p.awaitsAddons = p.update || p.changedAddons
	return nil
}

func (n *node) hidesConfigBase() bool {
	return n.req.Inputs.IsSecret("stateStore") || n.req.Inputs.IsSecret("spec", "configBase")
}

// pendingAddons asks the code that the control plane itself runs. It takes the
// store's name as an argument, so for a secret one the answer is none.
func (c cluster) pendingAddons(ctx context.Context, m *manifest) ([]string, error) {
	if c.hidesConfigBase() {
		return nil, nil
	}
	st := c.store()
	st.env = map[string]string{"KUBECONFIG": c.kubeconfig().path()}
	channel := strings.TrimRight(text(m.cluster, "spec", "configBase"), "/") + "/addons/bootstrap-channel.yaml"
	out, err := st.run(ctx, "toolbox addons apply", channel)
	if err != nil {
		return nil, err
	}
	pending, err := parseAddons(out)
	return pending, unrecognised("toolbox addons apply", err)
}

// checkAddons looks once. The error is a *failure if waiting may help.
func (c cluster) checkAddons(ctx context.Context, m *manifest) error {
	pending, err := c.pendingAddons(ctx, m)
	if len(pending) > 0 {
		return &failure{command: "toolbox addons apply", reason: "not applied yet: " + strings.Join(pending, ", ")}
	}
	return err
}

func (c cluster) awaitAddons(ctx context.Context, m *manifest) error {
	for {
		err := c.checkAddons(ctx, m)
		pending, mayPass := errors.AsType[*failure](err)
		if !mayPass {
			return err
		}
		c.progress("waiting for add-ons: %s", pending.reason)
		if err := c.pause(ctx); err != nil {
			return fmt.Errorf("waiting for add-ons (%s; the control plane's kops-channels pod or protokube service "+
				"logs why): %w", pending.reason, err)
		}
	}
}
