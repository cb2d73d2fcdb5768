package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
)

// ExplainWorkload says why some of an object's pods cannot be made, as under a quota or
// Pod Security, and why others are not ready.
func (c *Cluster) ExplainWorkload(ctx context.Context, live *unstructured.Unstructured) []Reason {
	var pod corev1.Pod
	if RefOf(live).Is("", "Pod") && runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) == nil {
		return []Reason{c.explainPod(ctx, &pod)}
	}
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	var selector metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil || selector.Size() == 0 {
		return nil
	}
	return append(c.explainUnmade(ctx, live), c.explainPods(ctx, live.GetNamespace(), metav1.FormatLabelSelector(&selector))...)
}

// ExplainLabelled is ExplainWorkload for all the workloads and pods that a label selector matches.
func (c *Cluster) ExplainLabelled(ctx context.Context, namespace, selector string) []Reason {
	var reasons []Reason
	apps, batch := appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	for _, resource := range []schema.GroupVersionResource{
		apps.WithResource("statefulsets"), apps.WithResource("deployments"), apps.WithResource("daemonsets"), batch.WithResource("jobs"),
	} {
		workloads, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			continue
		}
		for _, workload := range workloads.Items {
			reasons = append(reasons, c.explainUnmade(ctx, &workload)...)
		}
	}
	return append(reasons, c.explainPods(ctx, namespace, selector)...)
}

// ExplainJob is ExplainWorkload for a Job, given its name.
func (c *Cluster) ExplainJob(ctx context.Context, namespace, name string) []Reason {
	job, err := c.Dynamic.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return c.ExplainWorkload(ctx, job)
}

// explainUnmade reports a workload whose latest attempt to make a pod has failed.
func (c *Cluster) explainUnmade(ctx context.Context, live *unstructured.Unstructured) []Reason {
	byDeployment := live.GetKind() == "Deployment"
	selector := "involvedObject.uid=" + string(live.GetUID())
	if byDeployment {
		selector = "involvedObject.kind=ReplicaSet"
	}
	latest := c.latestEvent(ctx, live.GetNamespace(), selector, func(event corev1.Event) bool {
		// A Deployment's pods are made by its ReplicaSet, whose name has one more word.
		hash, below := strings.CutPrefix(event.InvolvedObject.Name, live.GetName()+"-")
		return (event.Reason == "FailedCreate" || event.Reason == "SuccessfulCreate") &&
			(!byDeployment || below && !strings.Contains(hash, "-"))
	})
	if latest == nil || latest.Reason != "FailedCreate" {
		return nil
	}
	return []Reason{{Text: fmt.Sprintf("%s could not make a pod: %s", RefOf(live), latest.Message)}}
}

// latestEvent looks among the events that a field selector and a function accept. It is
// nil if there is none, or if events cannot be read.
func (c *Cluster) latestEvent(ctx context.Context, namespace, selector string, accept func(corev1.Event) bool) *corev1.Event {
	list, err := c.Typed.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	events := slices.DeleteFunc(list.Items, func(event corev1.Event) bool { return !accept(event) })
	if len(events) == 0 {
		return nil
	}
	return new(slices.MaxFunc(events, func(a, b corev1.Event) int {
		// Timestamps are whole seconds. Versions that cannot be compared leave a tie.
		written, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), written)
	}))
}

// AwaitsConsumer reports whether an object is a volume claim that is not to be bound
// before a pod uses it, and that no pod has been scheduled with.
func (c *Cluster) AwaitsConsumer(ctx context.Context, live *unstructured.Unstructured) bool {
	if live == nil || !RefOf(live).Is("", "PersistentVolumeClaim") || live.GetDeletionTimestamp() != nil ||
		live.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return false
	}
	name, _, _ := unstructured.NestedString(live.Object, "spec", "storageClassName")
	if volume, _, _ := unstructured.NestedString(live.Object, "spec", "volumeName"); name == "" || volume != "" {
		return false
	}
	class, err := c.Typed.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		about := func(event corev1.Event) bool { return event.InvolvedObject.UID == live.GetUID() }
		return c.latestEvent(ctx, live.GetNamespace(), "reason=WaitForFirstConsumer", about) != nil
	}
	return err == nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// replayTimeout bounds the wait for events that have already happened.
const replayTimeout = 5 * time.Second

// LastState returns a deleted object as it last was, given a resourceVersion that it had.
// It is nil if the server's history, which spans minutes, no longer reaches back that far.
func (c *Cluster) LastState(ctx context.Context, ref Ref, version string) *unstructured.Unstructured {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	mapping, err := c.Mapper.RESTMapping(ref.GVK().GroupKind(), ref.GVK().Version)
	if err != nil {
		return nil
	}
	stream, err := c.Dynamic.Resource(mapping.Resource).Namespace(ref.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", ref.Name).String(), ResourceVersion: version,
	})
	if err != nil {
		return nil
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if last, ok := event.Object.(*unstructured.Unstructured); ok && event.Type == watch.Deleted {
			return last
		}
	}
	return nil
}
