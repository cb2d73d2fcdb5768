package kops

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/nodes"
)

// An applier carries out a plan. Each step can be repeated.
type applier struct {
	*node
	*work
	// claims are the plan's.
	claims *[]string
}

// Apply implements nodes.Driver.
func (driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, ok := plan.Private.(*work)
	if !ok {
		return errors.New("the plan was not made by the kops driver")
	}
	n, err := openToWrite(ctx, req)
	if err != nil {
		return err
	}
	defer n.close()
	n.memo = w.latest
	defer func() { w.latest = n.memo }()

	a := applier{n, w, &plan.Claims}
	for _, step := range []func(context.Context) error{
		a.storeSpec, a.upgradeControlPlane, a.converge, a.removeGroups, a.finish,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a applier) storeSpec(ctx context.Context) error {
	changed := a.desired.changedFrom(a.stored)
	if a.stored == nil || !sameSSHKeys(a.stored.sshKeys, a.desired.sshKeys) {
		changed = append(changed, a.desired.sshKeyObjects()...)
		// kops would keep the old key beside the new one, and then refuse to update.
		if a.stored != nil && len(a.stored.sshKeys) > 0 {
			if _, err := a.store().run(ctx, "delete sshpublickey"); err != nil {
				return err
			}
		}
	}
	if len(changed) > 0 {
		a.progress("storing the spec")
	}
	if err := a.store().replace(ctx, changed); err != nil {
		return err
	}
	a.memo.recordFields(a.work)
	return a.save()
}

// upgradeControlPlane keeps the workers' configuration as it is until the whole
// control plane runs the new version: no kubelet may be newer than an API server.
func (a applier) upgradeControlPlane(ctx context.Context) error {
	if !a.upgrade {
		return nil
	}
	a.progress("updating the control plane")
	var err error
	if a.in.Target == targetTerraform {
		err = a.applyTerraform(ctx, true)
	} else {
		_, _, err = a.store().update(ctx, "--yes", "--instance-group-roles=control-plane,apiserver")
	}
	if err != nil {
		return err
	}
	if err := a.cluster().roll(ctx, a.desired, role.servesAPI); err != nil {
		return err
	}
	if err := a.checkUpgraded(ctx); err != nil {
		return err
	}
	a.memo.Kubernetes = a.desired.version()
	return a.save()
}

func (a applier) converge(ctx context.Context) error {
	if a.update {
		if err := a.updateCloud(ctx); err != nil {
			return err
		}
	}
	if a.memo.Stage == creating && a.in.Target == targetTerraform {
		// Only now can kops see the load balancer, whose address machines need.
		if err := a.updateCloud(ctx); err != nil {
			return err
		}
	}
	return a.cluster().roll(ctx, a.desired, func(role) bool { return true })
}

func (a applier) updateCloud(ctx context.Context) error {
	a.progress("updating the cloud")
	if a.in.Target == targetTerraform {
		return a.applyTerraform(ctx, false)
	}
	_, _, err := a.store().update(ctx, "--yes")
	return err
}

func (a applier) removeGroups(ctx context.Context) error {
	if len(a.removed) == 0 {
		return nil
	}
	// A new cluster has no workloads to move, and may not even validate yet.
	if a.memo.Stage != creating {
		if err := a.cluster().awaitValid(ctx, a.removed); err != nil {
			return err
		}
		if err := a.cluster().drain(ctx, a.stored, a.removed); err != nil {
			return err
		}
	}
	for _, name := range a.removed {
		a.progress("deleting instance group %s", name)
		if _, err := a.store().run(ctx, "delete instancegroup", name, "--yes"); err != nil {
			return err
		}
		delete(a.memo.Groups, name)
		if err := a.save(); err != nil {
			return err
		}
	}
	// What kops made for the groups elsewhere, such as their configuration, goes now.
	return a.converge(ctx)
}

func (a applier) finish(ctx context.Context) error {
	if a.prune {
		a.progress("deleting resources that are no longer used")
		if _, _, err := a.store().update(ctx, "--yes", "--prune"); err != nil {
			return err
		}
	}
	if a.generated != nil {
		if err := a.writeOutDir(a.generated); err != nil {
			return err
		}
	}
	var err error
	if a.memo.CA, err = a.kubeconfig().write(ctx); err != nil {
		return err
	}
	if a.memo.Created == "" {
		stored, err := a.store().mustRead(ctx)
		if err != nil {
			return err
		}
		a.memo.Created = entry{manifest: stored}.created()
	}
	a.memo.Deleting = false
	a.memo.Stage, a.memo.Applied, a.memo.Kubernetes = running, a.patch.digest(), a.desired.version()
	return a.save()
}
