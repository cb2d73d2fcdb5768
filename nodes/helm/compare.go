package helm

import (
	"context"
	"errors"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/kube/objects"
)

// compare plans the objects: those of a new rendering, or those of the present
// revision, which finds drift.
func (w *work) compare(ctx context.Context, rc *releaseClient) error {
	attempts, installed := w.past.inEffect()
	r, err := rc.newRenderer(w.chart, w.values, w.revision, installed && w.revision > 1)
	if err != nil {
		return err
	}
	if w.capabilities = r.capabilities; w.revise || w.relabel || hasSecretValues(rc.req) {
		if w.rendered, err = r.analyse(ctx); err != nil {
			return err
		}
	}
	if w.relabel && w.chart.readsCluster() {
		r.markOnceRandom(ctx, w.rendered.objects)
	}
	wanted, err := w.wanted(rc)
	if err != nil {
		return err
	}
	if wanted == nil && w.relabel {
		w.relabel, w.revise, w.revision = false, true, w.revision+1
		return w.compare(ctx, rc)
	}
	if err := w.compareHooks(ctx, rc); err != nil {
		return err
	}
	set, err := rc.setAfter(ctx, attempts)
	if err != nil {
		return err
	}
	set.Mendable, set.Reruns = w.hooks.prepares, slices.DeleteFunc(slices.Clone(rc.req.Rerun), func(job string) bool { return job == "" })
	mode := rc.req.Inputs.Data["crds"]
	if mode == "skip" {
		r.crds = nil
	}
	if w.crds, w.staleCRDs, err = set.PlanShared(ctx, r.crds, mode == "upgrade"); err != nil {
		return err
	}
	if err := set.Place(ctx, wanted, r.crds); err != nil {
		return err
	}
	recorded, err := rc.inventory(ctx, w.target.Recorded.Objects, attempts)
	if err == nil {
		err = w.bringUpToDate(ctx, rc, recorded, wanted)
	}
	if err == nil {
		w.objects, err = set.Plan(ctx, wanted, recorded, w.crds)
	}
	return err
}

// bringUpToDate makes an inventory fit the revision that is to be in force.
func (w *work) bringUpToDate(ctx context.Context, rc *releaseClient, inventory []objects.Entry, wanted []*objects.Object) error {
	if w.revise {
		// Helm makes an expired Job again, and sets anew what the hooks are about to patch.
		for i, entry := range inventory {
			if inventory[i].Patched = nil; entry.Expires {
				inventory[i].Digest = ""
			}
		}
		return nil
	}
	if w.after.Patched = w.revision; w.target.Recorded.Patched == w.revision {
		return nil
	}
	return rc.notePatched(ctx, w.past.last(), wanted, inventory)
}

// compareHooks plans the hooks that a new revision runs.
func (w *work) compareHooks(ctx context.Context, rc *releaseClient) (err error) {
	if w.hooks = (&hookPlan{}); !w.revise {
		return nil
	}
	events := []release.HookEvent{release.HookPreInstall, release.HookPostInstall}
	if _, installed := w.past.inEffect(); installed {
		events = []release.HookEvent{release.HookPreUpgrade, release.HookPostUpgrade}
	}
	if w.hooks, err = planHooks(ctx, rc, w.rendered.hooks, events...); err != nil {
		return err
	}
	if err := w.planRollbackHooks(ctx, rc); err != nil {
		return err
	}
	return errors.Join(w.hooks.obstacles...)
}

// wanted returns nil if a release that was to be relabelled turns out to differ.
func (w *work) wanted(rc *releaseClient) ([]*objects.Object, error) {
	if w.revise {
		return w.rendered.objects, nil
	}
	stored, err := rc.parse(w.past.last().Manifest)
	if err != nil || w.rendered == nil {
		return stored, err
	}
	if w.relabel && len(stored) != len(w.rendered.objects) {
		return nil, nil
	}
	for i, paths := range differences(w.rendered.objects, stored) {
		for _, path := range paths {
			if w.relabel && !slices.ContainsFunc(w.rendered.objects[i].Random, path.Overlaps) {
				return nil, nil
			}
		}
	}
	w.rendered.markSecrets(stored)
	return append([]*objects.Object{}, stored...), nil
}
