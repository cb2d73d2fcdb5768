package kops

import (
	"context"
	"maps"
	"slices"
)

// A composition is a desired manifest and what it was made from.
type composition struct {
	patch *patch
	// stored is nil if the store has no such cluster.
	stored, desired *manifest
	// removed are the groups to drain and delete. They are not in desired.
	removed []string
	// groupPatches hold the patch of each group, with controlPlane's laid under it,
	// and groupFields their field sets.
	groupPatches    map[string]object
	groupFields     map[string]fieldSet
	notes, warnings []string
}

// A composer fills in a composition, given its patch and its stored manifest.
type composer struct {
	*node
	*composition
}

// run returns a scratch store that holds the desired manifest.
func (c composer) run(ctx context.Context) (store, error) {
	merged, err := c.compose(ctx)
	if err != nil {
		return store{}, err
	}
	if merged, err = c.withCurrentImages(ctx, merged); err != nil {
		return store{}, err
	}
	return c.dryRun(ctx, merged)
}

// compose merges the patch into the stored manifest, or into kops's defaults.
func (c composer) compose(ctx context.Context) (*manifest, error) {
	m, err := c.base(ctx)
	if err != nil {
		return nil, err
	}
	m.cluster = c.withKubeProxy(m.cluster, merge(m.cluster, c.patch.cluster, c.memo.Cluster))
	if len(c.patch.objects) > 0 || c.memo.Objects {
		m.objects = c.patch.objects
	}
	wanted := maps.Clone(c.patch.groups)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if m.groups[name] == nil {
			if m.groups[name], err = c.newGroup(ctx, name, wanted[name], m.cluster); err != nil {
				return nil, err
			}
		}
	}
	c.groupFields = map[string]fieldSet{}
	for _, name := range m.groupNames() {
		_, named := wanted[name]
		had, wasNamed := c.memo.Groups[name]
		if !named && wasNamed && c.stored != nil && !m.runsEtcd(name) {
			c.removed = append(c.removed, name)
			delete(m.groups, name)
			continue
		}
		if c.patch.controlPlane != nil && m.runsEtcd(name) {
			wanted[name] = combine(c.patch.controlPlane, wanted[name])
		}
		if wanted[name] != nil {
			c.groupFields[name] = fieldSetOf(wanted[name])
		}
		m.groups[name] = merge(m.groups[name], wanted[name], had)
	}
	c.groupPatches = wanted
	if c.patch.sshKey != "" && !sameSSHKeys(m.sshKeys, []string{c.patch.sshKey}) {
		m.sshKeys = []string{c.patch.sshKey}
	} else if c.patch.sshKey == "" && c.memo.SSHKey {
		m.sshKeys = nil
	}
	return m, nil
}

// withKubeProxy turns kube-proxy back on when the CNI goes for which kops had turned
// it off. Services would otherwise stop working.
func (c composer) withKubeProxy(before, after object) object {
	replacesProxy := func(cluster object) bool {
		networking := child(cluster, "spec", "networking")
		return networking["cilium"] != nil || networking["kuberouter"] != nil || at(networking, "calico", "bpfEnabled") == true
	}
	enabled := []string{"spec", "kubeProxy", "enabled"}
	switch {
	case at(after, enabled...) != false || at(c.patch.cluster, enabled...) != nil || replacesProxy(after):
	case replacesProxy(before) && !ownsCNI(after):
		c.notes = append(c.notes, "kube-proxy is turned on, since the new CNI does not take its place")
		return with(after, true, enabled...)
	default:
		c.warnings = append(c.warnings, "kube-proxy is off, and Services work only if the CNI takes its place; "+
			"set spec.kubeProxy.enabled to say which you mean")
	}
	return after
}

// ownsCNI reports whether a cluster's CNI is left to the user.
func ownsCNI(cluster object) bool { return at(cluster, "spec", "networking", "cni") != nil }

// withCurrentImages gives the groups whose image the file does not set the one that
// kops's channel recommends now. kops leaves an image alone that is not from there.
func (c composer) withCurrentImages(ctx context.Context, m *manifest) (*manifest, error) {
	if !c.in.UpdateImages || c.stored == nil {
		return m, nil
	}
	st, err := c.scratchStore(m)
	if err != nil {
		return nil, err
	}
	if _, err := st.run(ctx, "upgrade cluster", "--kubernetes-version="+m.version(), "--yes"); err != nil {
		return nil, c.asRefusal(err)
	}
	upgraded, err := st.mustRead(ctx)
	if err != nil {
		return nil, err
	}
	for name, group := range m.groups {
		if image := text(upgraded.groups[name], "spec", "image"); image != "" && at(c.groupPatches[name], "spec", "image") == nil {
			m.groups[name] = with(group, image, "spec", "image")
		}
	}
	return m, nil
}

func (c composer) base(ctx context.Context) (*manifest, error) {
	if c.stored == nil {
		return c.defaults(ctx)
	}
	m := c.stored.clone()
	if c.memo.Stage == creating {
		// kops stores the objects one by one, and may have been stopped between two.
		defaults, err := c.defaults(ctx)
		if err != nil {
			return nil, err
		}
		for name, group := range defaults.groups {
			if m.groups[name] == nil {
				m.groups[name] = group
			}
		}
		if len(m.objects) == 0 {
			m.objects = defaults.objects
		}
	}
	return m, c.rezone(ctx, m)
}
