package kops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// rollOptions are the node's rollingUpdate field.
type rollOptions struct {
	ControlPlaneInterval string `json:"controlPlaneInterval"`
	NodeInterval         string `json:"nodeInterval"`
	BastionInterval      string `json:"bastionInterval"`
	PostDrainDelay       string `json:"postDrainDelay"`
	DrainTimeout         string `json:"drainTimeout"`
	ValidationTimeout    string `json:"validationTimeout"`
	ValidateCount        *int   `json:"validateCount"`
	FailOnDrainError     *bool  `json:"failOnDrainError"`
	FailOnValidateError  *bool  `json:"failOnValidateError"`
	CloudOnly            bool   `json:"cloudOnly"`
}

func (o rollOptions) flags() []string {
	values := map[string]string{
		"control-plane-interval": o.ControlPlaneInterval,
		"node-interval":          o.NodeInterval,
		"bastion-interval":       o.BastionInterval,
		"post-drain-delay":       o.PostDrainDelay,
		"drain-timeout":          o.DrainTimeout,
		"validation-timeout":     o.ValidationTimeout,
		"validate-count":         optional(o.ValidateCount),
		"fail-on-drain-error":    optional(o.FailOnDrainError),
		"fail-on-validate-error": optional(o.FailOnValidateError),
		"cloudonly":              strconv.FormatBool(o.CloudOnly),
	}
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" {
			flags = append(flags, "--"+name+"="+values[name])
		}
	}
	return flags
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// cloudOnly reports whether machines are replaced without asking Kubernetes. On
// the Terraform target a new cluster's first machines lack the API's address,
// and could never validate.
func (c cluster) cloudOnly() bool {
	return c.in.RollingUpdate.CloudOnly || c.memo.Stage == creating
}

// staleGroups returns how many machines are out of date in each group. It asks
// Kubernetes too, where add-ons mark machines, and says whether it was missed.
func (c cluster) staleGroups(ctx context.Context) (stale map[string]int, missed bool, err error) {
	var out string
	if !c.cloudOnly() {
		out, err = c.store().run(ctx, "rolling-update cluster", c.apiFlags()...)
		missed = failedWith(err, "error listing nodes in cluster")
	}
	if c.cloudOnly() || missed {
		out, err = c.store().run(ctx, "rolling-update cluster", "--cloudonly")
	}
	if err != nil {
		return nil, missed, err
	}
	stale, err = parseRoll(out)
	return stale, missed, unrecognised("rolling-update cluster", err)
}

// rollOrder sorts those of the groups that m has and lets kops roll.
func rollOrder(m *manifest, groups []string) []string {
	groups = slices.DeleteFunc(groups, func(name string) bool {
		path := []string{"spec", "rollingUpdate", "drainAndTerminate"}
		return m.groups[name] == nil || cmp.Or(at(m.groups[name], path...), at(m.cluster, path...)) == false
	})
	slices.SortFunc(groups, func(a, b string) int {
		return cmp.Or(cmp.Compare(roleOf(m.groups[a]), roleOf(m.groups[b])), cmp.Compare(a, b))
	})
	return groups
}

// roll replaces the out-of-date machines of the chosen groups of m until the
// cloud reports none. A new control plane can mark more, hence the rounds.
func (c cluster) roll(ctx context.Context, m *manifest, chosen func(role) bool) error {
	const rounds = 3
	for round := 0; ; {
		stale, missed, err := c.staleGroups(ctx)
		if err != nil {
			return err
		}
		groups := slices.DeleteFunc(rollOrder(m, slices.Collect(maps.Keys(stale))), func(name string) bool {
			return !chosen(roleOf(m.groups[name]))
		})
		switch {
		case len(groups) == 0:
			return nil
		case round == rounds:
			return fmt.Errorf("%s still had out-of-date machines after %d rolls; see `kops get instances`",
				strings.Join(groups, ", "), rounds)
		case missed:
			c.progress("waiting for the Kubernetes API, to roll %s", groups[0])
			if err := c.pause(ctx); err != nil {
				return fmt.Errorf("waiting for the Kubernetes API, to roll %s "+
					"(rollingUpdate.cloudOnly rolls without it): %w", groups[0], err)
			}
			continue
		}
		for _, name := range groups {
			if err := c.rollGroup(ctx, name, stale[name]); err != nil {
				return fmt.Errorf("rolling instance group %s: %w", name, err)
			}
		}
		round++
	}
}

func (c cluster) rollGroup(ctx context.Context, name string, count int) error {
	c.progress("rolling instance group %s (%d to replace)", name, count)
	options := c.in.RollingUpdate
	options.CloudOnly = c.cloudOnly()
	_, err := c.store().run(ctx, "rolling-update cluster",
		c.apiFlags(append(options.flags(), "--instance-group="+name, "--yes")...)...)
	return err
}

func (p *planner) planRoll(ctx context.Context) error {
	if p.stored == nil || !p.hasCA {
		return nil
	}
	if !sameSSHKeys(p.stored.sshKeys, p.desired.sshKeys) {
		for name := range p.stored.groups {
			p.rolls[name] = "its machines' configuration changes"
		}
	}
	stale, _, err := p.cluster().staleGroups(ctx)
	if err != nil {
		return err
	}
	for name := range stale {
		p.rolls[name] = "it has machines that are out of date"
	}
	if p.upgrade {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: "upgrade", Op: nodes.Run, Detail: "the control plane is updated and rolled before the workers",
		})
	}
	for _, name := range rollOrder(p.desired, slices.Collect(maps.Keys(p.rolls))) {
		p.plan.Changes = append(p.plan.Changes, p.rollChange(name))
	}
	return nil
}

func (p *planner) rollChange(group string) nodes.Change {
	change := nodes.Change{Path: "roll " + group, Op: nodes.Run, Detail: p.rolls[group]}
	if p.cluster().cloudOnly() {
		change.Detail += "; they are replaced without a drain or validation"
	}
	return change
}
