package kafka_test

import (
	"bytes"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	kudo "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

const (
	namespace = "default"
	// patience is reached only by a failing test.
	patience = 5 * time.Minute
)

// A world is a copy of the example and an empty cluster, whose namespace
// admits only pods that meet Pod Security's "restricted" level.
type world struct {
	dir       string
	env       []string
	cluster   *sandbox.Cluster
	client    kubernetes.Interface
	instances dynamic.ResourceInterface
}

func newWorld(t *testing.T) *world {
	cluster := harness.StartCluster(t, sandbox.Options{})
	w := &world{
		dir:       t.TempDir(),
		env:       append(harness.Environ(t, tools.Terraform), "KUBECONFIG="+cluster.Kubeconfig()),
		cluster:   cluster,
		client:    kubernetes.NewForConfigOrDie(cluster.Config()),
		instances: dynamic.NewForConfigOrDie(cluster.Config()).Resource(kudo.SchemeGroupVersion.WithResource("instances")).Namespace(namespace),
	}
	check(t, tools.CopySources(filepath.Join(harness.Checkout(t), "examples", "kafka"), w.dir))
	restrict := `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`
	_, err := w.client.CoreV1().Namespaces().Patch(t.Context(), namespace, types.MergePatchType, []byte(restrict), metav1.PatchOptions{})
	check(t, err)
	return w
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) edit(t *testing.T, from, to string) {
	t.Helper()
	path := filepath.Join(w.dir, "env.cue")
	text, err := os.ReadFile(path)
	check(t, err)
	if !strings.Contains(string(text), from) {
		t.Fatalf("env.cue does not contain %q", from)
	}
	check(t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

// A run is an orchestrate process. Its output may be read once done is closed.
type run struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	done   chan struct{}
}

func (w *world) start(t *testing.T, args ...string) *run {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	r := &run{cmd: exec.CommandContext(ctx, "orchestrate", args...), done: make(chan struct{})}
	r.cmd.Dir, r.cmd.Env, r.cmd.Stdout, r.cmd.Stderr = w.dir, w.env, &r.output, &r.output
	t.Cleanup(cancel)
	check(t, r.cmd.Start())
	go func() {
		_ = r.cmd.Wait() // want looks at the exit code.
		close(r.done)
	}()
	return r
}

func (r *run) want(t *testing.T, code int) string {
	t.Helper()
	<-r.done
	t.Logf("%s\n%s", r.cmd.Args, &r.output)
	if got := r.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("exit code %d, want %d", got, code)
	}
	return r.output.String()
}

func (w *world) mustRun(t *testing.T, args ...string) string {
	t.Helper()
	return w.start(t, args...).want(t, 0)
}

func (w *world) requests(t *testing.T) []sandbox.Request {
	t.Helper()
	requests, err := w.cluster.Requests()
	check(t, err)
	return requests
}

// isUserWrite picks out orchestrate's writes: once it has begun, the test only reads.
func isUserWrite(r sandbox.Request) bool { return r.User == "admin" && r.IsWrite() }

// wantNoWrites checks that nothing is written during do, or nothing of that name.
func (w *world) wantNoWrites(t *testing.T, name string, do func()) {
	t.Helper()
	before := len(w.requests(t))
	do()
	for _, r := range w.requests(t)[before:] {
		if isUserWrite(r) && (name == "" || r.Name == name) {
			t.Errorf("unexpected write: %s", r)
		}
	}
}

func (w *world) instance(t *testing.T, name string) *kudo.Instance {
	t.Helper()
	object, err := w.instances.Get(t.Context(), name, metav1.GetOptions{})
	check(t, err)
	return decode(t, object)
}

func decode(t *testing.T, object *unstructured.Unstructured) *kudo.Instance {
	t.Helper()
	instance := new(kudo.Instance)
	check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, instance))
	return instance
}

// A history is every version of both Instances from some moment on, in the
// order in which the API server stored them.
type history struct {
	zookeeper, kafka *kudo.Instance // as they were at that moment
	watch            watch.Interface
	versions         []*kudo.Instance
}

func (w *world) watch(t *testing.T) *history {
	t.Helper()
	list, err := w.instances.List(t.Context(), metav1.ListOptions{})
	check(t, err)
	h := &history{zookeeper: w.instance(t, "zook"), kafka: w.instance(t, "pipes")}
	h.watch, err = w.instances.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	check(t, err)
	t.Cleanup(h.watch.Stop)
	return h
}

// until reads on until a version matches.
func (h *history) until(t *testing.T, match func(*kudo.Instance) bool) {
	t.Helper()
	for len(h.versions) == 0 || !match(h.versions[len(h.versions)-1]) {
		select {
		case event := <-h.watch.ResultChan():
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				t.Fatalf("the watch ended: %v", event)
			}
			h.versions = append(h.versions, decode(t, object))
		case <-time.After(patience):
			t.Fatal("the expected change never came")
		}
	}
}

// wantKafkaAfterZooKeeper checks that a new plan of ZooKeeper's was complete
// when Kafka's parameters first changed.
func (h *history) wantKafkaAfterZooKeeper(t *testing.T) {
	t.Helper()
	h.until(t, func(i *kudo.Instance) bool {
		return i.Name == "pipes" && !maps.Equal(i.Spec.Parameters, h.kafka.Spec.Parameters)
	})
	old := h.zookeeper.Status.PlanStatus["deploy"]
	for _, version := range slices.Backward(h.versions) {
		if version.Name == "zook" {
			if plan := version.Status.PlanStatus["deploy"]; plan.UID == old.UID || plan.Status != kudo.ExecutionComplete {
				t.Errorf("when Kafka changed, ZooKeeper's plan was %s with UID %s; the old one had %s", plan.Status, plan.UID, old.UID)
			}
			return
		}
	}
	t.Error("Kafka changed before ZooKeeper")
}
