package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// StartCluster starts a cluster that stops with the test. Dir may be left out.
// With -short it skips the test.
func StartCluster(t testing.TB, options sandbox.Options) *sandbox.Cluster {
	t.Helper()
	SkipIfShort(t)
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	cluster, err := sandbox.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cluster.Stop()
		for _, program := range []string{"sandbox", "kudo-manager"} {
			if _, err := os.Stat(cluster.LogFile(program)); err == nil && t.Failed() {
				t.Logf("end of the log of %s:\n%s", program, process.Tail(cluster.LogFile(program)))
			}
		}
	})
	return cluster
}

// InstallKUDO installs KUDO as a user does, with a kudo-controller node. It
// needs Main.
func InstallKUDO(t testing.TB, cluster *sandbox.Cluster) {
	t.Helper()
	dir := t.TempDir()
	env := fmt.Sprintf("name: %q\nnodes: kudo: {kind: %q, cluster: kubeconfig: %q}\n", "harness", "kudo-controller", cluster.Kubeconfig())
	if err := os.WriteFile(filepath.Join(dir, "env.cue"), []byte(env), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "orchestrate", "up", "--yes")
	cmd.Dir, cmd.Env = dir, Environ(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("installing KUDO: %v\n%s", err, out)
	}
}

// A scriptCluster is one script's view of a cluster.
type scriptCluster struct {
	*sandbox.Cluster
	shared bool
	// user is who the script's kubeconfig logs in as.
	user       string
	namespace  string
	kubeconfig string
	// mark is how many requests "cluster requests" leaves out.
	mark int
}

// A script holds what the cluster commands know about a running script.
type script struct {
	t        *testing.T
	clusters map[string]*scriptCluster
	kubectl  string
}

type scriptKey struct{}

func scriptOf(ts *testscript.TestScript) *script { return ts.Value(scriptKey{}).(*script) }

// ClusterOf returns a script's cluster to a command of the caller's. The name is
// empty for the shared cluster, or for a private one that was given none.
func ClusterOf(ts *testscript.TestScript, name string) *sandbox.Cluster {
	return clusterOf(ts, name).Cluster
}

func clusterOf(ts *testscript.TestScript, name string) *scriptCluster {
	cluster := scriptOf(ts).clusters[name]
	if cluster == nil {
		ts.Fatalf("no such cluster: use 'cluster start %s', or the need harness.Cluster", name)
	}
	return cluster
}

// clusterSetup prepares a script for the cluster commands, and gives it a
// namespace in the shared cluster if there is one.
func clusterSetup(shared *sandbox.Cluster) func(*testscript.Env) error {
	return func(env *testscript.Env) error {
		s := &script{t: env.T().(scriptT).T, clusters: map[string]*scriptCluster{}}
		env.Values[scriptKey{}] = s
		if shared == nil {
			return nil
		}
		name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
		namespace := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-")
		kubeconfig := filepath.Join(env.WorkDir, "kubeconfig")
		s.clusters[""] = &scriptCluster{Cluster: shared, shared: true, user: "script:" + name, namespace: namespace, kubeconfig: kubeconfig}
		env.Setenv("NAMESPACE", namespace)
		if err := shared.WriteKubeconfig(kubeconfig, "script:"+name, namespace); err != nil {
			return err
		}
		return createNamespace(s.t.Context(), shared, namespace)
	}
}

func createNamespace(ctx context.Context, cluster *sandbox.Cluster, name string) error {
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}
