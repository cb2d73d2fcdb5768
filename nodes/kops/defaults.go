package kops

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// generate returns the manifest that kops would give a new cluster. It asks in
// an empty store, because kops refuses where the cluster exists.
func (c composer) generate(ctx context.Context, extra ...string) (*manifest, error) {
	if len(c.in.Zones) == 0 && c.isSecret("", nodes.Path{"spec", "subnets"}) {
		return nil, nodes.Refuse(nodes.Path{"zones"},
			"the subnets' zones are secret, but would be on kops's command line "+
				"to find a new group's defaults; set zones, or give the group a machineType and an image")
	}
	empty := c.storeAt("file://" + filepath.Join(c.scratch, "empty"))
	out, err := empty.run(ctx, "create cluster",
		slices.Concat(c.createFlags(), extra, []string{"--dry-run", "--output=yaml"})...)
	if failedWith(err, "expected azureblob://") {
		return nil, nodes.Refuse(nodes.Path{"stateStore"}, "on Azure, kops needs stateStore on its command line to "+
			"generate defaults; give it a value that is not secret, or give a manifest")
	}
	if err != nil {
		return nil, c.asRefusal(err)
	}
	m, err := parseManifest(out)
	return m, unrecognised("create cluster", err)
}

// createFlags pass on the fields from which kops derives other defaults. Every
// field is merged in afterwards, so a secret one can be left out.
func (c composer) createFlags() []string {
	values := map[string]string{"cloud": "aws", "zones": strings.Join(c.zones(), ",")}
	set := func(flag, group string, o object, path ...string) {
		if value := text(o, path...); value != "" && !c.isSecret(group, path) {
			values[flag] = value
		}
	}
	if !c.req.Inputs.IsSecret("stateStore") {
		values["set"] = "spec.configStore.base=" + c.in.configBase()
	}
	// The store's values come first, and so count only where the file is silent.
	for _, m := range []*manifest{c.stored, {cluster: c.patch.cluster, groups: c.patch.groups}} {
		if m == nil {
			continue
		}
		set("cloud", "", m.cluster, "spec", "cloudProvider")
		set("project", "", m.cluster, "spec", "project")
		set("channel", "", m.cluster, "spec", "channel")
		set("kubernetes-version", "", m.cluster, "spec", "kubernetesVersion")
		set("network-cidr", "", m.cluster, "spec", "networkCIDR")
		set("dns", "", m.cluster, "spec", "topology", "dns", "type")
		set("dns-zone", "", m.cluster, "spec", "dnsZone")
		for _, name := range m.groupNames() {
			// Without a channel kops knows no image, so any group's serves for all.
			if values["channel"] == "none" {
				set("image", name, m.groups[name], "spec", "image")
			}
		}
	}
	set("control-plane-size", "control-plane", c.patch.controlPlane, "spec", "machineType")
	set("control-plane-image", "control-plane", c.patch.controlPlane, "spec", "image")
	if values["channel"] == "none" && values["image"] == "" {
		set("image", "control-plane", c.patch.controlPlane, "spec", "image")
	}
	for _, name := range []string{
		"amazonvpc", "calico", "cilium", "cni", "external", "flannel", "gce", "kindnet", "kopeio", "kubenet", "kuberouter",
	} {
		if at(c.patch.cluster, "spec", "networking", name) != nil {
			values["networking"] = strings.Replace(name, "kuberouter", "kube-router", 1)
		}
	}
	if dns, ok := values["dns"]; ok {
		values["dns"] = strings.ToLower(dns)
	}
	var flags []string
	for _, flag := range slices.Sorted(maps.Keys(values)) {
		flags = append(flags, "--"+flag+"="+values[flag])
	}
	for _, flag := range c.in.CreateFlags {
		if paths, ok := strings.CutPrefix(flag, "--add="); ok {
			for path := range strings.SplitSeq(paths, ",") {
				if !storeURL.MatchString(path) {
					path = "file://" + localfs.Resolve(c.req.Dir, path)
				}
				flags = append(flags, "--add="+path)
			}
		} else {
			flags = append(flags, flag)
		}
	}
	return flags
}

// isSecret also knows of a secret that has left the file and is still in the store.
func (c composer) isSecret(group string, path nodes.Path) bool {
	return c.patch.isSecret(group, path) || c.req.Prior != nil && isSecret(c.req.Prior.Inputs, group, path)
}

func (c composer) zones() []string {
	if len(c.in.Zones) > 0 || c.stored == nil {
		return c.in.Zones
	}
	return zonesOf(c.stored)
}

func zonesOf(m *manifest) []string {
	var zones []string
	for _, subnet := range m.subnets() {
		if zone := text(subnet, "zone"); zone != "" {
			zones = append(zones, zone)
		}
	}
	return data.Union(zones)
}

// defaults returns what the patch is merged into when there is no cluster yet.
func (c composer) defaults(ctx context.Context) (*manifest, error) {
	if c.patch.file != nil {
		cluster := newObject("Cluster", c.in.Name, "", object{"configBase": c.in.configBase()})
		return &manifest{cluster: cluster, groups: map[string]object{}}, nil
	}
	m, err := c.generate(ctx)
	if err != nil {
		return nil, err
	}
	m.cluster = with(m.cluster, c.in.configBase(), "spec", "configBase")
	spec := child(c.patch.cluster, "spec")
	if spec["networkID"] != nil {
		m.cluster = without(m.cluster, "spec", "networkCIDR")
	}
	if spec["networkID"] != nil || spec["networkCIDR"] != nil || spec["subnets"] != nil {
		// kops divides the real network again when it creates the cluster.
		var subnets []any
		for _, subnet := range m.subnets() {
			subnets = append(subnets, without(subnet, "cidr"))
		}
		m.cluster = with(m.cluster, subnets, "spec", "subnets")
	}
	ownWorkers := slices.ContainsFunc(slices.Collect(maps.Keys(c.patch.groups)), func(name string) bool {
		return m.groups[name] == nil && roleOf(c.patch.groups[name]) == worker
	})
	for name, group := range m.groups {
		if ownWorkers && roleOf(group) == worker && c.patch.groups[name] == nil {
			delete(m.groups, name)
		} else if own := objects(spec, "subnets"); len(own) > 0 {
			m.groups[name] = moveToSubnets(group, m.subnets(), own)
		}
	}
	return m, nil
}

// moveToSubnets puts a generated group in the user's subnets of the same zones.
func moveToSubnets(group object, generated, own []object) object {
	var zones []string
	for _, subnet := range generated {
		if slices.Contains(texts(group, "spec", "subnets"), text(subnet, "name")) {
			zones = append(zones, text(subnet, "zone"))
		}
	}
	var names []any
	for _, zone := range zones {
		inZone := slices.DeleteFunc(slices.Clone(own), func(subnet object) bool { return text(subnet, "zone") != zone })
		if suitable := subnetsFor(roleOf(group), inZone); len(suitable) > 0 {
			names = append(names, suitable[0])
		}
	}
	if len(names) == 0 {
		return group
	}
	return with(group, names, "spec", "subnets")
}

// subnetsFor names the subnets of the type that suits a role best.
func subnetsFor(r role, subnets []object) []string {
	types := []string{"Private", "DualStack", "Public"}
	if r == bastion {
		types = []string{"Utility", "Public"}
	}
	for _, kind := range types {
		var names []string
		for _, subnet := range subnets {
			if text(subnet, "type") == kind {
				names = append(names, text(subnet, "name"))
			}
		}
		if len(names) > 0 {
			return names
		}
	}
	return nil
}

// newGroup returns the defaults of a group that the patch adds to a cluster.
// The image and the machine type are pinned now: left empty, kops would choose
// them anew on each update, and roll the group whenever its choice changed.
func (c composer) newGroup(ctx context.Context, name string, want, cluster object) (object, error) {
	if c.patch.file != nil && c.patch.file.groups[name] != nil {
		return newObject("InstanceGroup", name, c.in.Name, object{}), nil
	}
	least, hasLeast := size(want, "minSize")
	if most, hasMost := size(want, "maxSize"); !hasLeast && (!hasMost || most > 0) {
		least = 1
	}
	spec := object{
		"role":       "Node",
		"minSize":    least,
		"maxSize":    least,
		"subnets":    list(subnetsFor(roleOf(want), objects(cluster, "spec", "subnets"))),
		"nodeLabels": object{groupLabel: name},
	}
	if isKarpenter(want) {
		// Sizes would make a NodePool that cannot scale, and that cannot be changed into one.
		delete(spec, "minSize")
		delete(spec, "maxSize")
	}
	machineType := text(want, "spec", "machineType")
	if (machineType != "" || isKarpenter(want)) && text(want, "spec", "image") != "" && text(cluster, "spec", "cloudProvider") == "aws" {
		return newObject("InstanceGroup", name, c.in.Name, spec), nil
	}
	flags := []string{"--zones=" + strings.Join(zonesOf(&manifest{cluster: cluster}), ",")}
	if len(c.zones()) > 0 {
		flags = nil
	}
	if machineType != "" && !c.isSecret(name, nodes.Path{"spec", "machineType"}) {
		flags = append(flags, "--node-size="+machineType)
	}
	generated, err := c.generate(ctx, flags...)
	if err != nil {
		return nil, err
	}
	for _, other := range generated.groupNames() {
		if model := generated.groups[other]; roleOf(model) == worker {
			spec["image"], spec["machineType"] = text(model, "spec", "image"), text(model, "spec", "machineType")
			if zones := texts(model, "spec", "zones"); len(zones) > 0 {
				spec["zones"] = list(append(texts(spec, "zones"), zones...))
			}
		}
	}
	if isKarpenter(want) {
		delete(spec, "machineType") // Without one, Karpenter chooses.
	}
	return newObject("InstanceGroup", name, c.in.Name, spec), nil
}

func size(group object, field string) (int64, bool) {
	number, _ := at(group, "spec", field).(json.Number)
	n, err := number.Int64()
	return n, err == nil
}

// rezone gives a cluster the subnets of its new zones, unless kops would divide
// the network differently for them.
func (c composer) rezone(ctx context.Context, m *manifest) error {
	old := zonesOf(m)
	if len(c.in.Zones) == 0 || len(old) == 0 || slices.Equal(old, data.Union(c.in.Zones)) ||
		at(c.patch.cluster, "spec", "subnets") != nil {
		return nil
	}
	generated, err := c.generate(ctx)
	if err != nil {
		return err
	}
	fresh, _ := byName(list(generated.subnets()))
	var subnets []any
	for _, subnet := range m.subnets() {
		name, zone := text(subnet, "name"), text(subnet, "zone")
		if !slices.Contains(c.in.Zones, zone) {
			continue
		}
		if from, to := text(subnet, "cidr"), text(fresh, name, "cidr"); from != to || subnet["id"] != nil {
			return nodes.Refuse(nodes.Path{"zones"},
				"the cluster is in %s, and these zones would renumber its subnet %s from %s to %s; "+
					"restore zones, or list every subnet with its range in spec.subnets",
				strings.Join(old, ", "), name, from, cmp.Or(to, "none"))
		}
		subnets = append(subnets, subnet)
	}
	for _, subnet := range generated.subnets() {
		if !slices.Contains(old, text(subnet, "zone")) {
			subnets = append(subnets, subnet)
			c.notes = append(c.notes, "subnet "+text(subnet, "name")+
				" is new; an existing instance group uses it only if its subnets name it")
		}
	}
	m.cluster = with(m.cluster, subnets, "spec", "subnets")
	return nil
}
