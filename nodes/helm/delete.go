package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// An uninstall is what deleting a node finds of its release.
type uninstall struct {
	rc   *releaseClient
	past history
	// foreign is set if the release is now another's, and then nothing else is.
	foreign   bool
	inventory []objects.Entry
	// hooks are those of the last revision.
	hooks []*hook
}

func readUninstall(ctx context.Context, req *nodes.Request, target *kind.Target[memo]) (u *uninstall, err error) {
	u = &uninstall{rc: recordedRelease(target, req)}
	if u.past, err = u.rc.history(ctx); err != nil {
		return nil, err
	}
	if ours, _ := u.rc.owned(u.past); u.past.exists() && !ours { // Another's is as little ours as nobody's.
		return &uninstall{rc: u.rc, foreign: true}, nil
	}
	if err := u.rc.refuseBusy(u.past.last()); err != nil {
		return nil, err
	}
	if u.past.exists() {
		u.hooks = parseHooks(u.past.last().Hooks)
		public := newVocabulary(u.rc, u.past.last().Chart)
		for _, object := range hookObjects(u.hooks) {
			object.Secret = public.hiddenNames(object)
		}
	}
	revisions, _ := u.past.inEffect()
	u.inventory, err = u.rc.inventory(ctx, target.Recorded.Objects, revisions)
	return u, err
}

func (u *uninstall) planHooks(ctx context.Context) (*hookPlan, error) {
	return planHooks(ctx, u.rc, u.hooks, release.HookPreDelete, release.HookPostDelete)
}

// PlanDelete lists the release, its objects, its delete hooks and what they destroy.
func (d driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	return d.ListDeletion(ctx, req, func(target *kind.Target[memo]) (*nodes.Plan, error) {
		u, err := readUninstall(ctx, req, target)
		if err != nil {
			return nil, err
		}
		return u.describe(ctx)
	})
}

func (u *uninstall) describe(ctx context.Context) (*nodes.Plan, error) {
	whole := nodes.Change{Path: u.rc.String(), Op: nodes.Remove, Destructive: true, Detail: "with its history"}
	if u.foreign {
		whole.Destructive, whole.Detail = false, "is left alone: it is no longer this node's"
		return &nodes.Plan{Changes: []nodes.Change{whole}}, nil
	}
	deletion, err := u.rc.set().PlanDeletion(ctx, u.inventory)
	if err != nil {
		return nil, err
	}
	hooks, err := u.planHooks(ctx)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{Changes: deletion.Changes(), Warnings: deletion.Warnings()}
	if len(u.past) > 0 {
		plan.Changes = slices.Insert(plan.Changes, 0, whole)
	}
	for _, change := range hooks.changes { // A deletion's changes are all removals.
		if change.Op == nodes.Run {
			plan.Notes = append(plan.Notes, fmt.Sprintf("runs the %s (%s)", change.Path, change.Detail))
			continue
		}
		change.Op = nodes.Remove
		plan.Changes = append(plan.Changes, change)
	}
	for _, obstacle := range hooks.obstacles {
		plan.Warnings = append(plan.Warnings, obstacle.Error())
	}
	return plan, nil
}

// Delete uninstalls the release, and returns when its objects are gone or disowned.
func (d driver) Delete(ctx context.Context, req *nodes.Request) error {
	target, err := d.OpenRecorded(ctx, req)
	if target == nil {
		return err
	}
	u, err := readUninstall(ctx, req, target)
	if err != nil {
		return err
	}
	if u.foreign {
		req.Progress(fmt.Sprintf("leaving %s, which is not this node's", u.rc))
		return nil
	}
	deletion, err := u.rc.set().PrepareDeletion(ctx, u.inventory)
	if err != nil {
		return err
	}
	hooks, err := u.planHooks(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(hooks.obstacles...); err != nil {
		return err
	}
	// Helm forgets a release even if its objects outlast the wait, so they are recorded first.
	recorded := target.Recorded
	recorded.Objects = u.inventory
	if err := kind.Save(req, recorded); err != nil {
		return err
	}
	if err := deletion.DisownKept(ctx); err != nil {
		return err
	}
	if err := u.runHelm(ctx, newGuard(u.rc, slices.Concat(deletion.Destroyed(), hooks.destroyed))); err != nil {
		return err
	}
	if deletion, err = deletion.Confirm(ctx, nil); err != nil {
		return err
	}
	return deletion.Run(ctx)
}

func (u *uninstall) runHelm(ctx context.Context, g *guard) error {
	if len(u.past) == 0 {
		return nil
	}
	config, err := u.rc.configuration(ctx, g)
	if err == nil {
		err = u.rc.unblock(ctx, u.past)
	}
	if err != nil {
		return err
	}
	u.rc.req.Progress("uninstalling " + u.rc.String())
	run := action.NewUninstall(config)
	run.WaitStrategy, run.WaitOptions, run.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
	if _, err := run.Run(u.rc.name); err != nil {
		return fmt.Errorf("uninstalling %s: %w", u.rc, cmp.Or(g.failure, err))
	}
	return nil
}
