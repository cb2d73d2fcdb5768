package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// concurrency bounds one node's requests in flight.
const concurrency = 8

// A Set is one node's objects in one cluster, and the kind's rules for them.
type Set struct {
	Cluster *kube.Cluster
	Request *nodes.Request
	// Manager is the field manager.
	Manager string
	// Namespace is the default for objects that name none.
	Namespace string
	// Labels are on every object of the set, and narrow its watches.
	Labels map[string]string
	// Owns reports true for a live object of the node's, false for one that it
	// may adopt, and an error for one that it must leave alone.
	Owns func(live *unstructured.Unstructured) (bool, error)
	// Keeps reports whether an object outlives its removal from the set.
	Keeps func(live *unstructured.Unstructured) bool
	// KeepsContainers extends that to the namespace and the CRD of such an object.
	KeepsContainers bool
	// Recreates reports whether an object may be deleted to change an immutable
	// field. It is nil if none may.
	Recreates func(wanted *unstructured.Unstructured) bool
}

// get returns nil for an object that does not exist.
func (s *Set) get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(ref.gvk())
	err := s.Cluster.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live)
	switch {
	case err == nil:
		return live, nil
	case meta.IsNoMatchError(err):
		return s.getAtServedVersion(ctx, ref)
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return nil, fmt.Errorf("reading %s: %w", ref, err)
}

// getAtServedVersion finds an object whose recorded API version was retired.
func (s *Set) getAtServedVersion(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	mapping, err := s.Cluster.Mapper.RESTMapping(ref.gvk().GroupKind())
	switch {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	case mapping.GroupVersionKind == ref.gvk():
		return nil, nil
	}
	ref.APIVersion = mapping.GroupVersionKind.GroupVersion().String()
	return s.get(ctx, ref)
}

// ErrNotServed is Place's error for a kind that it cannot find.
var ErrNotServed = errors.New("the cluster does not serve")

// Place gives each object the set's namespace, or none, as its kind requires.
// The kind may be defined by the cluster, by one of the objects, or in crds.
func (s *Set) Place(wanted, crds []*Object) error {
	defined := definitions(slices.Concat(crds, wanted))
	for _, object := range wanted {
		gvk := object.GroupVersionKind()
		var namespaced bool
		if crd := defined[gvk.GroupKind()]; crd != nil {
			scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
			namespaced = scope != "Cluster"
		} else if mapping, err := s.Cluster.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
			namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
		} else if meta.IsNoMatchError(err) {
			return s.notServed(object)
		} else {
			return fmt.Errorf("looking up kind %s: %w", gvk.Kind, err)
		}
		if namespaced {
			object.SetNamespace(cmp.Or(object.GetNamespace(), s.Namespace))
		} else {
			object.SetNamespace("")
		}
	}
	return Distinct(wanted)
}

func (s *Set) isBuiltIn(ref Ref) bool {
	return ref.isCRD() || s.Cluster.Client.Scheme().IsGroupRegistered(ref.gvk().Group)
}

// notServed is a Refusal too if the kind is built in, so that only an upgrade could add it.
func (s *Set) notServed(object *Object) error {
	ref := RefOf(object.Unstructured)
	err := fmt.Errorf("%s: %w kind %s in %s", ref, ErrNotServed, ref.Kind, ref.APIVersion)
	if !s.isBuiltIn(ref) {
		return fmt.Errorf("%w: check the spelling, or depend on the node that installs it", err)
	}
	return kube.Because(&nodes.Refusal{Field: object.Origin, Message: err.Error() + ": check its spelling and version", Provisional: true}, err)
}

// Distinct refuses an object that is listed twice.
func Distinct(wanted []*Object) error {
	var errs []error
	seen := map[string]bool{}
	for _, object := range wanted {
		ref := RefOf(object.Unstructured)
		if seen[ref.Claim()] {
			errs = append(errs, nodes.Refuse(object.Origin, "%s is declared twice: remove one", ref))
		}
		seen[ref.Claim()] = true
	}
	return errors.Join(errs...)
}

// definitions returns the CRDs among some objects, by the kind they define.
func definitions(wanted []*Object) map[schema.GroupKind]*Object {
	defined := map[schema.GroupKind]*Object{}
	for _, object := range wanted {
		if RefOf(object.Unstructured).isCRD() {
			defined[definedKind(object.Unstructured)] = object
		}
	}
	return defined
}

// DefinedVersions lists the API versions that CRDs serve, alone and followed by
// the kind, as Helm's capabilities do.
func DefinedVersions(crds []*Object) []string {
	var all []string
	for _, crd := range crds {
		kind := definedKind(crd.Unstructured)
		for _, version := range servedVersions(crd.Object) {
			all = append(all, kind.Group+"/"+version, kind.Group+"/"+version+"/"+kind.Kind)
		}
	}
	return all
}

func definedKind(crd *unstructured.Unstructured) schema.GroupKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: kind}
}

// each runs do for several items at a time. It returns their distinct errors in
// the items' order.
func each[T any](items []T, do func(i int, item T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	for _, err := range errs {
		// When the cluster is down, one error says as much as all.
		if kube.IsTransient(err) || errors.Is(err, context.Canceled) {
			return err
		}
	}
	return errors.Join(errs...)
}

// PlaceOffline is Place for one object, without a cluster: a kind that is not
// built in counts as namespaced. It reports false if the object takes a default
// namespace that is not known.
func PlaceOffline(object *Object, namespace string, known bool) bool {
	gvk := object.GroupVersionKind()
	if resid.NewGvk(gvk.Group, gvk.Version, gvk.Kind).IsClusterScoped() {
		object.SetNamespace("")
		return true
	}
	if object.GetNamespace() != "" {
		return true
	}
	object.SetNamespace(namespace)
	return known
}

// Helm marks the objects of a release with this label and these annotations.
const (
	ManagedByKey        = "app.kubernetes.io/managed-by"
	ReleaseNameKey      = "meta.helm.sh/release-name"
	ReleaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// ReleaseOf returns "namespace/name" of the Helm release that owns an object, if one does.
func ReleaseOf(live *unstructured.Unstructured) string {
	annotations := live.GetAnnotations()
	if annotations[ReleaseNameKey] == "" {
		return ""
	}
	return annotations[ReleaseNamespaceKey] + "/" + annotations[ReleaseNameKey]
}
