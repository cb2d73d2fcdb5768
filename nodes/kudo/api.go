package kudo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/orchestrate/orchestrate/internal/kube"
)

// An api is one of KUDO's kinds in one namespace. It needs no discovery, and
// reads a cluster without KUDO's CRDs as one without such objects.
type api[T any] struct {
	kind   string
	client dynamic.ResourceInterface
}

func apiOf[T any](cluster *kube.Cluster, kind, namespace string) api[T] {
	resource := kudoapi.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
	return api[T]{kind, cluster.Dynamic.Resource(resource).Namespace(namespace)}
}

func (n *node) instances() api[kudoapi.Instance] {
	return apiOf[kudoapi.Instance](n.cluster, "Instance", n.memo.Namespace)
}

func (n *node) versions() api[kudoapi.OperatorVersion] {
	return apiOf[kudoapi.OperatorVersion](n.cluster, "OperatorVersion", n.memo.Namespace)
}

func (n *node) operators() api[kudoapi.Operator] {
	return apiOf[kudoapi.Operator](n.cluster, "Operator", n.memo.Namespace)
}

// get returns nil if there is no such object.
func (a api[T]) get(ctx context.Context, name string) (*T, error) {
	found, err := a.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", a.kind, name, err)
	}
	return a.decode(found)
}

func (a api[T]) list(ctx context.Context) ([]*T, error) {
	found, err := a.client.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing %ss: %w", a.kind, err)
	}
	objects := make([]*T, len(found.Items))
	for i := range found.Items {
		if objects[i], err = a.decode(&found.Items[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// write creates an object that has no resourceVersion. Otherwise it updates it,
// provided that nobody else has. It returns the object as it was admitted.
func (a api[T]) write(ctx context.Context, object *T, dryRun ...string) (*T, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	sent := &unstructured.Unstructured{Object: fields}
	sent.SetGroupVersionKind(kudoapi.SchemeGroupVersion.WithKind(a.kind))
	var admitted *unstructured.Unstructured
	if sent.GetResourceVersion() == "" {
		admitted, err = a.client.Create(ctx, sent, metav1.CreateOptions{FieldManager: kube.Manager, DryRun: dryRun})
	} else {
		admitted, err = a.client.Update(ctx, sent, metav1.UpdateOptions{FieldManager: kube.Manager, DryRun: dryRun})
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s %s: %w", a.kind, sent.GetName(), err)
	}
	return a.decode(admitted)
}

func (a api[T]) decode(found *unstructured.Unstructured) (*T, error) {
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, object); err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", a.kind, found.GetName(), err)
	}
	return object, nil
}

// remove deletes exactly the object that was read. It does so in the background,
// because an Instance's objects must outlast its cleanup plan.
func remove(ctx context.Context, client dynamic.ResourceInterface, object metav1.Object) error {
	err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", object.GetName(), err)
	}
	return nil
}

// raced reports whether a write lost to another, and should be decided afresh.
func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// serves asks the cluster afresh, since an upstream node may just have upgraded it.
func (n *node) serves(ctx context.Context, apiVersion, kind string) (bool, error) {
	text, err := n.cluster.Typed.Discovery().RESTClient().Get().AbsPath("/apis", apiVersion).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	var served metav1.APIResourceList
	if err == nil {
		err = json.Unmarshal(text, &served)
	}
	if err != nil {
		return false, fmt.Errorf("asking whether the cluster serves %s: %w", apiVersion, err)
	}
	return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind }), nil
}

// selector matches what KUDO made for any of the named Instances.
func selector(names ...string) string {
	return fmt.Sprintf("%s=kudo,%s in (%s)", kudolabels.HeritageLabel, kudolabels.InstanceLabel, strings.Join(names, ","))
}

// A family is an Instance followed by the children that its operator started,
// and by theirs.
type family []*kudoapi.Instance

// family is empty if the Instance does not exist.
func (n *node) family(ctx context.Context) (family, error) {
	root, err := n.instances().get(ctx, n.memo.Name)
	if root == nil {
		return nil, err
	}
	members := family{root}
	if !n.memo.HasChildren {
		return members, nil
	}
	all, err := n.instances().list(ctx)
	for i := 0; i < len(members); i++ {
		for _, other := range all {
			owned := slices.ContainsFunc(other.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == members[i].UID })
			if owned && members.find(other.Name) == nil {
				members = append(members, other)
			}
		}
	}
	return members, err
}

func (f family) find(name string) *kudoapi.Instance {
	if i := slices.IndexFunc(f, func(member *kudoapi.Instance) bool { return member.Name == name }); i >= 0 {
		return f[i]
	}
	return nil
}

func (f family) names() []string {
	names := make([]string, len(f))
	for i, member := range f {
		names[i] = member.Name
	}
	return names
}
