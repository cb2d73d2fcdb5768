//go:build real && linux

package real_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/orchestrate/orchestrate/test/tools"
)

// patience is reached only by a failing test.
const patience = 3 * time.Minute

// A world is one copy of testdata/env.cue, with namespaces of its own.
type world struct {
	dir, checkout, namespace string
	env                      []string
	tools                    *tools.Set
	// consumer adds Patroni to the environment.
	consumer bool
	// servers and port are what the next up gives ZooKeeper.
	servers, port int
}

// newWorld returns a world that is taken down when the test ends.
func newWorld(t *testing.T, consumer bool) *world {
	w := &world{dir: t.TempDir(), namespace: "real-" + rand.String(5), consumer: consumer, servers: 3, port: 2181}
	var err error
	w.checkout, err = tools.Checkout()
	check(t, err)
	w.tools, err = tools.Ensure(t.Context(), os.Stderr, tools.Kubectl)
	check(t, err)
	w.env = append(w.tools.Env(), "HOME="+t.TempDir(), "KUBECONFIG="+node.Cluster.Kubeconfig())
	check(t, tools.CopySources("testdata", w.dir))
	w.useOperator(t, *operator)

	for _, name := range []string{w.namespace, w.namespace + "-kudo"} {
		_, err := node.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{"pod-security.kubernetes.io/enforce": *security},
		}}, metav1.CreateOptions{})
		check(t, err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			w.describe(t)
		}
		w.orchestrate(t, "down", "--yes")
		for _, namespace := range []string{w.namespace, w.namespace + "-kudo"} {
			if left, err := w.kubectl("get", "pods,persistentvolumeclaims", "--output=name", "--namespace="+namespace); left != "" || err != nil {
				t.Errorf("down left %q (%v)", left, err)
			}
		}
	})
	return w
}

func (w *world) useOperator(t *testing.T, dir string) {
	t.Helper()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(w.checkout, dir)
	}
	check(t, os.RemoveAll(filepath.Join(w.dir, "zookeeper")))
	check(t, tools.CopySources(dir, filepath.Join(w.dir, "zookeeper")))
}

// orchestrate runs a command, which must succeed.
func (w *world) orchestrate(t *testing.T, args ...string) {
	t.Helper()
	parameters, err := json.Marshal(map[string]int{"NODE_COUNT": w.servers, "CLIENT_PORT": w.port})
	check(t, err)
	cmd := exec.Command(filepath.Join(w.checkout, "bin", "orchestrate"), append(args,
		"-t", "namespace="+w.namespace, "-t", fmt.Sprint("consumer=", w.consumer), "-t", "parameters="+string(parameters))...)
	cmd.Dir, cmd.Env = w.dir, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("orchestrate %s: %v\n%s", args[0], err, out)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "healthy after") {
			t.Log(strings.TrimSpace(line))
		}
	}
}

func (w *world) up(t *testing.T) {
	t.Helper()
	w.orchestrate(t, "up", "--yes")
}

func (w *world) kubectl(args ...string) (string, error) {
	cmd := exec.Command(w.tools.Path("kubectl"), append([]string{"--namespace=" + w.namespace}, args...)...)
	cmd.Env = w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// describe shows what down is about to destroy. With -logs, the pods' logs are kept too.
func (w *world) describe(t *testing.T) {
	pods, err := w.kubectl("get", "pods", "--all-namespaces", "--output=wide")
	t.Logf("%s (%v)", pods, err)
	if *logs != "" {
		all := filepath.Dir(node.Cluster.LogFile("kubelet"))
		if err := tools.CopySources(filepath.Join(all, "pods"), filepath.Join(all, w.namespace)); err != nil {
			t.Log(err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually repeats try until it succeeds, and fails the test with its last error.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	if err := within(t, patience, try); err != nil {
		t.Fatalf("after %s: %v", patience, err)
	}
}

// within repeats try until it succeeds or the time is up, and returns its last error.
func within(t *testing.T, limit time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	for {
		if err := try(); err == nil || !pause(ctx, 500*time.Millisecond) {
			return err
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
