package kudo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

// An api is one of KUDO's kinds in one namespace. It reads a cluster without KUDO's
// CRDs as one without such objects.
type api[T any] struct {
	cluster   *kube.Cluster
	kind      schema.GroupVersionKind
	namespace string
}

func apiOf[T any](cluster *kube.Cluster, kind, namespace string) api[T] {
	return api[T]{cluster, kudoapi.SchemeGroupVersion.WithKind(kind), namespace}
}

func (a api[T]) ref(name string) kube.Ref { return kube.NewRef(a.kind, a.namespace, name) }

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
	found, err := a.cluster.Get(ctx, a.ref(name))
	if found == nil {
		return nil, err
	}
	return a.decode(found)
}

func (a api[T]) list(ctx context.Context) ([]*T, error) {
	found, err := a.cluster.List(ctx, a.kind, a.namespace, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	objects := make([]*T, len(found))
	for i := range found {
		if objects[i], err = a.decode(found[i]); err != nil {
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
	sent.SetGroupVersionKind(a.kind)
	resource, _ := meta.UnsafeGuessKindToResource(a.kind) // The guess is right for KUDO's kinds.
	client := a.cluster.Dynamic.Resource(resource).Namespace(a.namespace)
	var admitted *unstructured.Unstructured
	if sent.GetResourceVersion() == "" {
		admitted, err = client.Create(ctx, sent, metav1.CreateOptions{FieldManager: kube.Manager, DryRun: dryRun})
	} else {
		admitted, err = client.Update(ctx, sent, metav1.UpdateOptions{FieldManager: kube.Manager, DryRun: dryRun})
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s %s: %w", a.kind.Kind, sent.GetName(), err)
	}
	return a.decode(admitted)
}

func (a api[T]) decode(found *unstructured.Unstructured) (*T, error) {
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, object); err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", a.kind.Kind, found.GetName(), err)
	}
	return object, nil
}

// remove deletes exactly the object that was read. It does so in the background,
// because an Instance's objects must outlast its cleanup plan.
func (a api[T]) remove(ctx context.Context, object metav1.Object) error {
	return a.cluster.Delete(ctx, a.ref(object.GetName()), object.GetUID(), metav1.DeletePropagationBackground)
}

// raced reports whether a write lost to another, and should be decided afresh.
func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// translationTarget asks the cluster afresh, since an upstream node may just have upgraded it.
func (n *node) translationTarget(ctx context.Context) kudopkg.Target {
	return kudopkg.Target{Serves: func(apiVersion, kind string) (bool, error) {
		resource, err := n.cluster.Serves(ctx, schema.FromAPIVersionAndKind(apiVersion, kind))
		return resource != nil, err
	}}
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
			if isChild(other, members[i]) && members.find(other.Name) == nil {
				members = append(members, other)
			}
		}
	}
	return members, err
}

func isChild(child, parent *kudoapi.Instance) bool {
	return slices.ContainsFunc(child.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == parent.UID })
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
