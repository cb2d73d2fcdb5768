package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// kindsNamed is how many kinds a warning names.
const kindsNamed = 10

// contents are what deleting a container would take along, besides the node's own.
type contents struct {
	kept []kube.Ref
	// foreign objects belong to another node or Helm release, and loose ones to nobody.
	foreign []*unstructured.Unstructured
	loose   []kube.Ref
	// down are API versions that do not answer, and forbidden kinds that we may not list.
	down, forbidden []string
}

// holds reports whether deleting a live object deletes another.
func holds(container *unstructured.Unstructured, other kube.Ref) bool {
	ref := kube.RefOf(container)
	return ref.IsNamespace() && other.Namespace == ref.Name ||
		ref.IsCRD() && other.GVK().GroupKind() == definedKind(container)
}

// CheckContents refuses to have an object deleted, and not kept, if that would take
// along one that is kept or is another's.
func (s *Set) CheckContents(ctx context.Context, live *unstructured.Unstructured) error {
	found, err := (&Deletion{set: s}).contentsOf(ctx, live)
	if err == nil && len(found.kept) > 0 {
		err = nodes.Refuse(nil, "deleting %s would also delete %s, which is kept: "+
			"remove that first, or undo the change", kube.RefOf(live), found.kept[0])
	}
	return cmp.Or(err, found.obstacle(kube.RefOf(live)))
}

// contentsOf gives none for an object that is no container, or is going anyway.
func (d *Deletion) contentsOf(ctx context.Context, container *unstructured.Unstructured) (c contents, err error) {
	ref := kube.RefOf(container)
	if !ref.IsNamespace() && !ref.IsCRD() || isTerminating(container) {
		return c, nil
	}
	own := map[string]bool{}
	for _, r := range d.removals {
		if r.ours && !r.destroys() && holds(container, r.ref) && !comesWithNamespace(r.ref) {
			return contents{kept: []kube.Ref{r.ref}}, nil
		}
		own[r.ref.Claim()] = r.ours
	}
	found, err := d.set.list(ctx, container)
	if err != nil {
		return c, fmt.Errorf("looking for what %s holds: %w", ref, err)
	}
	c.down, c.forbidden = slices.DeleteFunc(found.Down, d.destroysAPI), found.Forbidden
	slices.SortFunc(found.Objects, func(a, b *unstructured.Unstructured) int {
		return volumesFirst(kube.RefOf(a), kube.RefOf(b))
	})
	for _, object := range found.Objects {
		if !own[kube.RefOf(object).Claim()] && !isByproduct(object) {
			c.add(d.set, object)
		}
	}
	return c, nil
}

// servedKind returns the kind that a CRD defines, at a version that it serves.
func servedKind(crd *unstructured.Unstructured) schema.GroupVersionKind {
	return definedKind(crd).WithVersion(cmp.Or(servedVersions(crd.Object)...))
}

func (s *Set) list(ctx context.Context, container *unstructured.Unstructured) (kube.Listing, error) {
	if kube.RefOf(container).IsNamespace() {
		return s.Cluster.ListNamespace(ctx, container.GetName(), "")
	}
	found, err := s.Cluster.ListMetadata(ctx, servedKind(container), "", metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return kube.Listing{Forbidden: []string{definedKind(container).Kind}}, nil
	}
	return kube.Listing{Objects: found}, err
}

// destroysAPI reports whether the deletion destroys the APIService of an API version,
// which need not answer then: a broken installation could otherwise never be deleted.
func (d *Deletion) destroysAPI(apiVersion string) bool {
	group, version, _ := strings.Cut(apiVersion, "/")
	return slices.ContainsFunc(d.removals, func(r *removal) bool {
		return r.destroys() && r.ref.Is("apiregistration.k8s.io", "APIService") && r.ref.Name == version+"."+group
	})
}

// volumesFirst orders contents by what matters most to one who reads a plan.
func volumesFirst(a, b kube.Ref) int {
	if x, y := a.Is("", "PersistentVolumeClaim"), b.Is("", "PersistentVolumeClaim"); x && !y {
		return -1
	} else if y && !x {
		return 1
	}
	return strings.Compare(a.Claim(), b.Claim())
}

// comesWithNamespace tells the objects that the cluster puts in every namespace.
func comesWithNamespace(ref kube.Ref) bool {
	return ref.Is("", "ServiceAccount") && ref.Name == "default" ||
		ref.Is("", "ConfigMap") && ref.Name == "kube-root-ca.crt"
}

// isByproduct tells what the cluster makes by itself, often with a copy of the labels
// or annotations of another object, which are no evidence then.
func isByproduct(object *unstructured.Unstructured) bool {
	switch ref := kube.RefOf(object); ref.GVK().GroupKind().String() {
	case "Endpoints", "EndpointSlice.discovery.k8s.io":
		return !kube.MarkedKeep(object)
	case "Event", "Event.events.k8s.io":
		return true
	case "ReplicaSet.apps", "ControllerRevision.apps":
		return metav1.GetControllerOf(object) != nil
	default:
		return comesWithNamespace(ref) && !kube.MarkedKeep(object)
	}
}

func (c *contents) add(s *Set, object *unstructured.Unstructured) {
	_, marked := kube.MarkedOwner(object)
	release := cmp.Or(kube.ReleaseOf(object), releaseStoredIn(object))
	switch ours := kube.OwnerOf(s.Request).Labels(); {
	case (kube.MarkedKeep(object) || kube.IsDisowned(object)) && !isTerminating(object):
		c.kept = append(c.kept, kube.RefOf(object))
	case release != "" && release == s.Release:
	// Labels must match exactly: the node that replaces this one has the same name.
	case release != "", marked && !hasLabels(object, ours):
		c.foreign = append(c.foreign, object)
	case !marked && len(object.GetOwnerReferences()) == 0:
		c.loose = append(c.loose, kube.RefOf(object))
	}
}

func hasLabels(object *unstructured.Unstructured, labels map[string]string) bool {
	return object.GetLabels()[kube.EnvironmentKey] == labels[kube.EnvironmentKey] &&
		object.GetLabels()[kube.NodeKey] == labels[kube.NodeKey]
}

// releaseStoredIn returns "namespace/name" for a Secret in which Helm stores a revision.
func releaseStoredIn(object *unstructured.Unstructured) string {
	labels := object.GetLabels()
	if !kube.RefOf(object).IsSecret() || labels["owner"] != "helm" || labels["status"] == "uninstalled" {
		return ""
	}
	return object.GetNamespace() + "/" + labels["name"]
}

func ownerName(object *unstructured.Unstructured) string {
	if owner, marked := kube.MarkedOwner(object); marked {
		return fmt.Sprintf("node %q of environment %q", owner.Node, owner.Environment)
	}
	return "the Helm release " + cmp.Or(kube.ReleaseOf(object), releaseStoredIn(object))
}

func (c contents) obstacle(container kube.Ref) error {
	switch {
	case len(c.foreign) > 0:
		return nodes.Refuse(nil, "deleting %s would also delete %s, which belongs to %s: remove that first, "+
			"or keep the %s with the annotation %s=true",
			container, kube.RefOf(c.foreign[0]), ownerName(c.foreign[0]), container.Kind, kube.KeepKey)
	case len(c.down) > 0:
		return fmt.Errorf("cannot tell what %s holds while the API %s does not answer: repair or delete its APIService",
			container, strings.Join(c.down, ", "))
	}
	return nil
}

func (c contents) warnings(container kube.Ref) []string {
	var warnings []string
	if len(c.foreign) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"%s is deleted only once others' objects have left it, such as %s of %s; it stays if one of them is kept",
			container, kube.RefOf(c.foreign[0]), ownerName(c.foreign[0])))
	} else if err := c.obstacle(container); err != nil {
		warnings = append(warnings, err.Error())
	}
	if len(c.forbidden) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s may hold objects that you may not list: %s",
			container, abridge(c.forbidden)))
	}
	return warnings
}

func abridge(names []string) string {
	if more := len(names) - kindsNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:kindsNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}
