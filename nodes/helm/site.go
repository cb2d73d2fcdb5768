package helm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	storagedriver "helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A site is where a release lives, or will.
type site struct {
	cluster         *kube.Cluster
	req             *nodes.Request
	name, namespace string
}

func (s *site) String() string { return kube.Claim(claimKind, s.namespace, s.name) }

// set treats the release's objects by Helm's rules.
func (s *site) set() *objects.Set {
	return &objects.Set{
		Cluster: s.cluster, Request: s.req, Manager: fieldManager, Namespace: s.namespace,
		Labels: map[string]string{objects.ManagedByKey: "Helm"},
		Keeps: func(live *unstructured.Unstructured) bool {
			return strings.EqualFold(strings.TrimSpace(live.GetAnnotations()[helmkube.ResourcePolicyAnno]), helmkube.KeepPolicy)
		},
		Owns: func(live *unstructured.Unstructured) (bool, error) {
			switch owner := objects.ReleaseOf(live); owner {
			case s.namespace + "/" + s.name:
				return true, nil
			case "":
				return false, nodes.Refuse(nil, "%s exists and is not part of the release: delete it, or hand it over with the label %s=Helm and the annotations %s=%s and %s=%s",
					objects.RefOf(live), objects.ManagedByKey, objects.ReleaseNameKey, s.name, objects.ReleaseNamespaceKey, s.namespace)
			default:
				return false, nodes.Refuse(nil, "%s belongs to the Helm release %s: give one of the two other values", objects.RefOf(live), owner)
			}
		},
	}
}

// parse returns a manifest's objects, marked as Helm marks them when it applies them.
func (s *site) parse(manifest string) ([]*objects.Object, error) {
	found, err := objects.Parse(strings.NewReader(manifest))
	all := make([]*objects.Object, len(found))
	for i, one := range found {
		labels, annotations := map[string]string{}, map[string]string{}
		maps.Copy(labels, one.GetLabels())
		maps.Copy(annotations, one.GetAnnotations())
		labels[objects.ManagedByKey] = "Helm"
		annotations[objects.ReleaseNameKey], annotations[objects.ReleaseNamespaceKey] = s.name, s.namespace
		one.SetLabels(labels)
		one.SetAnnotations(annotations)
		all[i] = &objects.Object{Unstructured: one, Origin: nodes.Path{"chart"}}
	}
	return all, err
}

// storedObjects returns the objects of a revision. One whose kind the cluster
// has ceased to serve is placed by guess, and will not be found.
func (s *site) storedObjects(revision *release.Release) ([]*objects.Object, error) {
	all, err := s.parse(revision.Manifest)
	if err != nil {
		return nil, fmt.Errorf("revision %d of %s: %w", revision.Version, s, err)
	}
	for _, object := range all {
		if err := s.set().Place([]*objects.Object{object}, nil); errors.Is(err, objects.ErrNotServed) {
			objects.PlaceOffline(object, s.namespace, true)
		} else if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *site) storage() *storage.Storage {
	return storage.Init(storagedriver.NewSecrets(s.cluster.Typed.CoreV1().Secrets(s.namespace)))
}

// A history is a release's revisions, oldest first.
type history []*release.Release

func (s *site) history() (history, error) {
	stored, err := s.storage().History(s.name)
	if err != nil && !errors.Is(err, storagedriver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading %s: %w", s, err)
	}
	var h history
	for _, one := range stored {
		revision, ok := one.(*release.Release)
		if !ok || revision.Info == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
			return nil, fmt.Errorf("%s has a revision in a format that orchestrate does not know", s)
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
	for i, revision := range slices.Backward(h) {
		switch revision.Info.Status {
		case releasecommon.StatusUninstalled:
			return h[i+1:], false
		case releasecommon.StatusDeployed:
			return h[i:], true
		}
	}
	return h, false
}

// owned reports whether the node wrote the release. Helm hands a release's
// labels on to each later revision, whoever makes it.
func (s *site) owned(h history) (bool, error) {
	if !h.exists() {
		return false, nil
	}
	labels := h.last().Labels
	marks := &metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{kube.NodeKey: labels[nameKey]}}
	return kube.OwnerOf(s.req).Owns(marks, s.String())
}

// configuration sets the SDK up on the shared connection.
func (s *site) configuration() (*action.Configuration, error) {
	log := slog.NewTextHandler(s.req.Log, &slog.HandlerOptions{Level: slog.LevelInfo})
	config := action.NewConfiguration(action.ConfigurationSetLogger(log))
	return config, config.Init(clients{s.cluster, s.namespace}, s.namespace, "secret")
}

// waitOptions end the SDK's waits, for hooks above all, with the context.
func waitOptions(ctx context.Context) []helmkube.WaitOption {
	return []helmkube.WaitOption{helmkube.WithWaitContext(ctx)}
}

// clients keeps the SDK away from the ambient kubeconfig.
type clients struct {
	cluster   *kube.Cluster
	namespace string
}

func (c clients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.cluster.Config), nil }

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.cluster.Discovery, nil
}

func (c clients) ToRESTMapper() (meta.RESTMapper, error) { return c.cluster.Mapper, nil }

func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}
