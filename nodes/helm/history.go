package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"helm.sh/helm/v4/pkg/storage"
	storagedriver "helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
)

// abandonedAfter is when someone else's pending revision counts as dead.
const abandonedAfter = 30 * time.Minute

// A history is a release's revisions, oldest first.
type history []*release.Release

func (rc *releaseClient) storage() *storage.Storage {
	return storage.Init(storagedriver.NewSecrets(rc.cluster.Typed.CoreV1().Secrets(rc.namespace)))
}

// history is empty only if the API server lists no revision. Helm would also say so
// of an answer that is no list, and of revisions that it cannot decode.
func (rc *releaseClient) history(ctx context.Context) (history, error) {
	secrets, listed := rc.cluster.Typed.CoreV1().Secrets(rc.namespace), 0
	store := revisionStore{secrets, func(options metav1.ListOptions) (*corev1.SecretList, error) {
		list, err := secrets.List(ctx, options)
		if err != nil {
			return nil, err
		}
		if listed = len(list.Items); list.ResourceVersion == "" {
			return nil, fmt.Errorf("%s does not answer as a Kubernetes API server", rc.cluster.Config.Host)
		}
		return list, nil
	}}
	stored, err := storage.Init(storagedriver.NewSecrets(store)).History(rc.name)
	if err != nil && !errors.Is(err, storagedriver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading %s: %w", rc, err)
	}
	if len(stored) < listed {
		return nil, fmt.Errorf("%s has a revision that cannot be decoded: repair or delete its Secret, "+
			"which is among those labelled owner=helm,name=%s", rc, rc.name)
	}
	var h history
	for _, one := range stored {
		revision, ok := one.(*release.Release)
		if !ok || revision.Info == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
			return nil, fmt.Errorf("%s has a revision in a format that orchestrate does not know", rc)
		}
		h = append(h, revision)
	}
	slices.SortFunc(h, func(a, b *release.Release) int { return a.Version - b.Version })
	return h, nil
}

// last is nil for a release that does not exist.
func (h history) last() *release.Release {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// find is nil for a revision that is not stored.
func (h history) find(version int) *release.Release {
	if i := slices.IndexFunc(h, func(revision *release.Release) bool { return revision.Version == version }); i >= 0 {
		return h[i]
	}
	return nil
}

// isClientSide reports whether the release is applied as Helm 3 does it. It then stays
// so, as it does under Helm 4.
func (h history) isClientSide() bool {
	return h.exists() && h.last().ApplyMethod != string(release.ApplyMethodServerSideApply)
}

func (h history) isDeployed() bool {
	return len(h) > 0 && h.last().Info.Status == releasecommon.StatusDeployed
}

// exists is false for a release that was uninstalled with its history kept.
func (h history) exists() bool {
	return len(h) > 0 && h.last().Info.Status != releasecommon.StatusUninstalled
}

// inEffect returns the revisions that may have live objects: the last one that
// succeeded, if there is one, and the attempts since.
func (h history) inEffect() (revisions history, installed bool) {
	withStatus := func(status releasecommon.Status) int {
		for i, revision := range slices.Backward(h) {
			if revision.Info.Status == status {
				return i
			}
		}
		return -1
	}
	h = h[withStatus(releasecommon.StatusUninstalled)+1:]
	// A rollback that fails leaves none deployed.
	for _, status := range []releasecommon.Status{releasecommon.StatusDeployed, releasecommon.StatusSuperseded} {
		if i := withStatus(status); i >= 0 {
			return h[i:], true
		}
	}
	return h, false
}

func (rc *releaseClient) secretName(revision int) string {
	return fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, rc.name, revision)
}

// label adds labels to a revision, and leaves its content as its own Helm wrote it.
func (rc *releaseClient) label(ctx context.Context, revision int, labels map[string]string) error {
	patch := []byte(data.Text(map[string]any{"metadata": map[string]any{"labels": labels}}))
	secrets := rc.cluster.Typed.CoreV1().Secrets(rc.namespace)
	if _, err := secrets.Patch(ctx, rc.secretName(revision), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("labelling %s: %w", rc, err)
	}
	return nil
}

// owned reports whether the node wrote the release. Helm hands a release's
// labels on to each later revision, whoever makes it.
func (rc *releaseClient) owned(h history) (bool, error) {
	if !h.exists() {
		return false, nil
	}
	labels := h.last().Labels
	marks := &metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{kube.NodeKey: labels[nameKey]}}
	return kube.OwnerOf(rc.req).Owns(marks, rc.String())
}

// refuseBusy leaves alone an operation that the helm command may still be
// running. One of our own is dead, since a run holds the state's lock.
func (rc *releaseClient) refuseBusy(last *release.Release) error {
	if last == nil || !last.Info.Status.IsPending() || last.Labels[revisionKey] == strconv.Itoa(last.Version) ||
		isOurRollback(last) || time.Since(last.Info.LastDeployed) > abandonedAfter {
		return nil
	}
	return fmt.Errorf("%s is %s by someone else since %s: let that finish, or run `helm rollback`; "+
		"after %.0f minutes it counts as abandoned",
		rc, last.Info.Status, last.Info.LastDeployed.UTC().Format(time.RFC3339), abandonedAfter.Minutes())
}

// unblock mends the two things that make Helm refuse a release for good: an
// operation that never ended, and objects of a kind that is no longer served.
func (rc *releaseClient) unblock(ctx context.Context, past history) error {
	revisions, _ := past.inEffect()
	for _, revision := range revisions {
		manifest, changed, err := rc.withoutUnserved(ctx, revision.Manifest)
		if err != nil {
			return err
		}
		revision.Manifest = manifest
		status := revision.Info.Status
		if status != releasecommon.StatusDeployed && status != releasecommon.StatusFailed && revision == past.last() {
			revision.SetStatus(releasecommon.StatusFailed, "Interrupted while "+status.String())
			changed = true
		}
		if !changed {
			continue
		}
		if err := rc.storage().Update(revision); err != nil {
			return fmt.Errorf("updating revision %d of %s: %w", revision.Version, rc, err)
		}
	}
	return nil
}

func (rc *releaseClient) withoutUnserved(ctx context.Context, manifest string) (_ string, changed bool, _ error) {
	documents := releaseutil.SplitManifests(manifest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	var out strings.Builder
	for _, name := range names {
		served, err := rc.servesDocument(ctx, documents[name])
		if err != nil {
			return "", false, err
		}
		if changed = changed || !served; served {
			out.WriteString("---\n" + documents[name] + "\n")
		}
	}
	if !changed {
		return manifest, false, nil
	}
	return out.String(), true, nil
}

func (rc *releaseClient) servesDocument(ctx context.Context, document string) (bool, error) {
	found, err := objects.Parse(strings.NewReader(document))
	if err != nil || len(found) != 1 {
		return true, err
	}
	gvk := found[0].GroupVersionKind()
	if _, err = rc.cluster.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version); !meta.IsNoMatchError(err) {
		return true, err
	}
	resource, err := rc.cluster.Serves(ctx, gvk)
	return resource != nil, err
}

// revisionStore is the Secrets in which Helm keeps revisions, with our own List.
type revisionStore struct {
	corev1client.SecretInterface
	list func(metav1.ListOptions) (*corev1.SecretList, error)
}

// List is bound to a context, which Helm does not pass.
func (s revisionStore) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	return s.list(options)
}
