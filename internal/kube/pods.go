package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	explainTimeout = 5 * time.Second
	podsExplained  = 10
)

// ExplainPods says, one line each, why the pods that a label selector matches
// are not ready. It is meant for an error after a timeout, so it works although
// the context has ended, and returns nothing if it cannot look.
func (c *Cluster) ExplainPods(ctx context.Context, namespace, selector string) []string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	pods, err := c.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil
	}
	unready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || podCondition(&pod, corev1.PodReady).Status == corev1.ConditionTrue
	})
	slices.SortFunc(unready, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var lines []string
	for i := range unready {
		if i == podsExplained {
			return append(lines, fmt.Sprintf("and %d more pods", len(unready)-i))
		}
		lines = append(lines, fmt.Sprintf("pod %s: %s", unready[i].Name, c.whyNotReady(ctx, &unready[i])))
	}
	return lines
}

func (c *Cluster) whyNotReady(ctx context.Context, pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "terminating"
	}
	if why := containerTrouble(pod); why != "" {
		return why
	}
	scheduled := podCondition(pod, corev1.PodScheduled)
	if claim := c.unboundClaim(ctx, pod); claim != "" {
		// A claim that waits for its first consumer is unbound because the pod
		// is unschedulable, and not the other way round, so give both.
		return joinWords("pending", "volume claim "+claim+" is unbound", scheduled.Message)
	}
	if scheduled.Status == corev1.ConditionFalse {
		return joinWords("pending", scheduled.Reason, scheduled.Message)
	}
	if pod.Status.Phase == corev1.PodRunning {
		return joinWords("running but not ready", podCondition(pod, corev1.PodReady).Message)
	}
	return joinWords(strings.ToLower(string(pod.Status.Phase)), pod.Status.Reason, pod.Status.Message)
}

func containerTrouble(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, container.State.Terminated
		switch {
		case waiting != nil && waiting.Reason != "PodInitializing":
			why := joinWords("container "+container.Name, waiting.Reason, waiting.Message)
			if last := container.LastTerminationState.Terminated; last != nil {
				why += fmt.Sprintf(" (last exit code %d, %d restarts)", last.ExitCode, container.RestartCount)
			}
			return why
		case ended != nil && ended.ExitCode != 0:
			return joinWords(fmt.Sprintf("container %s exited with code %d", container.Name, ended.ExitCode), ended.Reason)
		}
	}
	return ""
}

func (c *Cluster) unboundClaim(ctx context.Context, pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := c.Typed.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err == nil && claim.Status.Phase != corev1.ClaimBound {
			return claim.Name
		}
	}
	return ""
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func joinWords(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
