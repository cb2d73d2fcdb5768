package kops

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// hazardOf says why kops cannot be driven safely on a cloud, or returns "".
func hazardOf(cloud string) string {
	const unstaged = "after each machine that it replaces, kops updates the whole cluster, " +
		"so in an upgrade a worker can get the new version before the control plane"
	switch cloud {
	case "aws", "gce":
		return ""
	case "azure", "digitalocean":
		return unstaged + "; and it may call every machine up to date, so a roll that is due can go unnoticed"
	case "hetzner", "openstack", "scaleway":
		return unstaged
	}
	return "it is not known how kops finds and replaces machines there"
}

// hidesStaleMachines is true of the clouds on which kops, in a supported release, calls
// every machine up to date.
func hidesStaleMachines(cloud string) bool { return cloud == "azure" || cloud == "digitalocean" }

// checkCloud refuses a cloud that has a hazard, before kops is asked about it.
func (p *planner) checkCloud(context.Context) error {
	cloud := text(p.patch.cluster, "spec", "cloudProvider")
	if p.stored != nil {
		cloud = cmp.Or(cloud, p.stored.cloud())
	}
	for _, flag := range p.in.CreateFlags {
		if value, ok := strings.CutPrefix(flag, "--cloud="); ok {
			cloud = cmp.Or(cloud, value)
		}
	}
	hazard := hazardOf(cmp.Or(cloud, "aws"))
	if hazard == "" || p.in.AllowCloud {
		return nil
	}
	return p.patch.refuse("", nodes.Path{"spec", "cloudProvider"},
		"%s is not safe to drive: %s; to accept that, set allowUnsafeCloud: true", cloud, hazard)
}

// isMachine reports whether a resource runs machines, by kops's name for it on any cloud.
func (r cloudResource) isMachine() bool {
	return slices.Contains([]string{
		"instance", "autoscaling-group", "instancegroupmanager", "vmscaleset", "droplet", "server", "servergroup",
	}, strings.ToLower(r.kind))
}

// checkVacant refuses to issue keys for a cluster whose machines exist: its state is
// elsewhere or lost, and new keys would cut them off. kops's preview cannot tell, since
// on some clouds it takes a resource that differs for one that is missing.
func (p *planner) checkVacant(ctx context.Context, scratch store) error {
	if p.hasCA {
		return nil
	}
	found, err := scratch.previewDeletion(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(found, cloudResource.isMachine); i >= 0 {
		lacks := "has no cluster"
		if p.stored != nil {
			lacks = "has no keys for"
		}
		return nodes.Refuse(nodes.Path{"stateStore"},
			"%s %s %s, but the cloud has its %s %s; name the store that holds it, or restore its state",
			p.in.StateStore, lacks, p.in.Name, found[i].kind, cmp.Or(found[i].name, found[i].id))
	}
	return nil
}

// checkAccount looks twice at a plan that makes something, as one for the wrong
// account would.
func (p *planner) checkAccount(ctx context.Context) error {
	if !p.adds || !p.mustBeInCloud() {
		return nil
	}
	_, err := p.cloudResources(ctx)
	return err
}
