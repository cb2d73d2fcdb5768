package kudo

import (
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// unready describes the StatefulSets and Deployments that are not ready.
func (o *objects) unready() []string {
	var lines []string
	for _, set := range o.statefulSets.Items {
		lines = append(lines, whyUnready("StatefulSet", &set, set.Spec.Replicas, set.Status.ReadyReplicas))
	}
	for _, deployment := range o.deployments.Items {
		lines = append(lines, whyUnready("Deployment", &deployment, deployment.Spec.Replicas, deployment.Status.ReadyReplicas))
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// whyUnready is empty for a workload that kstatus calls Current, or that is going. It counts the
// ready pods as well, since kstatus does not for a StatefulSet that is updated OnDelete.
func whyUnready(kind string, workload metav1.Object, replicas *int32, ready int32) string {
	if workload.GetDeletionTimestamp() != nil {
		return ""
	}
	name := kind + " " + workload.GetName()
	if want := ptr.Deref(replicas, 1); ready < want {
		return fmt.Sprintf("%s (%d of %d ready)", name, ready, want)
	}
	switch result, err := kstatus(kind, workload); {
	case err != nil:
		return fmt.Sprintf("%s (its status cannot be read: %v)", name, err)
	case result.Status != status.CurrentStatus:
		return fmt.Sprintf("%s (%s)", name, result.Message)
	}
	return ""
}

// kstatus needs the kind, which the items of a typed list lack.
func kstatus(kind string, workload metav1.Object) (*status.Result, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(workload)
	if err != nil {
		return nil, err
	}
	live := &unstructured.Unstructured{Object: content}
	live.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind))
	return status.Compute(live)
}
