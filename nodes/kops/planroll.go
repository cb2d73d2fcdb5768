package kops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// A certainty is how a roll comes about. Of two for one group, the later one counts.
type certainty int

const (
	// possible leaves it to the control plane to mark machines.
	possible certainty = iota
	// due means that kops already calls machines stale.
	due
	// promised means that it will after the update, or else something is wrong.
	promised
	// forced means that it will not, and the machines go all the same.
	forced
)

// An expectation is a roll in the plan.
type expectation struct {
	certainty certainty
	reason    string
}

// expectRoll does nothing for a group that is new, and so has no machines.
func (p *planner) expectRoll(group string, how certainty, reason string) {
	if p.stored == nil || !p.hasCA || p.stored.groups[group] == nil {
		return
	}
	if how == promised && isKarpenter(p.stored.groups[group]) {
		return // Karpenter replaces those by itself.
	}
	if how == promised && hidesStaleMachines(p.desired.cloud()) {
		how = forced
	}
	if old, ok := p.rolls[group]; !ok || how > old.certainty {
		p.rolls[group] = expectation{how, reason}
	}
}

func (p *planner) expectRolls(how certainty, reason string, chosen func(role) bool) {
	for name, group := range p.desired.groups {
		if chosen(roleOf(group)) {
			p.expectRoll(name, how, reason)
		}
	}
}

const configurationChanges = "its machines' configuration changes"

func (p *planner) planRerun(context.Context) error {
	const reason = "--rerun asks for it"
	for _, name := range p.req.Rerun {
		switch {
		case name == "":
			p.expectRolls(forced, reason, anyRole)
		case p.desired.groups[name] == nil:
			return nodes.Refuse(nil, "--rerun: the cluster has no instance group %q%s; it has %s",
				name, suggest.DidYouMean(name, p.desired.groupNames()), strings.Join(p.desired.groupNames(), ", "))
		case len(rollOrder(p.desired, []string{name})) == 0:
			return nodes.Refuse(nil, "--rerun: kops does not roll %s, whose rollingUpdate.drainAndTerminate is false", name)
		default:
			p.expectRoll(name, forced, reason)
		}
	}
	return nil
}

func (p *planner) planRoll(ctx context.Context) error {
	if p.stored == nil || !p.hasCA {
		p.cloudOnly = true
		return nil
	}
	p.cloudOnly = p.in.RollingUpdate.CloudOnly || p.memo.Stage == creating && !p.works
	if !sameSSHKeys(p.stored.sshKeys, p.desired.sshKeys) {
		p.expectRolls(promised, configurationChanges, anyRole)
	}
	stale, _, err := p.cluster().staleGroups(ctx, p.cloudOnly)
	if err != nil {
		return err
	}
	for name := range stale {
		p.expectRoll(name, due, "it has machines that are out of date")
	}
	for name := range p.memo.Promised {
		p.expectRoll(name, due, "an earlier run was to replace its machines")
	}
	if p.upgrade {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "upgrade", Op: nodes.Run, Detail: "the control plane is updated and rolled before the workers",
		})
	}
	groups := rollOrder(p.desired, slices.Collect(maps.Keys(p.rolls)))
	maps.DeleteFunc(p.rolls, func(name string, _ expectation) bool { return !slices.Contains(groups, name) })
	for _, name := range groups {
		p.plan.Changes = append(p.plan.Changes, p.rollChange(name))
	}
	p.checkTime(ctx, groups)
	return nil
}

func (p *planner) rollChange(group string) nodes.Change {
	change := nodes.Change{Path: "roll " + group, Op: nodes.Run, Detail: p.rolls[group].reason}
	switch {
	case roleOf(p.desired.groups[group]) == bastion:
		return change
	case p.in.RollingUpdate.CloudOnly:
		change.Detail += "; they are replaced without a drain or validation"
	case p.cloudOnly:
		change.Detail += "; the cluster has no ready worker, so they are replaced without a drain or validation"
	case !p.in.RollingUpdate.insistsOnDrain():
		change.Detail += "; one whose drain fails is replaced all the same"
	default:
		return change
	}
	change.Destructive = true
	return change
}

// checkTime warns if the node's timeout is likely to end in the middle of the roll.
func (p *planner) checkTime(ctx context.Context, groups []string) {
	const perMachine = 6 * time.Minute // An estimate for booting, draining and validating one.
	var machines int64
	for _, name := range groups {
		least, _ := size(p.desired.groups[name], "minSize")
		machines += least
	}
	needed := time.Duration(machines) * perMachine
	if deadline, ok := ctx.Deadline(); ok && !p.cloudOnly && needed > time.Hour && needed > time.Until(deadline) {
		p.warn(fmt.Sprintf("rolling %d machines one at a time may take %.0f hours or more, and timeout covers all of it; "+
			"raise that, or run up again to go on where it stopped", machines, needed.Hours()))
	}
}

// planShrinking shows the machines that the cloud ends by itself, which nothing
// drains: those above a group's new size, and those in a subnet that it leaves.
func (p *planner) planShrinking(ctx context.Context) error {
	if p.stored == nil || !p.hasCA {
		return nil
	}
	// Only on AWS does a group keep machines above its minSize.
	limit := "minSize"
	if p.desired.onAWS() {
		limit = "maxSize"
	}
	var running map[string][]machine
	for _, name := range p.desired.groupNames() {
		before, after := p.stored.groups[name], p.desired.groups[name]
		old, _ := size(before, limit)
		most, limited := size(after, limit)
		shrinks := limited && most < old
		moves := slices.ContainsFunc(texts(before, "spec", "subnets"), func(subnet string) bool {
			return !slices.Contains(texts(after, "spec", "subnets"), subnet)
		})
		if !shrinks && !moves || isKarpenter(after) || roleOf(after) == bastion {
			continue
		}
		if running == nil {
			var err error
			if running, err = p.cluster().machines(ctx, p.stored); err != nil {
				return err
			}
		}
		change := nodes.Change{Path: "machines of " + name, Op: nodes.Remove, Destructive: true}
		switch count := int64(len(running[name])); {
		case shrinks && count > most:
			change.Detail = "the cloud ends those above " + strconv.FormatInt(most, 10) + ", and kops does not drain them"
		case moves && count > 0:
			change.Detail = "the cloud ends those in a subnet that the group leaves, and kops does not drain them"
		default:
			continue
		}
		p.plan.Changes = append(p.plan.Changes, change)
	}
	return nil
}
