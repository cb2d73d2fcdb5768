package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// listConcurrency bounds the lists in flight for one namespace.
const listConcurrency = 8

// A Listing is what could be seen in a namespace. Each field is sorted.
type Listing struct {
	// Objects have only their metadata.
	Objects []*unstructured.Unstructured
	// Down are the API versions that do not answer, and Forbidden the kinds that we may not list.
	Down, Forbidden []string
}

// ListNamespace finds the objects that match a label selector, of every kind that can be deleted.
func (c *Cluster) ListNamespace(ctx context.Context, namespace, selector string) (Listing, error) {
	kinds, down, err := c.namespacedKinds()
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Down: down}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(listConcurrency)
	for _, kind := range kinds {
		group.Go(func() error {
			found, err := c.ListMetadata(ctx, kind, namespace, metav1.ListOptions{LabelSelector: selector})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case apierrors.IsForbidden(err):
				listing.Forbidden = append(listing.Forbidden, kind.Kind)
			case apierrors.IsServiceUnavailable(err) && !c.IsBuiltIn(NewRef(kind, "", "")):
				listing.Down = append(listing.Down, kind.GroupVersion().String())
			default:
				listing.Objects = append(listing.Objects, found...)
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	listing.Down, listing.Forbidden = data.Union(listing.Down), data.Union(listing.Forbidden)
	slices.SortFunc(listing.Objects, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(RefOf(a).Claim(), RefOf(b).Claim())
	})
	return listing, err
}

// namespacedKinds asks afresh, since another node may have added some.
func (c *Cluster) namespacedKinds() (kinds []schema.GroupVersionKind, down []string, err error) {
	lists, err := discovery.ServerPreferredNamespacedResources(c.uncached)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("listing the cluster's kinds: %w", ExplainDiscovery(c.doubt(err)))
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
		}
	}
	// client-go reads a 404 for the core group as a cluster without it.
	if !slices.Contains(kinds, corev1.SchemeGroupVersion.WithKind("Secret")) {
		return nil, nil, inconclusive("%s does not list the kinds that every cluster has", c.Config.Host)
	}
	for version := range failed {
		down = append(down, version.String())
	}
	return kinds, down, nil
}

// ValidateNamespace checks a node's input "namespace", if it has one.
func ValidateNamespace(req *nodes.Request) error {
	if name, ok := req.Inputs.Data["namespace"].(string); ok && len(validation.IsDNS1123Label(name)) > 0 {
		return nodes.Refuse(nodes.Path{"namespace"}, "%q is not a namespace's name: "+
			"use at most 63 lower-case letters, digits and dashes", name)
	}
	return nil
}

// HasNamespace reports whether a namespace exists.
func (c *Cluster) HasNamespace(ctx context.Context, name string) (bool, error) {
	live, err := c.Get(ctx, Ref{APIVersion: "v1", Kind: "Namespace", Name: name})
	if apierrors.IsForbidden(err) { // Whoever may not read it could not create it.
		return true, nil
	}
	return live != nil, err
}

// IsImplied reports whether EnsureNamespace made a namespace for the environment,
// and no node has had it since.
func IsImplied(namespace metav1.Object, environment string) bool {
	labels := namespace.GetLabels()
	return labels[EnvironmentKey] == LabelValue(environment) && labels[NodeKey] == "" && !IsDisowned(namespace)
}

// EnsureNamespace creates a namespace if it is missing. Such a namespace is
// labelled with the environment but belongs to no node, since others may come
// to share it, and so it is never deleted.
func (c *Cluster) EnsureNamespace(ctx context.Context, req *nodes.Request, name string) error {
	return Retry(ctx, req, func() error {
		if exists, err := c.HasNamespace(ctx, name); exists || err != nil {
			return err
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{EnvironmentKey: LabelValue(req.Environment)},
		}}
		_, err := c.Typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: Manager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating namespace %s: %w", name, err)
		}
		return nil
	})
}
