package kops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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

func (o rollOptions) insistsOnDrain() bool { return o.FailOnDrainError == nil || *o.FailOnDrainError }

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

// A roller replaces the stale machines of the groups that have a chosen role.
type roller struct {
	applier
	chosen func(role) bool
	// cloudOnly is set if machines are replaced without asking Kubernetes.
	cloudOnly bool
}

// roll returns when the cloud reports no stale machine, and every promise is kept.
func (a applier) roll(ctx context.Context, chosen func(role) bool) error {
	r := roller{a, chosen, a.cloudOnly}
	if r.cloudOnly && !a.in.RollingUpdate.CloudOnly && a.hasCA {
		// The cluster may have come up since the plan.
		works, _ := a.cluster().works(ctx)
		r.cloudOnly = !works
	}
	whole, err := r.force(ctx)
	if err != nil {
		return err
	}
	// A new control plane can mark more machines, hence the rounds.
	const rounds = 3
	for round := 0; ; {
		stale, missed, err := r.cluster().staleGroups(ctx, r.cloudOnly)
		if err != nil {
			return err
		}
		maps.Copy(stale, whole)
		groups := slices.DeleteFunc(rollOrder(r.desired, slices.Collect(maps.Keys(stale))), func(name string) bool {
			return !chosen(roleOf(r.desired.groups[name]))
		})
		switch {
		case len(groups) == 0:
			return r.checkPromises(ctx)
		case round == rounds:
			return fmt.Errorf("%s still had out-of-date machines after %d rolls; see `kops get instances`",
				strings.Join(groups, ", "), rounds)
		case missed:
			r.progress("waiting for the Kubernetes API, to roll %s", groups[0])
			if err := r.pause(ctx); err != nil {
				return fmt.Errorf("waiting for the Kubernetes API, to roll %s "+
					"(rollingUpdate.cloudOnly rolls without it): %w", groups[0], err)
			}
			continue
		}
		for _, name := range groups {
			if err := r.rollGroup(ctx, name, stale[name], whole[name] > 0); err != nil {
				return fmt.Errorf("rolling instance group %s (the next up goes on with it): %w", name, err)
			}
		}
		whole, round = nil, round+1
	}
}

// rollGroup skips a drain only where the plan has shown that, or in a cluster that this
// run has made.
func (r roller) rollGroup(ctx context.Context, name string, count int, force bool) error {
	options := r.in.RollingUpdate
	options.CloudOnly = r.cloudOnly
	if _, shown := r.rolls[name]; !shown && r.hasCA {
		if r.cloudOnly {
			return errors.New("it would be without a drain, which the plan did not show")
		}
		options.FailOnDrainError = nil
	}
	flags := append(options.flags(), "--instance-group="+name, "--yes")
	if force {
		flags = append(flags, "--force")
	} else if err := r.settle(name); err != nil {
		return err
	}
	r.progress("rolling instance group %s (%d to replace)", name, count)
	if _, err := r.store().run(ctx, "rolling-update cluster", r.apiFlags(flags...)...); err != nil {
		return err
	}
	return r.settle(name)
}
