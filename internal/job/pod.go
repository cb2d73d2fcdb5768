package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A handle names one Job.
type handle struct {
	cluster         *kube.Cluster
	namespace, name string
	// podName is empty until the pod has been seen.
	podName string
}

func (h handle) String() string { return "Job " + h.namespace + "/" + h.name }

// pod returns the Job's first pod, or nil. Only that one ever gets an order.
//
// To select by a label alone, an API server may read every pod of the namespace from etcd: 250,000
// pods if 500 Jobs each look once. So this gives the pod's name if it can.
func (h *handle) pod(ctx context.Context) (*corev1.Pod, error) {
	var options metav1.ListOptions
	if h.podName != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", h.podName).String()
	}
	return h.firstPod(ctx, options)
}

// cachedPod is pod as the API server's cache has it, which is cheap and may be out of date.
func (h *handle) cachedPod(ctx context.Context) (*corev1.Pod, error) {
	return h.firstPod(ctx, metav1.ListOptions{ResourceVersion: "0"})
}

func (h *handle) firstPod(ctx context.Context, options metav1.ListOptions) (*corev1.Pod, error) {
	options.LabelSelector = batchv1.JobNameLabel + "=" + h.name
	pods, err := h.cluster.Typed.CoreV1().Pods(h.namespace).List(ctx, options)
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	first := slices.MinFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	h.podName = first.Name
	return &first, nil
}

// stateOf is the worker's. Another container may have been injected beside it.
func stateOf(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func hasEnded(pod *corev1.Pod) bool {
	return stateOf(pod).Terminated != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// exitedByItself is false for a pod that is gone (nil), deleted, evicted or out of memory.
func exitedByItself(pod *corev1.Pod) bool {
	if pod == nil || pod.DeletionTimestamp != nil || pod.Status.Reason != "" {
		return false
	}
	ended := stateOf(pod).Terminated
	return ended != nil && ended.Reason != "OOMKilled"
}

// howEnded says in a few words what became of a pod, which may be nil.
func howEnded(pod *corev1.Pod) string {
	if pod == nil {
		return "its pod is gone"
	}
	if ended := stateOf(pod).Terminated; ended != nil && pod.Status.Reason == "" {
		return fmt.Sprintf("its pod ended (%s, exit code %d)", ended.Reason, ended.ExitCode)
	}
	return strings.TrimSuffix("its pod ended: "+strings.TrimSpace(pod.Status.Reason+" "+pod.Status.Message), ": ")
}

func (h handle) log(ctx context.Context, pod *corev1.Pod) (string, error) {
	text, err := h.cluster.Typed.CoreV1().Pods(h.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(ctx)
	return string(text), err
}

func (h handle) remove(ctx context.Context) error {
	err := h.cluster.Typed.BatchV1().Jobs(h.namespace).Delete(ctx, h.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// explainEarlyEnd is for a worker that ended before it was given an order.
func explainEarlyEnd(end *ending, version string) error {
	pod := end.pod
	if !exitedByItself(pod) {
		return errors.New("before it could begin, " + howEnded(pod))
	}
	ended := stateOf(pod).Terminated
	// A worker of the right release ends well if no command reaches it.
	if ended.ExitCode == 0 {
		why := "if the cluster is overloaded, lower --parallel"
		if end.unreached != nil {
			why = firstLine(end.unreached) + "; check that `kubectl exec` works in the namespace " + pod.Namespace
		}
		return unready(field(), "its pod started, but gave up waiting before it could be reached: %s", why)
	}
	said := strings.TrimSpace(ended.Message)
	if said == "" {
		said = howEnded(pod)
	}
	return nodes.Refuse(field("image"), "the image %s must have orchestrate %s on its PATH, and does not: %s; "+
		"build it with this release (for a node that has left the file, name it in $%s)", pod.Spec.Containers[0].Image, version, said, imageVariable)
}

// hopeless returns a refusal if a pod's container will not start, however long we wait.
func hopeless(pod *corev1.Pod) error {
	waiting := stateOf(pod).Waiting
	if waiting == nil || !slices.Contains([]string{
		"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError", "RunContainerError",
	}, waiting.Reason) {
		return nil
	}
	return nodes.Refuse(field("image"), "its pod cannot start from the image %s: %s: %s; correct the image, or the service account's imagePullSecrets",
		pod.Spec.Containers[0].Image, waiting.Reason, waiting.Message)
}
