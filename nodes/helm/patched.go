package helm

import (
	"context"
	"fmt"
	"slices"
	"time"

	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube/objects"
)

// A hook may patch the release's own objects, as those that issue a webhook's certificate
// do. Nothing says which write was a hook's. But a revision has the times at which its
// hooks ran, and managedFields have the time of each manager's last write. What was
// written while a hook ran counts as the hook's, and is recorded before a later write by
// the same manager can move that time.

// clockSlack allows for the server's times being whole seconds.
const clockSlack = time.Second

// notePatched gives each entry the fields that the hooks of a revision have patched.
func (rc *releaseClient) notePatched(
	ctx context.Context, revision *release.Release, stored []*objects.Object, entries []objects.Entry,
) error {
	periods, err := rc.hookPeriods(ctx, revision)
	if err != nil {
		return err
	}
	patched, err := rc.set().PatchedDuring(ctx, stored, periods)
	for i, entry := range entries {
		entries[i].Patched = patched[entry.Claim()]
	}
	return err
}

// hookPeriods are those of the Jobs and Pods that ran after the manifest was written.
func (rc *releaseClient) hookPeriods(ctx context.Context, revision *release.Release) ([]objects.Period, error) {
	var periods []objects.Period
	for _, h := range revision.Hooks {
		after := slices.ContainsFunc(h.Events, func(event release.HookEvent) bool {
			return event == release.HookPostInstall || event == release.HookPostUpgrade || event == release.HookPostRollback
		})
		if after && (h.Kind == "Job" || h.Kind == "Pod") && h.LastRun.StartedAt.After(revision.Info.LastDeployed) {
			periods = append(periods, objects.Period{From: h.LastRun.StartedAt, To: h.LastRun.CompletedAt})
		}
	}
	if periods == nil {
		return nil, nil
	}
	// Those times are by the clock of whoever ran Helm. It stored the revision as it began.
	secret, err := rc.cluster.Typed.CoreV1().Secrets(rc.namespace).Get(ctx, rc.secretName(revision.Version), metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading revision %d of %s: %w", revision.Version, rc, err)
	}
	skew := secret.CreationTimestamp.Sub(revision.Info.LastDeployed)
	for i, p := range periods {
		periods[i] = objects.Period{From: p.From.Add(skew - clockSlack), To: p.To.Add(skew + clockSlack)}
	}
	return periods, nil
}
