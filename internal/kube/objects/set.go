package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	// Release is "namespace/name" if the set is a Helm release.
	Release string
	// Revisions are those of that release which may have live objects. ClientSide is set
	// if the last was applied as Helm 3 does it.
	Revisions  Revisions
	ClientSide bool
	// Mendable is set if hooks run first, which may mend what the cluster rejects now.
	Mendable bool
	// Reruns names the Jobs to make again, and holds "" for all of them.
	Reruns []string
	// Adopts reports whether an object that exists already is recorded as adopted.
	// It is nil for a kind that adopts only as a whole.
	Adopts func(kube.Ref) bool
	// SparesUsedCRDs keeps a CRD that still has any objects when its turn comes.
	SparesUsedCRDs bool
	// AwaitsPods makes a StatefulSet's deletion last until its pods are gone.
	AwaitsPods bool
	// Recreates reports whether an object may be deleted to change an immutable
	// field. It is nil if none may.
	Recreates func(wanted *unstructured.Unstructured) bool
}

// ErrNotServed is Place's error for a kind that it cannot find.
var ErrNotServed = errors.New("the cluster does not serve")

// Place gives each object the set's namespace, or none, as its kind requires.
// The kind may be defined by the cluster, by one of the objects, or in crds.
func (s *Set) Place(ctx context.Context, wanted, crds []*Object) error {
	defined := definitions(slices.Concat(crds, wanted))
	for _, object := range wanted {
		gvk := object.GroupVersionKind()
		var namespaced bool
		if crd := defined[gvk.GroupKind()]; crd != nil {
			scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
			namespaced = scope != "Cluster"
		} else if mapping, err := s.Cluster.Mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
			namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
		} else if !meta.IsNoMatchError(err) {
			return fmt.Errorf("looking up kind %s: %w", gvk.Kind, err)
		} else if resource, err := s.Cluster.Serves(ctx, gvk); err != nil {
			return err
		} else if resource == nil {
			return s.notServed(object)
		} else {
			namespaced = resource.Namespaced
		}
		if namespaced {
			object.SetNamespace(cmp.Or(object.GetNamespace(), s.Namespace))
		} else {
			object.SetNamespace("")
		}
	}
	return nil
}

// PlaceAll is Place for objects that need not be written. One whose kind is not
// served is placed offline, and will not be found.
func (s *Set) PlaceAll(ctx context.Context, all []*Object) error {
	for _, object := range all {
		if err := s.Place(ctx, []*Object{object}, nil); errors.Is(err, ErrNotServed) {
			PlaceOffline(object, s.Namespace, true)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// notServed is a Refusal too if the kind is built in, so that only an upgrade could add it.
func (s *Set) notServed(object *Object) error {
	ref := kube.RefOf(object.Unstructured)
	err := fmt.Errorf("%s: %w kind %s in %s", ref, ErrNotServed, ref.Kind, ref.APIVersion)
	if !s.Cluster.IsBuiltIn(ref) {
		return fmt.Errorf("%w: check the spelling, or depend on the node that installs it", err)
	}
	message := err.Error() + ": check its spelling and version"
	return kube.Because(&nodes.Refusal{Field: object.Origin, Message: message, Provisional: true}, err)
}

// Distinct drops all but the last of placed objects that have one name, which is the one
// that kubectl and Helm leave. It also returns those of the last that differ from another.
func Distinct(all []*Object) (distinct, differing []*Object) {
	last := map[string]*Object{}
	for _, object := range all {
		last[kube.RefOf(object.Unstructured).Claim()] = object
	}
	for _, object := range all {
		switch winner := last[kube.RefOf(object.Unstructured).Claim()]; {
		case winner == object:
			distinct = append(distinct, object)
		case !sameContent(object.Unstructured, winner.Unstructured) && !slices.Contains(differing, winner):
			differing = append(differing, winner)
		}
	}
	return distinct, differing
}

// definitions returns the CRDs among some objects, by the kind they define.
func definitions(wanted []*Object) map[schema.GroupKind]*Object {
	defined := map[schema.GroupKind]*Object{}
	for _, object := range wanted {
		if kube.RefOf(object.Unstructured).IsCRD() {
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
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })...)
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
