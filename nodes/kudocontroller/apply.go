package kudocontroller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Apply writes the objects that differ.
func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, err := decode(req)
	if err != nil {
		return err
	}
	if n.cluster, err = d.pool.Connect(req); err != nil {
		return err
	}
	w := plan.Private.(*work)
	if err := n.cluster.Confirm(ctx, req, w.planned); err != nil {
		return err
	}
	// Two controllers must never run at once, so a former one goes first.
	for _, r := range w.retire {
		if err := n.remove(ctx, r); err != nil {
			return err
		}
	}
	if err := n.cluster.EnsureNamespace(ctx, req, n.inputs.Namespace); err != nil {
		return err
	}
	defer n.cluster.Discovery.Invalidate()
	for _, r := range w.write {
		req.Progress("writing " + r.String())
		err := kube.Retry(ctx, req, func() error {
			_, err := n.client(r).Apply(ctx, r.name, w.content[r], metav1.ApplyOptions{FieldManager: kube.Manager, Force: true})
			return err
		})
		if err != nil {
			return fmt.Errorf("writing %s: %w", r, err)
		}
	}
	return nil
}

// Await waits until the controller runs at its spec and its webhook answers.
func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	n, err := decode(req)
	if err != nil {
		return nodes.Values{}, err
	}
	if plan == nil {
		err = n.probe(ctx, d.pool)
	} else if n.cluster, err = d.pool.Connect(req); err == nil {
		err = n.await(ctx)
	}
	if err == nil {
		return kube.WithClusterOutput(nodes.Values{}, req), nil
	}
	if n.cluster != nil && !errors.Is(ctx.Err(), context.Canceled) {
		for _, line := range n.cluster.ExplainPods(ctx, n.inputs.Namespace, managerSelector) {
			err = fmt.Errorf("%w\n%s", err, line)
		}
	}
	return nodes.Values{}, err
}

func (n *node) probe(ctx context.Context, pool *kube.Pool) error {
	cluster, gone, err := pool.OpenRecorded(ctx, n.req, n.memo.Cluster)
	if err != nil {
		return err
	}
	if gone {
		return errors.New("the cluster was rebuilt; `up` installs KUDO again")
	}
	n.cluster = cluster
	pending, err := n.webhookPending(ctx)
	if pending != "" {
		return errors.New("waiting for " + pending)
	}
	return err
}

func (n *node) await(ctx context.Context) error {
	watches := []kube.Watch{installationIn(n.inputs.Namespace).manager.watch()}
	return n.cluster.Wait(ctx, n.req, watches, func(ctx context.Context) (pending string, err error) {
		if pending, err = n.rolloutPending(ctx); pending != "" || err != nil {
			return pending, err
		}
		// No watch tells when the API server can reach a pod that has become ready.
		for range 30 {
			if pending, err = n.webhookPending(ctx); pending == "" {
				break
			}
			if !await.Sleep(ctx, 100*time.Millisecond) {
				return pending, nil
			}
		}
		return pending, err
	})
}

func (n *node) rolloutPending(ctx context.Context) (string, error) {
	set, err := n.cluster.Typed.AppsV1().StatefulSets(n.inputs.Namespace).Get(ctx, managerName, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading KUDO's StatefulSet: %w", err)
	}
	const pending = "KUDO's controller to be ready"
	status := set.Status
	switch {
	case status.ObservedGeneration < set.Generation:
		return pending, nil
	case status.ReadyReplicas > 0 && status.UpdatedReplicas == status.Replicas && status.CurrentRevision == status.UpdateRevision:
		return "", nil
	}
	return pending, n.replaceBrokenPod(ctx, set)
}

// replaceBrokenPod lets a corrected spec through: a StatefulSet never replaces a
// pod that has not become ready.
func (n *node) replaceBrokenPod(ctx context.Context, set *appsv1.StatefulSet) error {
	pods := n.cluster.Typed.CoreV1().Pods(set.Namespace)
	pod, err := pods.Get(ctx, managerName+"-0", metav1.GetOptions{})
	if err == nil && pod.DeletionTimestamp == nil && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision &&
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
		err = pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// webhookPending offers, as a dry run, an Instance that KUDO must turn down. Only
// a denial from its webhook shows that the whole path works.
func (n *node) webhookPending(ctx context.Context) (string, error) {
	const name = "orchestrate-webhook-probe"
	r := ref{kudoapi.SchemeGroupVersion.String(), "Instance", n.inputs.Namespace, name}
	instance := &unstructured.Unstructured{Object: fields{
		"apiVersion": r.apiVersion, "kind": r.kind, "metadata": fields{"name": name},
		"spec": fields{"operatorVersion": fields{"name": name}},
	}}
	_, err := n.client(r).Create(ctx, instance, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return "KUDO's webhook to be registered", nil
	case strings.Contains(err.Error(), fmt.Sprintf("%q denied the request", webhookName)):
		// Any other denial means that the controller cannot read the cluster.
		if strings.Contains(err.Error(), fmt.Sprintf("%q not found", name)) {
			return "", nil
		}
	case apierrors.IsNotFound(err):
		return "KUDO's CRDs to be served", nil
	case !kube.IsTransient(err):
		return "", fmt.Errorf("asking KUDO's webhook: %w", err)
	}
	return "KUDO's webhook to answer: " + err.Error(), nil
}
