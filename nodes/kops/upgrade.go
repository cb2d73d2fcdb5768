package kops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// planUpgrade decides whether the control plane has to go first. What counts is
// the version that it runs, since the store has the new one from the first step.
func (p *planner) planUpgrade(ctx context.Context) error {
	target := p.desired.version()
	if !p.hasCA || p.memo.Stage == creating && !p.works || target == p.stored.version() && target == p.memo.Kubernetes {
		return nil
	}
	versions, err := p.cluster().controlPlaneVersions(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil || len(versions) == 0 {
		versions = []string{cmp.Or(p.memo.Kubernetes, p.stored.version())}
	}
	for _, from := range versions {
		if reason := checkSkew(from, target); reason != "" {
			return p.patch.refuse("", nodes.Path{"spec", "kubernetesVersion"},
				"the control plane runs Kubernetes %s, and %s", from, reason)
		}
		// The spec's version may be a URL that ends with it.
		if !strings.HasSuffix(target, strings.TrimPrefix(from, "v")) {
			p.upgrade, p.memo.Kubernetes = true, from
		}
	}
	return nil
}

// firstRoles names the roles that are upgraded first, for kops's command line. Not every
// release knows those of a split control plane, so they are named only where they are used.
func firstRoles(m *manifest) []string {
	roles := []string{"apiserver", "control-plane"}
	for _, group := range m.groups {
		if name := strings.ToLower(text(group, "spec", "role")); slices.Contains(splitRoles(), name) {
			roles = append(roles, name)
		}
	}
	return data.Union(roles)
}

// checkSkew says why Kubernetes cannot go from one version to another, or "".
func checkSkew(from, to string) string {
	old, errOld := version.ParseGeneric(from)
	target, errTarget := version.ParseGeneric(to)
	switch {
	case errOld != nil || errTarget != nil:
	case target.Minor() < old.Minor():
		return "cannot go back to an earlier minor version; keep " +
			version.MajorMinor(old.Major(), old.Minor()).String()
	case target.Minor() > old.Minor()+1:
		return "cannot skip a minor version; upgrade to " +
			version.MajorMinor(old.Major(), old.Minor()+1).String() + " first"
	}
	return ""
}

func (c cluster) controlPlaneVersions(ctx context.Context) ([]string, error) {
	found, err := c.nodes(ctx, controlPlaneLabel)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, node := range found {
		versions = append(versions, strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"))
	}
	return slices.DeleteFunc(data.Union(versions), func(v string) bool { return v == "" }), nil
}

// checkUpgraded waits until every control-plane machine reports the version. A
// roll may have left one out, or not have waited for its successor.
func (a applier) checkUpgraded(ctx context.Context) error {
	target := a.desired.version()
	for {
		versions, err := a.cluster().controlPlaneVersions(ctx)
		if err == nil && len(versions) == 1 && strings.HasSuffix(target, versions[0]) {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("it runs %v", versions)
		}
		a.progress("waiting for the control plane to run %s: %v", target, err)
		if ended := a.pause(ctx); ended != nil {
			return fmt.Errorf("waiting for the control plane to run %s: %w: %w", target, err, ended)
		}
	}
}
