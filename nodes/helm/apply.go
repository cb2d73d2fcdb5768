package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	maxHistory = 10
	// noTimeout leaves the limit to the context. The SDK reads zero as 30 seconds.
	noTimeout = 365 * 24 * time.Hour
)

func (d driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, _ := plan.Private.(*work)
	s := w.site(req)
	if err := w.confirm(ctx, s); err != nil {
		return err
	}
	if err := w.crds.In(s.set()).Apply(ctx); err != nil {
		return err
	}
	if w.relabel {
		last := w.past.last()
		maps.Copy(last.Labels, w.labels(s, last.Version))
		if err := s.storage().Update(last); err != nil {
			return fmt.Errorf("labelling %s: %w", s, err)
		}
	}
	var err error
	if w.revise {
		err = w.makeRevision(ctx, s)
	} else {
		// Drift is repaired from the stored revision: a new one would run the
		// hooks again, and replace whatever the chart generates.
		err = w.objects.In(s.set()).Apply(ctx)
	}
	if err != nil {
		return err
	}
	applied, err := json.Marshal(w.after)
	if err != nil {
		return err
	}
	return req.Save(applied)
}

// confirm checks that the release is still as it was planned.
func (w *work) confirm(ctx context.Context, s *site) error {
	if err := w.target.Confirm(ctx, s.req, w.target.Identity); err != nil {
		return err
	}
	now, err := s.history()
	if err != nil {
		return err
	}
	if was, is := w.past.last(), now.last(); (was == nil) != (is == nil) || is != nil && (is.Version != was.Version || is.Info.Status != was.Info.Status) {
		return fmt.Errorf("%s changed since it was planned: run the command again", s)
	}
	return nil
}

func (w *work) makeRevision(ctx context.Context, s *site) error {
	plan := w.objects.In(s.set())
	if err := s.cluster.EnsureNamespace(ctx, s.req, s.namespace); err != nil {
		return err
	}
	if err := plan.CreateNamespaces(ctx); err != nil {
		return err
	}
	if err := s.unblock(w.past); err != nil {
		return err
	}
	s.req.Progress(fmt.Sprintf("making revision %d of %s", w.revision, s))
	if err := w.runHelm(ctx, s); err != nil {
		return kube.Because(fmt.Errorf("revision %d: %s", w.revision, objects.Mask(err.Error(), w.rendered.objects...)), err)
	}
	now, err := s.history()
	if err != nil {
		return err
	}
	if !now.isDeployed() { // The SDK only logs a failure to record an install.
		return fmt.Errorf("revision %d was not recorded as deployed: run the command again", w.revision)
	}
	made, err := s.storedObjects(now.last())
	if err != nil {
		return err
	}
	w.markSecrets(s, made)
	w.after.Objects = entriesOf(made, nil)
	// Helm prunes against the last good revision, and misses what failed ones made.
	return plan.Prune(ctx)
}

// runHelm leaves waiting to Await, except for hooks. The SDK gets the context
// only for its waits: given it outright, it would return early and go on writing.
func (w *work) runHelm(ctx context.Context, s *site) error {
	config, err := s.configuration()
	if err != nil {
		return err
	}
	loaded, err := w.chart.load()
	if err != nil {
		return err
	}
	if _, installed := w.past.inEffect(); installed {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = s.namespace, w.labels(s, w.revision), maxHistory
		upgrade.ResetValues, upgrade.ServerSideApply, upgrade.ForceConflicts = true, "true", true
		upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
		upgrade.DisableOpenAPIValidation = true // The server validates.
		_, err = upgrade.RunWithContext(context.WithoutCancel(ctx), s.name, loaded, valuesOf(s.req))
		return err
	}
	// A release that never succeeded is installed again, so that its install hooks run.
	config.Releases.MaxHistory = maxHistory
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.Labels = s.name, s.namespace, w.labels(s, w.revision)
	install.Replace, install.SkipCRDs, install.ForceConflicts = true, true, true
	install.WaitStrategy, install.WaitOptions, install.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
	install.DisableOpenAPIValidation = true
	_, err = install.RunWithContext(context.WithoutCancel(ctx), loaded, valuesOf(s.req))
	return err
}

// unblock mends the two things that make Helm refuse a release for good: an
// operation that never ended, and objects of a kind that is no longer served.
func (s *site) unblock(past history) error {
	revisions, _ := past.inEffect()
	for _, revision := range revisions {
		manifest, changed, err := s.withoutUnserved(revision.Manifest)
		if err != nil {
			return err
		}
		revision.Manifest = manifest
		if status := revision.Info.Status; status != releasecommon.StatusDeployed && status != releasecommon.StatusFailed && revision == past.last() {
			revision.SetStatus(releasecommon.StatusFailed, "Interrupted while "+status.String())
			changed = true
		}
		if !changed {
			continue
		}
		if err := s.storage().Update(revision); err != nil {
			return fmt.Errorf("updating revision %d of %s: %w", revision.Version, s, err)
		}
	}
	return nil
}

func (s *site) withoutUnserved(manifest string) (kept string, changed bool, err error) {
	documents := releaseutil.SplitManifests(manifest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	var out strings.Builder
	for _, name := range names {
		found, err := objects.Parse(strings.NewReader(documents[name]))
		if err == nil && len(found) == 1 {
			gvk := found[0].GroupVersionKind()
			_, err = s.cluster.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		}
		switch {
		case meta.IsNoMatchError(err):
			changed = true
		case err != nil:
			return "", false, err
		default:
			out.WriteString("---\n" + documents[name] + "\n")
		}
	}
	if !changed {
		return manifest, false, nil
	}
	return out.String(), true, nil
}

func (d driver) Delete(ctx context.Context, req *nodes.Request) error {
	s, recorded, err := d.openRecorded(ctx, req)
	if s == nil {
		return err
	}
	past, err := s.history()
	if err != nil {
		return err
	}
	if ours, _ := s.owned(past); past.exists() && !ours {
		req.Progress(fmt.Sprintf("leaving %s, which is not this node's", s))
		return nil
	}
	if err := s.refuseBusy(past.last()); err != nil {
		return err
	}
	// Helm forgets a release even if its objects outlast the wait, so they are recorded first.
	revisions, _ := past.inEffect()
	if recorded.Objects, err = s.inventory(recorded.Objects, revisions); err != nil {
		return err
	}
	if err := s.set().AwaitVacancy(ctx, recorded.Objects); err != nil {
		return err
	}
	text, err := json.Marshal(recorded)
	if err == nil {
		err = req.Save(text)
	}
	if err == nil && len(past) > 0 {
		err = s.uninstall(ctx, past)
	}
	if err != nil {
		return err
	}
	return s.set().Delete(ctx, recorded.Objects)
}

func (s *site) uninstall(ctx context.Context, past history) error {
	config, err := s.configuration()
	if err == nil {
		err = s.unblock(past)
	}
	if err != nil {
		return err
	}
	s.req.Progress("uninstalling " + s.String())
	uninstall := action.NewUninstall(config)
	uninstall.WaitStrategy, uninstall.WaitOptions, uninstall.Timeout = helmkube.HookOnlyStrategy, waitOptions(ctx), noTimeout
	if _, err := uninstall.Run(s.name); err != nil {
		return fmt.Errorf("uninstalling %s: %w", s, err)
	}
	return nil
}
