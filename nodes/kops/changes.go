package kops

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// planSpec lists the differences between the stored and the desired manifest.
func (p *planner) planSpec() error {
	stored := p.stored
	if stored == nil {
		stored = &manifest{}
	}
	changes := p.objectChanges("", stored.cluster, p.desired.cluster)
	for _, name := range p.desired.groupNames() {
		changes = append(changes, p.objectChanges(name, stored.groups[name], p.desired.groups[name])...)
	}
	removal := "drained and deleted once the rest of the cluster is healthy"
	if !p.works {
		removal = "deleted, and drained first only if the cluster has a ready worker by then"
	}
	for _, name := range p.removed {
		changes = append(changes, nodes.Change{
			Path: nodes.Path{"instanceGroups", name}.String(), Op: nodes.Remove, Destructive: true, Detail: removal,
		})
	}
	if !sameSSHKeys(stored.sshKeys, p.desired.sshKeys) {
		changes = append(changes, p.sshKeyChange(stored.sshKeys))
	}
	p.plan.Changes = changes
	return p.planObjects(stored.objects)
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
		if group == "" && slices.Equal(path, switchFor(encryptionConfig, from)) {
			change.Destructive, change.Detail = true, "every key goes, and "+unreadable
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
	if p.passOn(parseAdvice(out)); p.stored == nil {
		return nil
	}
	drift := p.isDrift()
	for _, c := range changes {
		change := nodes.Change{
			Path: c.kind + "/" + c.name, Op: c.op, Drift: drift, Detail: strings.Join(c.fields, ", "),
		}
		// kops trims a launch template's old versions, which nothing runs from.
		change.Destructive = c.op == nodes.Remove && c.kind != "LaunchTemplate"
		p.prune = p.prune || c.deferred
		p.addResource(change, c.kind, c.name, c.fields)
	}
	return nil
}

func (p *planner) passOn(advice []string) {
	for _, text := range advice {
		p.warn("kops says: " + text)
	}
}

// isDrift reports whether a change of the cloud has no cause in the environment.
func (p *planner) isDrift() bool {
	return !p.update && p.memo.Applied == p.patch.digest() && p.req.Prior != nil && !p.req.Prior.Unfinished
}

var (
	ownTags = regexp.MustCompile(`^tags(_all)?\b`)
	// balancerKind matches what gives the API its address, as kops or Terraform names it.
	balancerKind = regexp.MustCompile(
		`(LoadBalancer|^LB|^Address|^ForwardingRule|PublicIPAddress|_(e?lb|load_?balancer|address|forwarding_rule|lb_ip|public_ip))$`)
)

// addResource records a change of the cloud in some fields, and what follows from it.
func (p *planner) addResource(change nodes.Change, kind, name string, fields []string) {
	p.plan.Changes = append(p.plan.Changes, change)
	p.update, p.adds = true, p.adds || change.Op == nodes.Add
	isFile := kind == "ManagedFile" || kind == "AddonManifest" || isObject(kind)
	// Terraform changes a template's own tags without making a new version of it.
	onlyTags := len(fields) > 0 && !slices.ContainsFunc(fields, func(field string) bool {
		return !ownTags.MatchString(field)
	})
	switch configured, isConfig := strings.CutPrefix(name, "nodeupconfig-"); {
	case change.Op == nodes.Remove:
	case isTemplate(kind) && !onlyTags:
		p.expectRoll(p.desired.groupOf(name), promised, configurationChanges)
	case isFile && isConfig && hidesStaleMachines(p.desired.cloud()):
		p.expectRoll(p.desired.groupOf(configured), promised, configurationChanges)
	case isFile && strings.Contains(name, "-addons-") && change.Op == nodes.Modify:
		p.expectAddon(name)
	}
	if change.Op != nodes.Modify && balancerKind.MatchString(kind) {
		p.movesAPI = true
	}
	if change.Op != nodes.Modify && hasIDOutput(kind) {
		p.memo.IDs = nil
	}
}

// isTemplate reports whether machines are started from a kind of resource, as
// kops or Terraform names it.
func isTemplate(kind string) bool {
	return slices.Contains([]string{
		"LaunchTemplate", "InstanceTemplate", "VMScaleSet", "ServerGroup", "Droplet",
		"aws_launch_template", "google_compute_instance_template",
	}, kind)
}
