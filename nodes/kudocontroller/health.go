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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/nodes"
)

// A watcher looks at the installation in one namespace.
type watcher struct {
	cluster   *kube.Cluster
	req       *nodes.Request
	namespace string
}

// Await waits until the controller runs at its spec and its webhook answers.
func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	w, err := d.watcher(ctx, req, plan)
	if err != nil {
		return nodes.Values{}, err
	}
	if plan == nil {
		err = w.probe(ctx)
	} else {
		err = w.await(ctx)
	}
	if err == nil {
		return kube.WithClusterOutput(nodes.Values{}, req), nil
	}
	return nodes.Values{}, kube.Explainer(w.reasons).Annotate(ctx, err)
}

func (w watcher) reasons(ctx context.Context) []kube.Reason {
	return w.cluster.ExplainLabelled(ctx, w.namespace, managerSelector)
}

func (d *driver) watcher(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (watcher, error) {
	in, err := decode(req.Inputs)
	if err != nil {
		return watcher{}, err
	}
	if plan == nil {
		target, err := d.OpenProbe(ctx, req)
		if err != nil {
			return watcher{}, err
		}
		return watcher{target.Cluster, req, in.Namespace}, nil
	}
	planned, err := kind.Private[work](plan)
	if err != nil {
		return watcher{}, err
	}
	return watcher{planned.target.Cluster, req, in.Namespace}, nil
}

func (w watcher) probe(ctx context.Context) error {
	pending, err := w.webhookPending(ctx)
	if pending != "" {
		return errors.New("waiting for " + pending)
	}
	return err
}

func (w watcher) await(ctx context.Context) error {
	manager := installationIn(w.namespace).manager
	watches := []kube.Watch{{Kind: manager.GVK(), Namespace: manager.Namespace, Name: manager.Name}}
	return w.cluster.WaitForPods(ctx, w.req, watches, w.reasons, func(ctx context.Context) (pending string, err error) {
		if pending, err = w.rolloutPending(ctx); pending != "" || err != nil {
			return pending, err
		}
		// No watch tells when the API server can reach a pod that has become ready.
		for range 30 {
			if pending, err = w.webhookPending(ctx); pending == "" {
				break
			}
			if !await.Sleep(ctx, 100*time.Millisecond) {
				return pending, nil
			}
		}
		return pending, err
	})
}

func (w watcher) rolloutPending(ctx context.Context) (string, error) {
	set, err := w.cluster.Typed.AppsV1().StatefulSets(w.namespace).Get(ctx, managerName, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading KUDO's StatefulSet: %w", err)
	}
	const pending = "KUDO's controller to be ready"
	status := set.Status
	switch {
	case status.ObservedGeneration < set.Generation:
		return pending, nil
	case status.ReadyReplicas > 0 && status.UpdatedReplicas == status.Replicas &&
		status.CurrentRevision == status.UpdateRevision:
		return "", nil
	}
	return pending, w.replaceBrokenPod(ctx, set)
}

// replaceBrokenPod lets a corrected spec through: a StatefulSet never replaces a
// pod that has not become ready.
func (w watcher) replaceBrokenPod(ctx context.Context, set *appsv1.StatefulSet) error {
	pod, err := w.cluster.Typed.CoreV1().Pods(set.Namespace).Get(ctx, managerName+"-0", metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err) // The wait goes on.
	}
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	current := pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	if ready || current || pod.DeletionTimestamp != nil {
		return nil
	}
	ref := kube.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	return w.cluster.Delete(ctx, ref, pod.UID, metav1.DeletePropagationBackground)
}

// webhookPending offers, as a dry run, an Instance that KUDO must turn down. Only
// a denial from its webhook shows that the whole path works.
func (w watcher) webhookPending(ctx context.Context) (string, error) {
	const name = "orchestrate-webhook-probe"
	instance := &unstructured.Unstructured{Object: fields{
		"apiVersion": kudoapi.SchemeGroupVersion.String(), "kind": "Instance", "metadata": fields{"name": name},
		"spec": fields{"operatorVersion": fields{"name": name}},
	}}
	instances := w.cluster.Dynamic.Resource(kudoapi.SchemeGroupVersion.WithResource("instances")).Namespace(w.namespace)
	_, err := instances.Create(ctx, instance, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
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
