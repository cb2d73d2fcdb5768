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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// A deleter removes one node's family of Instances.
type deleter struct{ *node }

// PlanDelete lists the Instances, what they own, their volumes and their part of the catalog.
func (d *driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	return d.ListDeletion(ctx, req, func(target *kind.Target[memo]) (*nodes.Plan, error) {
		n, err := d.nodeIn(req, target)
		if err != nil {
			return nil, err
		}
		found, err := readInventory(ctx, n)
		if err != nil {
			return nil, err
		}
		versions, _, operators, err := n.catalog().sweepable(ctx, thisNodes)
		plan := found.describe(n)
		shared := func(ref kube.Ref) {
			plan.Changes = append(plan.Changes, nodes.Change{
				Path: ref.String(), Op: nodes.Remove, Destructive: true,
				Detail: "unless another Instance still needs it",
			})
		}
		for _, version := range versions {
			shared(n.versions().ref(version.Name))
		}
		for _, operator := range operators {
			shared(n.operators().ref(operator.Name))
		}
		return plan, err
	})
}

// Delete removes the Instance, its children, its objects and what it alone used.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	target, err := d.OpenRecorded(ctx, req)
	if target == nil {
		return err
	}
	n, err := d.nodeIn(req, target)
	if err != nil {
		return err
	}
	found, err := readInventory(ctx, n)
	if err != nil {
		return err
	}
	if err := (deleter{n}).run(ctx, found); err != nil {
		return err
	}
	return kube.Retry(ctx, req, func() error { return n.catalog().sweep(ctx, thisNodes) })
}

func (n deleter) run(ctx context.Context, found *inventory) error {
	if found.stays != "" {
		n.req.Progress(n.title() + " " + found.stays)
	} else if len(found.live) > 0 {
		n.memo.UID, n.memo.Children = string(found.live[0].UID), found.names[1:]
		if err := n.save(); err != nil {
			return err
		}
	}
	for _, object := range found.disowned {
		if err := n.cluster.Disown(ctx, n.req, object); err != nil {
			return err
		}
	}
	// A parent goes before its children, which its cleanup plan may need.
	for _, name := range found.names {
		err := n.deleteInstance(ctx, name)
		if err == nil {
			err = n.deleteObjects(ctx, name, found)
		}
		if err != nil {
			return n.explain(ctx, err)
		}
	}
	return nil
}

func (n deleter) deleteInstance(ctx context.Context, name string) error {
	watches := []kube.Watch{{Kind: n.instances().kind, Namespace: n.memo.Namespace, Name: name}}
	prepared := false
	return n.cluster.Wait(ctx, n.req, watches, func(ctx context.Context) (string, error) {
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
		return "Instance " + name + " to be deleted", n.instances().remove(ctx, live)
	})
}

// prepareCleanup removes the two causes for which KUDO never lets an Instance go:
// its OperatorVersion went first, or its cleanup plan failed in an earlier attempt.
func (n deleter) prepareCleanup(ctx context.Context, live *kudoapi.Instance) error {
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

func (n deleter) restoreVersions(ctx context.Context) error {
	bundle, err := n.recordedBundle(ctx)
	if err != nil {
		return err
	}
	for _, pkg := range bundle.Packages {
		// What cannot be translated need not matter to the cleanup plan.
		translated, _, _ := pkg.Translate(n.translationTarget(ctx))
		if err := n.catalog().install(ctx, []*kudopkg.Package{translated}); err != nil {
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
func (n deleter) deleteObjects(ctx context.Context, instance string, found *inventory) error {
	kinds := []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
		appsv1.SchemeGroupVersion.WithKind("DaemonSet"), batchv1.SchemeGroupVersion.WithKind("Job"),
		corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Service"),
		corev1.SchemeGroupVersion.WithKind("ConfigMap"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	}
	if found.keepsWorkload() { // Its pods must stay, so the others are left to the garbage collector.
		kinds = slices.DeleteFunc(kinds, func(gvk schema.GroupVersionKind) bool { return gvk.Kind == "Pod" })
	}
	if n.inputs.DeleteVolumes {
		kinds = append(kinds, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	}
	labels := map[string]string{kudolabels.InstanceLabel: instance}
	for _, gvk := range kinds {
		watches := []kube.Watch{{Kind: gvk, Namespace: n.memo.Namespace, Labels: labels}}
		look := func(ctx context.Context) (string, error) { return n.deleteKind(ctx, gvk, instance) }
		if err := n.cluster.Wait(ctx, n.req, watches, look); err != nil {
			return err
		}
	}
	return nil
}

func (n deleter) deleteKind(ctx context.Context, gvk schema.GroupVersionKind, instance string) (string, error) {
	found, err := n.cluster.List(ctx, gvk, n.memo.Namespace, metav1.ListOptions{LabelSelector: selector(instance)})
	if err != nil {
		return "", err
	}
	var pending string
	for _, object := range found {
		if !goesWith(object, instance) {
			continue
		}
		pending = fmt.Sprintf("%s %s to be deleted", gvk.Kind, object.GetName())
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		err := n.cluster.Delete(ctx, kube.RefOf(object), object.GetUID(), metav1.DeletePropagationBackground)
		if err != nil {
			return "", err
		}
	}
	return pending, nil
}

// goesWith reports whether an object that carries an Instance's labels is deleted with
// it. Any other than a claim that is kept has lost its owner by now.
func goesWith(object *unstructured.Unstructured, instance string) bool {
	owner := metav1.GetControllerOf(object)
	switch object.GetKind() {
	case "PersistentVolumeClaim":
		return whyVolumeStays(object) == ""
	case "Pod":
		return owner != nil && (owner.Kind == "Instance" || isWorkload(owner.Kind))
	}
	return owner != nil && owner.Kind == "Instance" && owner.Name == instance
}
