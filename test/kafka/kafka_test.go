// Package kafka_test follows examples/kafka through its life, and believes the
// API server rather than what orchestrate says about itself.
package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	kudo "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestExample(t *testing.T) {
	w := newWorld(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *world)
	}{
		{"Kafka is created after ZooKeeper's plan is complete", create},
		{"more servers reach Kafka after ZooKeeper has finished", grow},
		{"another up writes nothing", repeat},
		{"a stale COMPLETE does not release Kafka", stale},
		{"fewer servers restart none of those that stay", shrink},
		{"a fatal plan fails with KUDO's message", fatal},
		{"down removes everything in reverse order", down},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, w) }) {
			return
		}
	}
}

func create(t *testing.T, w *world) {
	w.mustRun(t, "up", "--yes")

	// The watch can start only once KUDO is installed, so ask the audit log.
	requests := w.requests(t)
	created := slices.IndexFunc(requests, func(r sandbox.Request) bool { return isUserWrite(r) && r.Name == "pipes" })
	if created < 0 {
		t.Fatal("the audit log has no write to Kafka's Instance")
	}
	isStatusUpdate := func(r sandbox.Request) bool { return r.Resource == "instances/status" && r.Name == "zook" }
	if !slices.ContainsFunc(requests[:created], isStatusUpdate) {
		t.Error("Kafka was created before KUDO had looked at ZooKeeper")
	}
	// The last step of ZooKeeper's plan deletes a Job.
	deletesJob := func(r sandbox.Request) bool { return r.Verb == "delete" && r.Name == "zook-quorum" }
	if !slices.ContainsFunc(requests[:created], deletesJob) || slices.ContainsFunc(requests[created:], deletesJob) {
		t.Error("Kafka was created before the last step of ZooKeeper's plan")
	}
	finished := w.instance(t, "zook").Status.PlanStatus["deploy"]
	if at := requests[created].Time; finished.Status != kudo.ExecutionComplete || at.Before(finished.LastUpdatedTimestamp.Time) {
		t.Errorf("Kafka was created at %s, and ZooKeeper's plan was %s at %s", at, finished.Status, finished.LastUpdatedTimestamp)
	}

	w.wantKafkaRunning(t, 3)
	w.wantSpread(t, "app=pipes-kafka", 3)
	parameters := w.instance(t, "pipes").Spec.Parameters
	if parameters["DISK_SIZE"] != "10Gi" || parameters["RETENTION_HOURS"] != "72" {
		t.Errorf("Kafka's parameters are %v, want Terraform's 10Gi and 72", parameters)
	}
}

func grow(t *testing.T, w *world) {
	w.edit(t, "NODE_COUNT: 3", "NODE_COUNT: 5")
	w.wantNoWrites(t, "", func() {
		if plan := w.mustRun(t, "plan"); !strings.Contains(plan, "NODE_COUNT") || !strings.Contains(plan, "zook-zookeeper-4.zook-hs:2181") {
			t.Errorf("the plan does not show the change and Kafka's new URI:\n%s", plan)
		}
	})
	history := w.watch(t)
	w.mustRun(t, "up", "--yes")
	history.wantKafkaAfterZooKeeper(t)
	w.wantKafkaRunning(t, 5)
	w.wantSpread(t, "app=zook-zookeeper", 5)
}

func repeat(t *testing.T, w *world) {
	w.wantNoWrites(t, "", func() { w.mustRun(t, "up", "--yes") })
}

// stale changes both nodes and leaves the connection string alone, so nothing
// but ZooKeeper's health holds Kafka back.
func stale(t *testing.T, w *world) {
	w.edit(t, "parameters: NODE_COUNT: 5", "parameters: {NODE_COUNT: 5, HEAP_MB: 300}")
	w.edit(t, "retention_days: 3", "retention_days: 4")
	history := w.watch(t)
	check(t, w.cluster.PauseKUDO(namespace))

	var up *run
	w.wantNoWrites(t, "pipes", func() {
		up = w.start(t, "up", "--yes")
		history.until(t, func(i *kudo.Instance) bool { return i.Spec.Parameters["HEAP_MB"] == "300" })
		// This is the time in which a mistake would show. Nothing depends on its length.
		select {
		case <-up.done:
			t.Fatalf("up ended while KUDO had not seen the change:\n%s", &up.output)
		case <-time.After(3 * time.Second):
		}
		if status := w.instance(t, "zook").Status.PlanStatus["deploy"].Status; status != kudo.ExecutionComplete {
			t.Fatalf("the old status is %s, so this proves nothing", status)
		}
	})

	check(t, w.cluster.ResumeKUDO(namespace))
	up.want(t, 0)
	history.wantKafkaAfterZooKeeper(t)
	if got := w.instance(t, "pipes").Spec.Parameters["RETENTION_HOURS"]; got != "96" {
		t.Errorf("RETENTION_HOURS is %s, want 96", got)
	}
}

func shrink(t *testing.T, w *world) {
	before := w.pods(t, "app=zook-zookeeper")
	w.edit(t, "NODE_COUNT: 5", "NODE_COUNT: 3")
	history := w.watch(t)
	w.mustRun(t, "up", "--yes")
	history.wantKafkaAfterZooKeeper(t)
	w.wantKafkaRunning(t, 3)

	sameUID := func(a, b corev1.Pod) bool { return a.UID == b.UID }
	if after := w.pods(t, "app=zook-zookeeper"); !slices.EqualFunc(after, before[:3], sameUID) {
		t.Errorf("the %d servers are not the first three of before", len(after))
	}
}

// fatal gives ZooKeeper a day to become healthy, so only an early failure passes.
func fatal(t *testing.T, w *world) {
	w.edit(t, "parameters: {NODE_COUNT: 3, HEAP_MB: 300}", `timeout: "24h", parameters: {NODE_COUNT: 3, CLIENT_PORT: "[broken"}`)
	var output string
	w.wantNoWrites(t, "pipes", func() { output = w.start(t, "up", "--yes").want(t, 1) })

	plan := w.instance(t, "zook").Status.PlanStatus["deploy"]
	message := plan.Phases[0].Steps[0].Message
	if plan.Status != kudo.ExecutionFatalError || message == "" {
		t.Fatalf("the plan is %s with the message %q, want a fatal error", plan.Status, message)
	}
	if words := func(text string) string { return strings.Join(strings.Fields(text), " ") }; !strings.Contains(words(output), words(message)) {
		t.Errorf("KUDO says %q, and up said:\n%s", message, output)
	}
}

func down(t *testing.T, w *world) {
	before := len(w.requests(t))
	w.mustRun(t, "down", "--yes")

	want := []string{"pipes", "zook", "kudo-controller-manager"}
	var deleted []string
	for _, r := range w.requests(t)[before:] {
		if isUserWrite(r) && r.Verb == "delete" && slices.Contains(want, r.Name) {
			deleted = append(deleted, r.Name)
		}
	}
	if !slices.Equal(slices.Compact(deleted), want) {
		t.Errorf("deleted %v, want %v", deleted, want)
	}

	sets, err := w.client.AppsV1().StatefulSets("").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	pods, err := w.client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	claims, err := w.client.CoreV1().PersistentVolumeClaims("").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	hooks, err := w.client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{})
	check(t, err)
	if len(sets.Items)+len(pods.Items)+len(claims.Items)+len(hooks.Items) != 0 {
		t.Errorf("left %d StatefulSets, %d pods, %d claims and %d webhooks", len(sets.Items), len(pods.Items), len(claims.Items), len(hooks.Items))
	}
}

// wantKafkaRunning checks that every broker runs with the string for that many servers.
func (w *world) wantKafkaRunning(t *testing.T, servers int) {
	t.Helper()
	var hosts []string
	for i := range servers {
		hosts = append(hosts, fmt.Sprintf("zook-zookeeper-%d.zook-hs:2181", i))
	}
	want := strings.Join(hosts, ",")
	if got := w.instance(t, "pipes").Spec.Parameters["ZOOKEEPER_URI"]; got != want {
		t.Errorf("ZOOKEEPER_URI is %s, want %s", got, want)
	}
	brokers := w.pods(t, "app=pipes-kafka")
	if len(brokers) != 3 {
		t.Errorf("there are %d brokers, want 3", len(brokers))
	}
	for _, pod := range brokers {
		status := pod.Status.ContainerStatuses
		if got := pod.Spec.Containers[0].Env[0].Value; got != want || len(status) == 0 || !status[0].Ready {
			t.Errorf("%s has %s and is %s, want it ready with %s", pod.Name, got, pod.Status.Phase, want)
		}
	}
}
