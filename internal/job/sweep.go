package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// sweep removes the Jobs that earlier holders of the lock left, and that state does not name. One
// that the user had forgotten may still be writing, so it waits for their pods to stop. What it
// cannot remove ends by itself.
func (r *Runner) sweep(ctx context.Context, at *site, node *nodes.Request) {
	theirs := metav1.ListOptions{LabelSelector: fmt.Sprintf("%s=%s,%s,%[3]s!=%s", environmentLabel, r.environment, lockLabel, r.lock)}
	jobs, err := at.cluster.Typed.BatchV1().Jobs(at.Namespace).List(ctx, theirs)
	if err != nil {
		return
	}
	for _, job := range jobs.Items {
		if !r.recorded[job.Name] && at.handle(job.Namespace, job.Name).remove(ctx) == nil {
			at.change(func() { at.names[job.Name] = true })
		}
	}
	ctx, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	watch := kube.Watch{Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Namespace: at.Namespace, Labels: map[string]string{environmentLabel: r.environment}}
	_ = at.cluster.Wait(ctx, node, []kube.Watch{watch}, func(ctx context.Context) (string, error) {
		pods, err := at.cluster.Typed.CoreV1().Pods(at.Namespace).List(ctx, theirs)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(pods.Items, r.isStopping); i >= 0 {
			return "Job " + pods.Items[i].Labels[batchv1.JobNameLabel] + " of an earlier run to stop", nil
		}
		return "", nil
	})
}

// isStopping reports whether a pod of a Job that sweep removes may still be at work. A pod whose
// machine is gone stays for good, so none counts after its grace period.
func (r *Runner) isStopping(pod corev1.Pod) bool {
	return !r.recorded[pod.Labels[batchv1.JobNameLabel]] && !hasEnded(&pod) &&
		(pod.DeletionTimestamp == nil || time.Now().Before(pod.DeletionTimestamp.Time))
}
