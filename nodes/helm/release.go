package helm

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A releaseClient reads and writes one release, which need not exist yet.
type releaseClient struct {
	cluster         *kube.Cluster
	req             *nodes.Request
	name, namespace string
}

func recordedRelease(target *kind.Target[memo], req *nodes.Request) *releaseClient {
	return &releaseClient{target.Cluster, req, target.Recorded.Name, target.Recorded.Namespace}
}

// key is the release as kube.ReleaseOf gives it.
func (rc *releaseClient) key() string { return rc.namespace + "/" + rc.name }

func (rc *releaseClient) String() string { return kube.Claim(claimKind, rc.namespace, rc.name) }

// set treats the release's objects by Helm's rules.
func (rc *releaseClient) set() *objects.Set {
	return &objects.Set{
		Cluster: rc.cluster, Request: rc.req, Manager: fieldManager, Namespace: rc.namespace,
		Labels: map[string]string{kube.ManagedByKey: "Helm"}, Release: rc.key(), Owns: rc.ownsObject,
	}
}

// setAfter is set for writing over what some revisions have left.
func (rc *releaseClient) setAfter(ctx context.Context, revisions history) (*objects.Set, error) {
	set := rc.set()
	set.ClientSide, set.Revisions = revisions.isClientSide(), objects.Revisions{}
	for _, revision := range revisions {
		stored, err := rc.storedObjects(ctx, revision)
		if err != nil {
			return nil, err
		}
		set.Revisions.Add(stored)
	}
	return set, nil
}

func (rc *releaseClient) ownsObject(live *unstructured.Unstructured) (bool, error) {
	switch owner := kube.ReleaseOf(live); owner {
	case rc.key():
		return true, nil
	case "":
		return false, nodes.Refuse(nil, "%s exists and is not part of the release: delete it, or hand it over "+
			"with the label %s=Helm and the annotations %s=%s and %s=%s",
			kube.RefOf(live), kube.ManagedByKey, kube.ReleaseNameKey, rc.name, kube.ReleaseNamespaceKey, rc.namespace)
	default:
		return false, nodes.Refuse(nil, "%s belongs to the Helm release %s: give one of the two other values",
			kube.RefOf(live), owner)
	}
}

// parse returns a manifest's objects, marked as Helm marks them when it applies them.
func (rc *releaseClient) parse(manifest string) ([]*objects.Object, error) {
	found, err := objects.Parse(strings.NewReader(manifest))
	all := make([]*objects.Object, len(found))
	for i, one := range found {
		labels, annotations := map[string]string{}, map[string]string{}
		maps.Copy(labels, one.GetLabels())
		maps.Copy(annotations, one.GetAnnotations())
		labels[kube.ManagedByKey] = "Helm"
		annotations[kube.ReleaseNameKey], annotations[kube.ReleaseNamespaceKey] = rc.name, rc.namespace
		one.SetLabels(labels)
		one.SetAnnotations(annotations)
		all[i] = &objects.Object{Unstructured: one, Origin: nodes.Path{"chart"}}
	}
	return all, err
}

// storedObjects returns the objects of a revision.
func (rc *releaseClient) storedObjects(ctx context.Context, revision *release.Release) ([]*objects.Object, error) {
	all, err := rc.parse(revision.Manifest)
	if err != nil {
		return nil, fmt.Errorf("revision %d of %s: %w", revision.Version, rc, err)
	}
	err = rc.set().PlaceAll(ctx, all)
	all, _ = objects.Distinct(all)
	return all, err
}

// inventory adds to the recorded one whatever else the revisions may have made.
func (rc *releaseClient) inventory(
	ctx context.Context, recorded []objects.Entry, revisions history,
) ([]objects.Entry, error) {
	all := slices.Clone(recorded)
	for _, revision := range revisions {
		stored, err := rc.storedObjects(ctx, revision)
		if err != nil {
			return nil, err
		}
		public := newVocabulary(rc, revision.Chart)
		for _, object := range stored {
			entry := object.Entry()
			if i := slices.IndexFunc(all, func(e objects.Entry) bool { return e.Claim() == entry.Claim() }); i >= 0 {
				all[i].Keep = all[i].Keep || entry.Keep
				continue
			}
			if revision.Info.Status != releasecommon.StatusDeployed {
				entry.Digest = ""
			}
			entry.Secret = public.hiddenNames(object)
			all = append(all, entry)
		}
	}
	return all, nil
}

// configuration sets the SDK up on the shared connection, with the guard for its client.
func (rc *releaseClient) configuration(ctx context.Context, g *guard) (*action.Configuration, error) {
	log := slog.NewTextHandler(rc.req.Log, &slog.HandlerOptions{Level: slog.LevelInfo})
	config := action.NewConfiguration(action.ConfigurationSetLogger(log))
	if err := config.Init(clients{rc.cluster, rc.namespace}, rc.namespace, "secret"); err != nil {
		return nil, err
	}
	unguarded, ok := config.KubeClient.(*helmkube.Client)
	if !ok {
		return nil, fmt.Errorf("internal error: Helm's client is a %T; please report it", config.KubeClient)
	}
	config.KubeClient = g.wrap(ctx, unguarded)
	return config, nil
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
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}
