package kops

import (
	"context"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// specChanges lists the differences between the stored and the desired manifest.
func (p *planner) specChanges() []nodes.Change {
	stored := p.stored
	if stored == nil {
		stored = &manifest{}
	}
	changes := p.objectChanges("", stored.cluster, p.desired.cluster)
	for _, name := range p.desired.groupNames() {
		changes = append(changes, p.objectChanges(name, stored.groups[name], p.desired.groups[name])...)
	}
	for _, name := range p.removed {
		changes = append(changes, nodes.Change{
			Path: nodes.Path{"instanceGroups", name}.String(), Op: nodes.Remove, Destructive: true,
			Detail: "drained and deleted once the rest of the cluster is healthy",
		})
	}
	if !sameSSHKeys(stored.sshKeys, p.desired.sshKeys) {
		changes = append(changes, p.sshKeyChange(stored.sshKeys))
	}
	return changes
}

func (p *planner) objectChanges(group string, from, to object) []nodes.Change {
	var changes []nodes.Change
	before, after := nodes.Values{Data: settable(from)}, nodes.Values{Data: settable(to)}
	data.EachDiff(before, after, func(path nodes.Path, change nodes.Change) {
		if group != "" {
			inner := path
			if len(path) > 1 && path[0] == "spec" {
				inner = path[1:]
			}
			change.Path = data.Below(nodes.Path{"instanceGroups", group}, inner...).String()
		}
		change.Secret = p.patch.isSecret(group, path)
		if prior := p.req.Prior; prior != nil {
			change.Secret = change.Secret || isSecret(prior.Inputs, group, path)
			change.Drift = p.stored != nil && !prior.Unfinished && p.wasAlreadyWanted(group, path)
		}
		changes = append(changes, change)
	})
	return changes
}

// wasAlreadyWanted reports whether the environment is unchanged at a path, so
// that a difference there was made in the store.
func (p *planner) wasAlreadyWanted(group string, path nodes.Path) bool {
	if p.memo.Applied == p.patch.digest() {
		return true
	}
	input, ok := field(p.req.Inputs, group, path)
	now, _ := p.req.Inputs.Get(input...)
	before, had := p.req.Prior.Inputs.Get(input...)
	return ok && had && data.Equal(now, before)
}

func (p *planner) sshKeyChange(stored []string) nodes.Change {
	change := nodes.Change{Path: "sshPublicKey", Op: nodes.Modify, Drift: p.memo.Applied == p.patch.digest()}
	change.Secret = p.req.Inputs.IsSecret("sshPublicKey") ||
		p.req.Prior != nil && p.req.Prior.Inputs.IsSecret("sshPublicKey")
	if len(stored) == 0 {
		change.Op = nodes.Add
	} else {
		change.From = fingerprints(stored)
	}
	if len(p.desired.sshKeys) == 0 {
		change.Op = nodes.Remove
	} else {
		change.To = fingerprints(p.desired.sshKeys)
	}
	return change
}

func (p *planner) planDirect(ctx context.Context, scratch store) error {
	out, _, err := scratch.update(ctx)
	if err != nil {
		return p.asRefusal(err)
	}
	changes, err := parsePreview(out)
	if err != nil {
		return unrecognised("update cluster", err)
	}
	if p.stored == nil {
		return p.checkNoMachines(changes)
	}
	drift := p.isDrift()
	for _, c := range changes {
		change := nodes.Change{
			Path: c.kind + "/" + c.name, Op: c.op, Drift: drift, Detail: strings.Join(c.fields, ", "),
		}
		// kops trims a launch template's old versions, which nothing runs from.
		change.Destructive = c.op == nodes.Remove && c.kind != "LaunchTemplate"
		p.prune = p.prune || c.deferred
		p.addResource(change, c.kind, c.name)
	}
	return nil
}

// checkNoMachines refuses to create a cluster over the machines of one whose state
// is elsewhere or lost: new keys would cut them off.
func (p *planner) checkNoMachines(changes []cloudChange) error {
	for _, c := range changes {
		if c.op == nodes.Modify && isTemplate(c.kind) {
			return nodes.Refuse(nodes.Path{"stateStore"},
				"%s has no cluster %s, but the cloud has its %s %s; name the store that holds it, or restore its state",
				p.in.StateStore, p.in.Name, c.kind, c.name)
		}
	}
	return nil
}

// isDrift reports whether a change of the cloud has no cause in the environment.
func (p *planner) isDrift() bool {
	return !p.update && p.memo.Applied == p.patch.digest() && p.req.Prior != nil && !p.req.Prior.Unfinished
}

// addResource records a change of the cloud, and what follows from it.
func (p *planner) addResource(change nodes.Change, kind, name string) {
	p.plan.Changes = append(p.plan.Changes, change)
	p.update = true
	group := p.desired.groupOf(name)
	if group != "" && isTemplate(kind) && change.Op != nodes.Remove && p.stored.groups[group] != nil {
		p.rolls[group] = "its machines' configuration changes"
	}
	if change.Op != nodes.Modify && hasIDOutput(kind) {
		p.memo.IDs = nil
	}
}

// isTemplate reports whether machines are started from a kind of resource, as
// kops or Terraform names it.
func isTemplate(kind string) bool {
	return slices.Contains([]string{
		"LaunchTemplate", "InstanceTemplate", "VMScaleSet", "ServerGroup",
		"aws_launch_template", "google_compute_instance_template",
	}, kind)
}
