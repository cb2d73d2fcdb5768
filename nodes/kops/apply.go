package kops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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
		a.listMachines, a.storeSpec, a.storeSecrets, a.upgradeControlPlane, a.converge, a.removeGroups, a.finish,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a applier) storeSpec(ctx context.Context) (err error) {
	if a.stored == nil {
		a.progress("storing the spec")
		err = a.store().create(ctx, a.desired)
	} else {
		err = a.replaceSpec(ctx)
	}
	if err != nil {
		return err
	}
	a.memo.recordFields(a.work)
	return a.save()
}

func (a applier) replaceSpec(ctx context.Context) error {
	changed := a.desired.changedFrom(a.stored)
	if !sameSSHKeys(a.stored.sshKeys, a.desired.sshKeys) {
		changed = append(changed, a.desired.sshKeyObjects()...)
		// kops would keep the old key beside the new one, and then refuse to update.
		if len(a.stored.sshKeys) > 0 {
			if _, err := a.store().run(ctx, "delete sshpublickey"); err != nil {
				return err
			}
		}
	}
	if len(changed) > 0 || a.changedObjects {
		a.progress("storing the spec")
	}
	if a.changedObjects {
		if err := a.store().replaceObjects(ctx, a.stored, a.desired.objects); err != nil {
			return fmt.Errorf("storing the add-on objects: %w", err)
		}
	}
	return a.store().replace(ctx, changed)
}

// upgradeControlPlane keeps the workers' configuration as it is until the whole
// control plane runs the new version: no kubelet may be newer than an API server.
func (a applier) upgradeControlPlane(ctx context.Context) (err error) {
	if !a.upgrade {
		return nil
	}
	a.progress("updating the control plane")
	if a.in.Target == targetTerraform {
		err = a.upgradeWithTerraform(ctx)
	} else {
		_, _, err = a.store().update(ctx, "--yes", "--instance-group-roles="+strings.Join(firstRoles(a.desired), ","))
	}
	if err != nil {
		return err
	}
	if err := a.promise(promised, role.upgradesFirst); err != nil {
		return err
	}
	if err := a.roll(ctx, role.upgradesFirst); err != nil {
		return err
	}
	if err := a.checkUpgraded(ctx); err != nil {
		return err
	}
	a.memo.Kubernetes = a.desired.version()
	return a.save()
}

// converge brings the cloud, the add-ons and then the machines in line with the store.
func (a applier) converge(ctx context.Context) error {
	if a.update {
		if err := a.updateCloud(ctx); err != nil {
			return err
		}
	}
	if !a.awaitsAddons {
		return a.roll(ctx, anyRole)
	}
	// Waiting first spares rolling a machine twice. But the control plane looks once a
	// minute, so if it takes much longer, it may need its own roll before it can.
	patience, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := a.cluster().awaitAddons(patience, a.desired); err != nil {
		if ctx.Err() != nil || patience.Err() == nil {
			return err
		}
		if err := a.roll(ctx, role.upgradesFirst); err != nil {
			return err
		}
		if err := a.cluster().awaitAddons(ctx, a.desired); err != nil {
			return err
		}
	}
	return a.roll(ctx, anyRole)
}

func (a applier) updateCloud(ctx context.Context) (err error) {
	a.progress("updating the cloud")
	if a.in.Target == targetTerraform {
		err = a.updateWithTerraform(ctx)
	} else {
		_, _, err = a.store().update(ctx, "--yes")
	}
	if err != nil || len(a.outgoing) == 0 {
		return err
	}
	return a.promise(promised, anyRole)
}

func (a applier) removeGroups(ctx context.Context) error {
	if len(a.removed) == 0 {
		return nil
	}
	works := a.memo.Stage != creating
	if !works {
		// A cluster that has never come up has no workloads to move, and would never validate.
		works, _ = a.cluster().works(ctx)
	}
	if works {
		if err := (validator{a.node, a.desired, a.removed}).await(ctx); err != nil {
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
