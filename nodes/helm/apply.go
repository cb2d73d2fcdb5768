package helm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	maxHistory = 10
	// noTimeout leaves the limit to the context. The SDK reads zero as 30 seconds.
	noTimeout = 365 * 24 * time.Hour
)

// Apply has Helm make a revision, or repairs the objects of the present one.
func (d driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, err := kind.Private[work](plan)
	if err != nil {
		return err
	}
	rc := w.client(req)
	if err := w.confirm(ctx, rc); err != nil {
		return err
	}
	w.noteHealthy(ctx, rc)
	if err := w.crds.Under(req).Write(ctx); err != nil {
		return err
	}
	if w.relabel {
		if err := rc.label(ctx, w.revision, w.labels(rc, w.revision)); err != nil {
			return err
		}
	}
	if w.revise {
		if err := w.makeRevision(ctx, rc); err != nil {
			return w.rollBack(ctx, rc, err)
		}
		return kind.Save(req, w.written())
	}
	// Drift is repaired from the stored revision: a new one would run the
	// hooks again, and replace whatever the chart generates.
	if err := w.objects.Under(req).Write(ctx); err != nil {
		return err
	}
	w.after.Objects = w.objects.After()
	return kind.Save(req, w.written())
}

// written is the memo between writing and pruning. An object that only the plan's
// rendering had stays listed, for the next plan to prune.
func (w *work) written() memo {
	m := w.after
	m.Objects = slices.Concat(m.Objects, objects.Except(append(w.objects.Leaving(), w.objects.Existing()...), m.Objects))
	return m
}

// confirm checks that the release is still as it was planned.
func (w *work) confirm(ctx context.Context, rc *releaseClient) error {
	if err := rc.cluster.Confirm(ctx, rc.req, w.target.Header.Cluster); err != nil {
		return err
	}
	now, err := rc.history(ctx)
	if err != nil {
		return err
	}
	was, is := w.past.last(), now.last()
	if (was == nil) != (is == nil) || is != nil && (is.Version != was.Version || is.Info.Status != was.Info.Status) {
		return fmt.Errorf("%s changed since it was planned: run the command again", rc)
	}
	return nil
}

func (w *work) makeRevision(ctx context.Context, rc *releaseClient) error {
	plan := w.objects.Under(rc.req)
	if err := rc.cluster.EnsureNamespace(ctx, rc.req, rc.namespace); err != nil {
		return err
	}
	if err := plan.CreateNamespaces(ctx); err != nil {
		return err
	}
	if err := rc.unblock(ctx, w.past); err != nil {
		return err
	}
	rc.req.Progress(fmt.Sprintf("making revision %d of %s", w.revision, rc))
	plan.Vetted = len(w.past) == 0 // An install first looks for each of its objects.
	g := newGuard(rc, w.hooks.destroyed)
	w.made = g.made
	g.write = func(all []*objects.Object) (err error) {
		w.rendered.markSecrets(all)
		g.written, err = plan.WriteInstead(ctx, all, g.lastHook.Name != "")
		g.lastHook = kube.Ref{}
		return err
	}
	if err := w.runHelm(ctx, rc, g); err != nil {
		message := objects.Mask(g.explain(ctx, err).Error(), slices.Concat(w.rendered.objects, hookObjects(w.rendered.hooks))...)
		return kube.Because(fmt.Errorf("revision %d: %s", w.revision, message), err)
	}
	stored, err := rc.storage().Get(rc.name, w.revision)
	if err != nil {
		return fmt.Errorf("reading revision %d of %s: %w", w.revision, rc, err)
	}
	revision, ok := stored.(*release.Release)
	if !ok || !(history{revision}).isDeployed() { // The SDK only logs a failure to record an install.
		return fmt.Errorf("revision %d was not recorded as deployed: run the command again", w.revision)
	}
	made, err := rc.storedObjects(ctx, revision)
	if err != nil {
		return err
	}
	w.after.Objects, w.after.Patched = entriesOf(made, g.written), w.revision
	return rc.notePatched(ctx, revision, made, w.after.Objects)
}

// runHelm leaves waiting to Await, except for hooks. The SDK gets the context
// only for its waits: given it outright, it would return early and go on writing.
func (w *work) runHelm(ctx context.Context, rc *releaseClient, g *guard) error {
	config, err := rc.configuration(ctx, g)
	if err != nil {
		return err
	}
	config.Capabilities = w.capabilities
	loaded, err := w.chart.load()
	if err != nil {
		return err
	}
	if _, installed := w.past.inEffect(); installed {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = rc.namespace, w.labels(rc, w.revision), maxHistory
		upgrade.ResetValues, upgrade.ServerSideApply = true, "auto"
		upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
		upgrade.DisableOpenAPIValidation = true // The server validates.
		_, err = upgrade.RunWithContext(context.WithoutCancel(ctx), rc.name, loaded, w.values.merged())
		return err
	}
	// A release that never succeeded is installed again, so that its install hooks run.
	if len(w.past) > 0 {
		config.Releases.MaxHistory = maxHistory
	}
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.Labels = rc.name, rc.namespace, w.labels(rc, w.revision)
	install.Replace, install.SkipCRDs, install.ServerSideApply = true, true, !w.past.isClientSide()
	install.WaitStrategy, install.WaitOptions, install.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
	install.DisableOpenAPIValidation = true
	_, err = install.RunWithContext(context.WithoutCancel(ctx), loaded, w.values.merged())
	return err
}
