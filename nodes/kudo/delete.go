package kudo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// Delete removes the Instance, its children, its objects and what it alone used.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := d.node(req)
	if err != nil || n.memo.Name == "" {
		return err
	}
	cluster, gone, err := d.pool.OpenRecorded(ctx, req, n.memo.Cluster)
	if gone || err != nil {
		return err
	}
	n.cluster = cluster
	var ours bool
	if err := kube.Retry(ctx, req, func() (err error) { ours, err = n.beginDeletion(ctx); return err }); err != nil {
		return err
	}
	if ours {
		// A parent goes before its children, which its cleanup plan may need.
		for _, name := range slices.Concat([]string{n.memo.Name}, n.memo.Children) {
			if err := n.deleteInstance(ctx, name); err != nil {
				return n.explain(ctx, err)
			}
		}
	}
	return kube.Retry(ctx, req, func() error { return n.sweep(ctx) })
}

// beginDeletion records the children. It reports false if the Instance was never
// made, or is now somebody else's: the objects and volumes are then not ours.
func (n *node) beginDeletion(ctx context.Context) (bool, error) {
	live, err := n.family(ctx)
	if err != nil || len(live) == 0 {
		return n.memo.UID != "", err
	}
	marked, err := kube.OwnerOf(n.req).Owns(live[0], n.title())
	if err != nil || !marked && string(live[0].UID) != n.memo.UID {
		n.req.Progress(n.title() + " is now somebody else's, and is left alone")
		return false, nil //nolint:nilerr // The error says only whose it is.
	}
	n.memo.UID, n.memo.Children = string(live[0].UID), live.names()[1:]
	return true, n.save()
}

func (n *node) deleteInstance(ctx context.Context, name string) error {
	watches := []kube.Watch{{Kind: kudoapi.SchemeGroupVersion.WithKind("Instance"), Namespace: n.memo.Namespace, Name: name}}
	prepared := false
	err := n.cluster.Wait(ctx, n.req, watches, func(ctx context.Context) (string, error) {
		live, err := n.instances().get(ctx, name)
		if live == nil || err != nil {
			return "", err
		}
		if name == n.memo.Name && string(live.UID) != n.memo.UID || name != n.memo.Name && !live.IsChildInstance() {
			return "", fmt.Errorf("someone else created Instance %s meanwhile; it is left alone", name)
		}
		if !prepared {
			if err := n.prepareCleanup(ctx, live); raced(err) {
				return "Instance " + name + " to settle", nil
			} else if err != nil {
				return "", err
			}
			prepared = true
		} else if live.IsDeleting() {
			return deletionProgress(live)
		}
		return "Instance " + name + " to be deleted", remove(ctx, n.instances().client, live)
	})
	if err != nil {
		return err
	}
	return n.deleteObjects(ctx, name)
}

// prepareCleanup removes the two causes for which KUDO never lets an Instance go:
// its OperatorVersion went first, or its cleanup plan failed in an earlier attempt.
func (n *node) prepareCleanup(ctx context.Context, live *kudoapi.Instance) error {
	if !live.HasCleanupFinalizer() {
		return nil
	}
	version, err := n.versions().get(ctx, live.Spec.OperatorVersion.Name)
	if version == nil && err == nil {
		err = n.restoreVersions(ctx)
	}
	if err != nil || !live.IsDeleting() || live.Status.PlanStatus[kudoapi.CleanupPlanName].Status != kudoapi.ExecutionFatalError {
		return err
	}
	live.Spec.PlanExecution = trigger(kudoapi.CleanupPlanName)
	_, err = n.instances().write(ctx, live)
	return err
}

func (n *node) restoreVersions(ctx context.Context) error {
	bundle, err := n.recordedBundle(ctx)
	if err != nil {
		return err
	}
	target := kudopkg.Target{Serves: func(apiVersion, kind string) (bool, error) { return n.serves(ctx, apiVersion, kind) }}
	for _, pkg := range bundle.Packages {
		// What cannot be translated need not matter to the cleanup plan.
		translated, _, _ := pkg.Translate(target)
		if err := n.install(ctx, []*kudopkg.Package{translated}); err != nil {
			return err
		}
	}
	return nil
}

// deletionProgress says what holds up an Instance that is being deleted.
func deletionProgress(live *kudoapi.Instance) (pending string, err error) {
	active, status := live.Spec.PlanExecution, live.Status.PlanStatus[kudoapi.CleanupPlanName]
	switch {
	case !live.HasCleanupFinalizer() || active.PlanName != kudoapi.CleanupPlanName:
		return fmt.Sprintf("the finalizers of Instance %s: %s", live.Name, strings.Join(live.Finalizers, ", ")), nil
	case status.UID == active.UID && status.Status == kudoapi.ExecutionFatalError:
		return "", fmt.Errorf("%w\nthe Instance stays until its cleanup succeeds; delete again to retry, or remove its finalizer %s to skip it",
			failure(live, kudoapi.CleanupPlanName), cleanupFinalizer)
	}
	return activity(live), nil
}

// deleteObjects returns once a deleted Instance's pods are gone. It does not leave
// the usual kinds to the garbage collector, which can take half a minute to learn
// of KUDO's kinds.
func (n *node) deleteObjects(ctx context.Context, instance string) error {
	kinds := []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
		appsv1.SchemeGroupVersion.WithKind("DaemonSet"), batchv1.SchemeGroupVersion.WithKind("Job"),
		corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Service"),
		corev1.SchemeGroupVersion.WithKind("ConfigMap"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	}
	if n.inputs.DeleteVolumes {
		kinds = append(kinds, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	}
	for _, kind := range kinds {
		watches := []kube.Watch{{Kind: kind, Namespace: n.memo.Namespace, Labels: map[string]string{kudolabels.InstanceLabel: instance}}}
		err := n.cluster.Wait(ctx, n.req, watches, func(ctx context.Context) (string, error) { return n.deleteKind(ctx, kind, instance) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *node) deleteKind(ctx context.Context, kind schema.GroupVersionKind, instance string) (pending string, err error) {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	client := n.cluster.Dynamic.Resource(resource).Namespace(n.memo.Namespace)
	found, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector(instance)})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	for _, object := range found.Items {
		if !goesWith(&object, instance) {
			continue
		}
		pending = fmt.Sprintf("%s %s to be deleted", kind.Kind, object.GetName())
		if object.GetDeletionTimestamp() == nil {
			if err := remove(ctx, client, &object); err != nil {
				return "", err
			}
		}
	}
	return pending, nil
}

// goesWith reports whether an object that carries an Instance's labels is deleted with it.
func goesWith(object *unstructured.Unstructured, instance string) bool {
	owner := metav1.GetControllerOf(object)
	switch object.GetKind() {
	case "PersistentVolumeClaim":
		return true
	case "Pod":
		return owner != nil && slices.Contains([]string{"Instance", "StatefulSet", "ReplicaSet", "DaemonSet", "Job"}, owner.Kind)
	}
	return owner != nil && owner.Kind == "Instance" && owner.Name == instance
}
