package kops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// A deleter plans or carries out a deletion. It needs none of the user's files:
// the spec is in the state store, and the overlay in the record.
type deleter struct{ *node }

func newDeleter(n *node) deleter {
	if n.memo.recorded() {
		n.in.Name, n.in.StateStore, n.in.Target = n.memo.Name, n.memo.Store, n.memo.Target
	}
	return deleter{n}
}

// PlanDelete implements nodes.DeletePlanner.
func (driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	plan := &nodes.Plan{Action: nodes.Delete}
	if req.OnDelete == nodes.Keep {
		return plan, checkKeep(ctx, req)
	}
	n, err := open(req)
	if err != nil {
		return nil, err
	}
	defer n.close()
	d := newDeleter(n)
	stored, resources, err := d.find(ctx)
	if err != nil || stored == nil {
		return plan, err
	}
	plan.Changes = deletionChanges(stored, resources)
	if d.memo.hasTerraformResources() {
		found, err := d.planDestroy(ctx, stored)
		if err != nil {
			return nil, err
		}
		plan.Changes, plan.Warnings = append(plan.Changes, found.Changes...), found.Warnings
		plan.Notes = []string{
			"Terraform destroys its resources first, and kops what is left, so some are listed by both",
		}
	}
	return plan, nil
}

// checkKeep refuses to drop a record while Terraform's newest state is not stored.
func checkKeep(ctx context.Context, req *nodes.Request) error {
	n, err := decode(req)
	if err == nil && n.memo.hasTerraformResources() {
		_, err = n.module(nil, nil).PlanDestroy(ctx)
	}
	return err
}

// find returns what there is to delete. The manifest is nil if the cluster is gone.
func (d deleter) find(ctx context.Context) (*manifest, []cloudResource, error) {
	found, verdict, err := lookup{node: d.node, deleting: true}.identify(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case verdict == identity.Gone && d.memo.hasTerraformResources():
		return nil, nil, nodes.Refuse(nodes.Path{"stateStore"},
			"the cluster is gone from its state store, without which what Terraform made for it cannot be destroyed; "+
				"restore the store, or delete those resources yourself and run "+
				"`orchestrate state forget %s`", d.req.Node)
	case verdict == identity.Gone:
		return nil, nil, nil
	}
	resources, err := d.cloudResources(ctx)
	return found.manifest, resources, err
}

// deletionChanges leaves out machines and their network interfaces. They come and
// go, and the list must hold from the plan until the deletion.
func deletionChanges(stored *manifest, resources []cloudResource) []nodes.Change {
	removal := func(path, detail string) nodes.Change {
		return nodes.Change{Path: path, Op: nodes.Remove, Destructive: true, Detail: detail}
	}
	changes := []nodes.Change{
		removal("cluster "+nameOf(stored.cluster), "with its spec, its keys and all its machines"),
	}
	for _, name := range stored.groupNames() {
		changes = append(changes, removal(nodes.Path{"instanceGroups", name}.String(), ""))
	}
	for _, r := range resources {
		if slices.Contains([]string{"instance", "network-interface"}, strings.ToLower(r.kind)) {
			continue
		}
		change := removal(r.kind+"/"+cmp.Or(r.name, r.id), "")
		if r.name != "" && r.name != r.id {
			change.Address, change.Detail = r.kind+"/"+r.id, r.id
		}
		changes = append(changes, change)
	}
	return changes
}

// planDestroy lists the Terraform state. The overlay may not be valid without the
// generated files, but is all there is while kops has keys to issue.
func (d deleter) planDestroy(ctx context.Context, stored *manifest) (*tf.Plan, error) {
	overlay, err := d.loadOverlay(ctx, true)
	if err != nil {
		return nil, err
	}
	generated, err := d.generate(ctx, stored, readOnly)
	if err != nil && !errors.Is(err, errNeedsKeys) {
		return nil, err
	}
	return d.module(overlay, generated).PlanDestroy(ctx)
}

// Delete implements nodes.Driver.
func (driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := openToWrite(ctx, req)
	if err != nil {
		return err
	}
	defer n.close()
	d := newDeleter(n)
	stored, _, err := d.find(ctx)
	if err == nil && stored != nil {
		err = d.deleteCluster(ctx, stored)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(n.kubeconfig().dir())
}

func (d deleter) deleteCluster(ctx context.Context, stored *manifest) error {
	d.memo.Deleting = true
	if err := d.save(); err != nil {
		return err
	}
	if d.memo.hasTerraformResources() {
		if err := d.destroyTerraform(ctx, stored); err != nil {
			return err
		}
	}
	d.progress("deleting the cluster")
	return d.store().deleteCluster(ctx)
}

// deleteCluster leaves the time limit to ctx, and says what kops is stuck on.
func (st store) deleteCluster(ctx context.Context) error {
	stuck := map[string]string{}
	st.watch = func(line string) {
		switch resource, verdict, _ := strings.Cut(line, "\t"); {
		case verdict == "ok":
			delete(stuck, resource)
		case strings.Contains(verdict, "will retry") && stuck[resource] != verdict:
			stuck[resource] = verdict
			st.progress("deleting %s: %s", resource, verdict)
		}
	}
	_, err := st.run(ctx, "delete cluster", "--yes", "--wait=0", "--interval="+st.in.Validation.Interval)
	if err == nil {
		return nil
	}
	for _, resource := range slices.Sorted(maps.Keys(stuck)) {
		err = fmt.Errorf("%w\n  %s: %s", err, resource, strings.Replace(stuck[resource], ", will retry", "", 1))
	}
	return err
}

// generate returns Terraform that can destroy the cluster's. Only its providers and its
// addresses matter, so kops's objections to a version are set aside.
func (d deleter) generate(ctx context.Context, stored *manifest, flags ...string) (map[string][]byte, error) {
	attempt := func(m *manifest) (map[string][]byte, error) {
		scratch, err := d.scratchStore(m)
		if err != nil {
			return nil, err
		}
		scratch.env = map[string]string{"KOPS_RUN_OBSOLETE_VERSION": "1", "KOPS_RUN_TOO_NEW_VERSION": "1"}
		generated, _, err := scratch.generateTerraform(ctx, append(flags, "--allow-kops-downgrade")...)
		return generated, err
	}
	generated, err := attempt(stored)
	if !failedWith(err, "kubernetes upgrade is required") {
		return generated, err
	}
	release, err := d.release(ctx)
	if err != nil {
		return nil, err
	}
	// kops has the assets of the Kubernetes release before its own, even as an alpha.
	newer := stored.clone()
	newer.cluster = with(newer.cluster, fmt.Sprintf("%d.%d.0", release.Major(), release.Minor()-1), "spec", "kubernetesVersion")
	return attempt(newer)
}

// networkKind matches the Terraform resources that cannot go while something that
// Kubernetes has made, such as a Service's load balancer, is in them or refers to them.
var networkKind = regexp.MustCompile(
	`_(vpc|vpc_ipv4_cidr_block_association|subnet|subnetwork|network|internet_gateway|security_group)$`)

// destroyTerraform takes turns with kops, because each tool is blocked by what only the
// other knows. Terraform destroys all but the network: the machines, which could make
// more, and the overlay's resources. kops then deletes what Kubernetes and Karpenter have
// left, with the network. Terraform finds that gone, and empties its state.
func (d deleter) destroyTerraform(ctx context.Context, stored *manifest) error {
	overlay, err := d.loadOverlay(ctx, true)
	if err != nil {
		return err
	}
	d.progress("generating the Terraform to destroy")
	generated, err := d.generate(ctx, stored)
	if err != nil {
		return err
	}
	if err := d.module(overlay, generated).DestroyExcept(ctx, addressesOf(generated[generatedName], networkKind)); err != nil {
		return err
	}
	// From a copy, kops deletes in the cloud and leaves the real store for last.
	scratch, err := d.scratchStore(stored.withoutStores())
	if err != nil {
		return err
	}
	d.progress("deleting what Kubernetes has made")
	if err := scratch.deleteCluster(ctx); err != nil {
		return err
	}
	if err := d.module(overlay, generated).Destroy(ctx); err != nil {
		return err
	}
	d.memo.Stage = destroyed
	return d.save()
}
