package kops

import (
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
	for _, name := range p.leaving {
		changes = append(changes, nodes.Change{
			Path: nodes.Path{"instanceGroups", name}.String(), Op: nodes.Remove, Destructive: true,
			Detail: "drained and deleted once the rest of the cluster is healthy",
		})
	}
	if !sameKeys(stored.keys, p.desired.keys) {
		changes = append(changes, p.keyChange(stored.keys))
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
		change.Secret = p.want.isSecret(group, path)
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
	if p.memo.Intent == p.want.digest() {
		return true
	}
	input, ok := field(p.req.Inputs, group, path)
	now, _ := p.req.Inputs.Get(input...)
	before, had := p.req.Prior.Inputs.Get(input...)
	return ok && had && data.Equal(now, before)
}

func (p *planner) keyChange(stored []string) nodes.Change {
	change := nodes.Change{Path: "sshPublicKey", Op: nodes.Modify, Drift: p.memo.Intent == p.want.digest()}
	change.Secret = p.req.Inputs.IsSecret("sshPublicKey") || p.req.Prior != nil && p.req.Prior.Inputs.IsSecret("sshPublicKey")
	if len(stored) == 0 {
		change.Op = nodes.Add
	} else {
		change.From = fingerprints(stored)
	}
	if len(p.desired.keys) == 0 {
		change.Op = nodes.Remove
	} else {
		change.To = fingerprints(p.desired.keys)
	}
	return change
}

func fingerprints(keys []string) string {
	var all []string
	for _, key := range keys {
		all = append(all, fingerprint(key))
	}
	return strings.Join(all, ", ")
}
