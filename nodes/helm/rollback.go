package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// rollbackTimeout is a rollback's own, since the node's may be what has just run out.
const rollbackTimeout = 5 * time.Minute

// rollbackMark begins the description of a revision that we rolled back to. Its labels
// cannot say so, as Helm copies them from the old revision.
const rollbackMark = "orchestrate: rollback to "

func isOurRollback(revision *release.Release) bool {
	return strings.HasPrefix(revision.Info.Description, rollbackMark)
}

func (w *work) rollsBack(rc *releaseClient) bool {
	_, installed := w.past.inEffect()
	return rc.req.Inputs.Data["rollback"] == true && w.revise && installed
}

// planRollbackHooks adds the hooks of each revision that a rollback may return to, so that
// what they destroy is approved beforehand.
func (w *work) planRollbackHooks(ctx context.Context, rc *releaseClient) error {
	if !w.rollsBack(rc) {
		return nil
	}
	for _, revision := range []*release.Release{w.past.last(), w.past.find(w.after.Healthy)} {
		if revision == nil {
			continue
		}
		planned, err := planHooks(ctx, rc, parseHooks(revision.Hooks), release.HookPreRollback, release.HookPostRollback)
		if err != nil {
			return err
		}
		for _, change := range planned.changes {
			if !slices.ContainsFunc(w.hooks.changes, func(other nodes.Change) bool { return other.Path == change.Path }) {
				change.Detail += "; only in a rollback"
				w.hooks.changes = append(w.hooks.changes, change)
			}
		}
		w.hooks.destroyed = append(w.hooks.destroyed, planned.destroyed...)
		w.hooks.obstacles = append(w.hooks.obstacles, planned.obstacles...)
	}
	return nil
}

// noteHealthy makes the present revision the one to return to, if it is healthy now.
func (w *work) noteHealthy(ctx context.Context, rc *releaseClient) {
	if !w.rollsBack(rc) || !w.past.isDeployed() || w.past.last().Version == w.after.Healthy {
		return
	}
	stored, err := rc.storedObjects(ctx, w.past.last())
	if err == nil {
		err = rc.set().Healthy(ctx, entriesOf(stored, w.target.Recorded.Objects))
	}
	if err == nil {
		w.after.Healthy = w.past.last().Version
	}
}

// rollBack returns the failure of an upgrade, with what came of returning to the last
// healthy revision. It deletes no object: those that only the failed revision had stay
// in the inventory, for the next plan. An interrupt rolls nothing back.
func (w *work) rollBack(ctx context.Context, rc *releaseClient, failure error) error {
	if !w.rollsBack(rc) || errors.Is(ctx.Err(), context.Canceled) {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	now, err := rc.history(ctx)
	healthy := now.find(w.after.Healthy)
	switch {
	case err == nil && now.find(w.revision) == nil: // It failed before it changed anything.
		return failure
	case err == nil && healthy == nil:
		return fmt.Errorf("%w\nit is not rolled back, as no stored revision is known to have been healthy", failure)
	case err == nil:
		err = w.returnTo(ctx, rc, now, healthy)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe rollback to revision %d failed too: %s", failure, w.after.Healthy, err.Error())
	}
	return fmt.Errorf("%w\nit is rolled back to revision %d, and that is healthy", failure, healthy.Version)
}

func (w *work) returnTo(ctx context.Context, rc *releaseClient, now history, healthy *release.Release) error {
	recorded := w.during()
	recorded.Objects = slices.Concat(recorded.Objects, objects.Except(w.after.Objects, recorded.Objects))
	if err := kind.Save(rc.req, recorded); err != nil {
		return err
	}
	rc.req.Progress(fmt.Sprintf("rolling %s back to revision %d", rc, healthy.Version))
	attempts := slices.DeleteFunc(slices.Clone(now), func(revision *release.Release) bool { return revision.Version < healthy.Version })
	set, err := rc.setAfter(ctx, attempts)
	if err != nil {
		return err
	}
	g := newGuard(rc, w.hooks.destroyed)
	maps.Copy(g.made, w.made)
	g.write = func(all []*objects.Object) (err error) {
		w.rendered.markSecrets(all)
		g.written, err = set.EmptyPlan().WriteInstead(ctx, all, true)
		return err
	}
	config, err := rc.configuration(ctx, g)
	if err != nil {
		return err
	}
	if failed := now.last(); failed.Info.Status != releasecommon.StatusFailed {
		failed.SetStatus(releasecommon.StatusFailed, "It did not become healthy")
		if err := rc.storage().Update(failed); err != nil {
			return err
		}
	}
	run := action.NewRollback(config)
	run.Version, run.Description, run.MaxHistory = healthy.Version, fmt.Sprint(rollbackMark, healthy.Version), maxHistory
	run.WaitStrategy, run.Timeout = helmkube.HookOnlyStrategy, noTimeout
	run.WaitOptions = waitOptions(ctx)
	revision := now.last().Version + 1
	if err := errors.Join(run.Run(rc.name), rc.label(ctx, revision, rc.ownerLabels())); err != nil {
		return errors.Join(err, rc.endRollback(ctx))
	}
	if _, err := set.Await(ctx, g.written); err != nil {
		return err
	}
	recorded.Healthy = revision
	return kind.Save(rc.req, recorded)
}

// endRollback marks a rollback as failed. When a hook fails, the SDK leaves it pending,
// and helm then refuses to touch the release.
func (rc *releaseClient) endRollback(ctx context.Context) error {
	now, err := rc.history(ctx)
	if err != nil || now.last().Info.Status != releasecommon.StatusPendingRollback {
		return err
	}
	now.last().SetStatus(releasecommon.StatusFailed, now.last().Info.Description+" failed")
	return rc.storage().Update(now.last())
}
