package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const podsExplained = 10

// explainPods says why the pods that a label selector matches are not ready.
func (c *Cluster) explainPods(ctx context.Context, namespace, selector string) []Reason {
	pods, err := c.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil
	}
	unready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || podCondition(&pod, corev1.PodReady).Status == corev1.ConditionTrue
	})
	slices.SortFunc(unready, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var reasons []Reason
	for i := range unready {
		if i == podsExplained {
			return append(reasons, Reason{fmt.Sprintf("and %d more pods", len(unready)-i), true})
		}
		reasons = append(reasons, c.explainPod(ctx, &unready[i]))
	}
	return reasons
}

func (c *Cluster) explainPod(ctx context.Context, pod *corev1.Pod) Reason {
	reason := c.whyNotReady(ctx, pod)
	// Of a volume or a network that cannot be set up, a kubelet tells only in events.
	if reason.Routine && pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" {
		byKubelet := func(event corev1.Event) bool { return event.Reason != "FailedScheduling" }
		if event := c.latestEvent(ctx, pod.Namespace, "type=Warning,involvedObject.uid="+string(pod.UID), byKubelet); event != nil {
			reason = Reason{Text: joinWords(reason.Text, event.Reason, event.Message)}
		}
	}
	reason.Text = joinWords("pod "+pod.Name, reason.Text)
	return reason
}

func (c *Cluster) whyNotReady(ctx context.Context, pod *corev1.Pod) Reason {
	if pod.DeletionTimestamp != nil {
		return Reason{"terminating", true}
	}
	if reason := containerTrouble(pod); reason.Text != "" {
		return reason
	}
	scheduled := podCondition(pod, corev1.PodScheduled)
	if claim := c.unboundClaim(ctx, pod); claim != "" {
		// A claim that waits for its first consumer is unbound because the pod
		// is unschedulable, and not the other way round, so give both.
		return Reason{Text: joinWords("pending", "volume claim "+claim+" is unbound", scheduled.Message)}
	}
	if scheduled.Status == corev1.ConditionFalse {
		return Reason{Text: joinWords("pending", scheduled.Reason, scheduled.Message)}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return Reason{joinWords("running but not ready", podCondition(pod, corev1.PodReady).Message), true}
	}
	phase := strings.ToLower(string(pod.Status.Phase))
	return Reason{joinWords(phase, pod.Status.Reason, pod.Status.Message), pod.Status.Phase == corev1.PodPending}
}

// containerTrouble prefers a container that is in trouble to one that is only being made.
func containerTrouble(pod *corev1.Pod) (creating Reason) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, container.State.Terminated
		switch {
		case waiting != nil && waiting.Reason != "PodInitializing":
			why := joinWords("container "+container.Name, waiting.Reason, waiting.Message)
			if last := container.LastTerminationState.Terminated; last != nil {
				exit := fmt.Sprintf("last exit code %d, %d restarts", last.ExitCode, container.RestartCount)
				why += " (" + joinWords(exit, last.Reason, lastLine(last.Message)) + ")"
			}
			if waiting.Reason != "ContainerCreating" {
				return Reason{Text: why}
			}
			if creating.Text == "" {
				creating = Reason{why, true}
			}
		case ended != nil && ended.ExitCode != 0:
			exit := fmt.Sprintf("container %s exited with code %d", container.Name, ended.ExitCode)
			return Reason{Text: joinWords(exit, ended.Reason, lastLine(ended.Message))}
		}
	}
	return creating
}

// lastLine shortens a termination message. That is the runtime's account of why a
// container could not start, or the end of its log if its author asked for that.
func lastLine(message string) string {
	message = strings.TrimSpace(message)
	return message[strings.LastIndex(message, "\n")+1:]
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
