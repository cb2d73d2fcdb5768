package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Deleting a namespace or a CRD deletes what it holds. A tenant is an object
// that it holds and that belongs to another node or release.

// tenantPatience is how long a tenant may stay before its container's deletion is
// refused. Nodes with no edge between them are deleted at the same time.
const tenantPatience = 5 * time.Second

// holds reports whether deleting the step's live object deletes another.
func (st *step) holds(other Ref) bool {
	return st.ref.isNamespace() && other.Namespace == st.ref.Name ||
		st.ref.isCRD() && other.gvk().GroupKind() == definedKind(st.live)
}

// spareContainers keeps the namespace and the CRD of each object that is kept.
func spareContainers(steps []*step) {
	for _, st := range steps {
		if slices.ContainsFunc(steps, func(other *step) bool { return other.op == "" && st.holds(other.ref) }) {
			st.op = ""
		}
	}
}

// guardPruning refuses a plan that would take wanted objects or tenants along.
func (p *Plan) guardPruning(ctx context.Context) error {
	for _, old := range slices.Concat(p.stale, p.steps) {
		if old.op != nodes.Remove && old.op != nodes.Recreate {
			continue
		}
		for _, st := range p.steps {
			if old.holds(st.ref) && (old.op == nodes.Remove || st.live != nil) {
				return nodes.Refuse(st.wanted.Origin, "deleting %s would also delete %s: remove both, or neither", old.ref, st.ref)
			}
		}
		tenants, err := p.set.findTenants(ctx, old)
		if err != nil {
			return err
		}
		if len(tenants) > 0 {
			return refuseEviction(old, tenants[0])
		}
	}
	return nil
}

// AwaitVacancy returns once deleting the recorded objects would take no tenant
// along, and refuses if one is staying. It comes before Delete.
func (s *Set) AwaitVacancy(ctx context.Context, recorded []Entry) error {
	if !slices.ContainsFunc(recorded, func(e Entry) bool { return e.isNamespace() || e.isCRD() }) {
		return nil
	}
	owned, err := s.findOwned(ctx, recorded)
	if err != nil {
		return err
	}
	for _, st := range owned {
		if st.op != nodes.Remove {
			continue
		}
		if err := s.awaitTenants(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

// awaitTenants waits for as long as tenants are leaving.
func (s *Set) awaitTenants(ctx context.Context, container *step) error {
	count, since := 0, time.Now()
	return s.Cluster.Wait(ctx, s.Request, nil, func(ctx context.Context) (string, error) {
		tenants, err := s.findTenants(ctx, container)
		if err != nil || len(tenants) == 0 {
			return "", err
		}
		leaving := slices.ContainsFunc(tenants, func(t *unstructured.Unstructured) bool { return t.GetDeletionTimestamp() != nil })
		if leaving || len(tenants) != count {
			count, since = len(tenants), time.Now()
		} else if time.Since(since) > tenantPatience {
			return "", refuseEviction(container, tenants[0])
		}
		return fmt.Sprintf("%s to be deleted before %s", RefOf(tenants[0]), container.ref), nil
	})
}

func refuseEviction(container *step, tenant *unstructured.Unstructured) error {
	return nodes.Refuse(nil, "deleting %s would also delete %s, which belongs to %s: remove that first, or keep the %s",
		container.ref, RefOf(tenant), ownerName(tenant), container.ref.Kind)
}

func ownerName(tenant *unstructured.Unstructured) string {
	if owner, marked := kube.MarkedOwner(tenant); marked {
		return fmt.Sprintf("node %q of environment %q", owner.Node, owner.Environment)
	}
	return "the Helm release " + ReleaseOf(tenant)
}

// findTenants returns a step's tenants in order. Kinds that we may not list are passed over.
func (s *Set) findTenants(ctx context.Context, container *step) ([]*unstructured.Unstructured, error) {
	ref, namespace := container.ref, ""
	if ref.isNamespace() {
		namespace = ref.Name
	} else if !ref.isCRD() {
		return nil, nil
	}
	s.Cluster.Discovery.Invalidate() // Another node may have added kinds.
	lists, err := s.Cluster.Discovery.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	var resources []schema.GroupVersionResource
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kind := Ref{APIVersion: list.GroupVersion, Kind: resource.Kind}
			if resource.Namespaced {
				kind.Namespace = namespace
			}
			// Endpoints carry a copy of their Service's labels.
			if slices.Contains(resource.Verbs, "list") && container.holds(kind) && !strings.HasPrefix(kind.Kind, "Endpoint") {
				resources = append(resources, kind.gvk().GroupVersion().WithResource(resource.Name))
			}
		}
	}
	found := make([][]*unstructured.Unstructured, len(resources))
	err = each(resources, func(i int, resource schema.GroupVersionResource) (err error) {
		found[i], err = s.listForeign(ctx, resource, namespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("looking for what %s holds: %w", ref, err)
	}
	tenants := slices.Concat(found...)
	slices.SortFunc(tenants, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(RefOf(a).String(), RefOf(b).String())
	})
	return tenants, nil
}

// listForeign lists the objects of other nodes. In a namespace, a release's stored
// revisions stand for it; elsewhere its objects count, since they carry no mark of ours.
func (s *Set) listForeign(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]*unstructured.Unstructured, error) {
	var options metav1.ListOptions
	if namespace != "" {
		options.LabelSelector = kube.NodeKey
	}
	list, err := s.Cluster.Dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var foreign []*unstructured.Unstructured
	for i := range list.Items {
		object := &list.Items[i]
		_, another := kube.OwnerOf(s.Request).Owns(object, "")
		if another == nil && ReleaseOf(object) != "" {
			_, another = s.Owns(object)
		}
		if another != nil {
			foreign = append(foreign, object)
		}
	}
	return foreign, nil
}
