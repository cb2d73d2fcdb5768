package kafka_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

// The platform example's own namespace is less strict, for the sake of its chart.
func TestPostgresOperatorIsRestrictedAndSpread(t *testing.T) {
	w := newWorld(t)
	check(t, tools.CopySources(filepath.Join(harness.Checkout(t), "examples", "platform", "operators"), filepath.Join(w.dir, "operators")))
	check(t, os.WriteFile(filepath.Join(w.dir, "env.cue"), []byte(`
		name: "databases"
		nodes: kudo: {kind: "kudo-controller", cluster: context: "sandbox"}
		for database in ["orders", "stock"] {
			nodes: (database): {
				kind:    "kudo"
				cluster: nodes.kudo.outputs.cluster
				operator: path:          "./operators/postgres"
				parameters: SECRET_NAME: "database"
			}
		}`), 0o600))
	w.mustRun(t, "up", "--yes")
	w.wantSpread(t, "app=postgres", 2)
}

// pods returns, by name, those that match and are not being deleted.
func (w *world) pods(t *testing.T, selector string) []corev1.Pod {
	t.Helper()
	list, err := w.client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	check(t, err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// wantSpread checks that the pods have a machine each, and that they asked for
// one, because the scheduler also spreads pods over empty machines unasked.
func (w *world) wantSpread(t *testing.T, selector string, count int) {
	t.Helper()
	pods := w.pods(t, selector)
	machines := map[string]bool{}
	for _, pod := range pods {
		machines[pod.Spec.NodeName] = true
		for _, other := range pods {
			if !prefersAnotherMachine(pod, other) {
				t.Errorf("%s does not ask to be apart from %s", pod.Name, other.Name)
			}
		}
	}
	if len(pods) != count || len(machines) != count {
		t.Errorf("%s: %d pods on %d machines, want %d of each", selector, len(pods), len(machines), count)
	}
}

func prefersAnotherMachine(pod, other corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.WeightedPodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.PodAffinityTerm.LabelSelector)
			return err == nil && term.PodAffinityTerm.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(other.Labels))
		})
}
