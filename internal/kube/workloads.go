package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// ExplainWorkload says why an object's pods are not ready, and why some cannot be made,
// as under a quota or Pod Security. It is like ExplainPods.
func (c *Cluster) ExplainWorkload(ctx context.Context, live *unstructured.Unstructured) []string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	var pod corev1.Pod
	if RefOf(live).Is("", "Pod") && runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) == nil {
		return []string{fmt.Sprintf("pod %s: %s", pod.Name, c.whyNotReady(ctx, &pod))}
	}
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	var selector metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil || selector.Size() == 0 {
		return nil
	}
	lines := c.ExplainPods(ctx, live.GetNamespace(), metav1.FormatLabelSelector(&selector))
	refused := c.latestEvent(ctx, live.GetNamespace(), "FailedCreate", func(about corev1.ObjectReference) bool {
		// A Deployment's pods are made by its ReplicaSet, whose name has one more word.
		hash, below := strings.CutPrefix(about.Name, live.GetName()+"-")
		return about.UID == live.GetUID() ||
			live.GetKind() == "Deployment" && about.Kind == "ReplicaSet" && below && !strings.Contains(hash, "-")
	})
	if refused != nil {
		lines = append(lines, fmt.Sprintf("%s could not make a pod: %s", RefOf(live), refused.Message))
	}
	return lines
}

// latestEvent is nil if there is none, or if events cannot be read.
func (c *Cluster) latestEvent(ctx context.Context, namespace, reason string, about func(corev1.ObjectReference) bool) *corev1.Event {
	list, err := c.Typed.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	if err != nil {
		return nil
	}
	events := slices.DeleteFunc(list.Items, func(event corev1.Event) bool { return !about(event.InvolvedObject) })
	if len(events) == 0 {
		return nil
	}
	return new(slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }))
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
		about := func(about corev1.ObjectReference) bool { return about.UID == live.GetUID() }
		return c.latestEvent(ctx, live.GetNamespace(), "WaitForFirstConsumer", about) != nil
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
