// Package runners_test tests nodes that run as Jobs. The control plane is real, and each pod's
// command is a process of this machine; `make demo-runners` has a real kubelet.
package runners_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestRunners(t *testing.T) {
	harness.Run(t, "testdata", harness.Options{
		Needs:    []harness.Need{harness.Terraform, harness.S3, harness.Cluster},
		Commands: map[string]harness.Command{"runner": runner, "signal": signal, "lookups": lookups},
	})
}

// runner readies the script's namespace with the shipped RBAC, and writes runner.cue. That gives
// the package its state, and in _runner a runner for a user who has no other right. Its image has
// the script's programs, after any in ./image, and $IN_POD.
func runner(ts *testscript.TestScript, _ bool, _ []string) {
	namespace, admin := ts.Getenv("NAMESPACE"), ts.MkAbs("kubeconfig")
	rbac := ts.ReadFile(filepath.Join(ts.Getenv("CHECKOUT"), "deploy/runner/rbac.yaml"))
	rbac = strings.NewReplacer("namespace: orchestrate", "namespace: "+namespace, "name: orchestrate\n  labels", "name: "+namespace+"\n  labels").Replace(rbac)
	ts.Check(os.WriteFile(ts.MkAbs("rbac.yaml"), []byte(rbac), 0o600))
	ts.Check(ts.Exec("kubectl", "--kubeconfig", admin, "apply", "--server-side", "--filename=rbac.yaml"))

	config, err := clientcmd.LoadFromFile(admin)
	ts.Check(err)
	for _, user := range config.AuthInfos {
		user.Impersonate, user.ImpersonateGroups = "deployer", []string{"orchestrate", "system:authenticated"}
	}
	ts.Check(clientcmd.WriteToFile(*config, ts.MkAbs("deployer.kubeconfig")))

	env := []string{"IN_POD=yes", "PATH=" + ts.MkAbs("image") + ":" + ts.Getenv("PATH")}
	for _, name := range []string{"WORK", "GORACE", "TF_CLI_CONFIG_FILE", "AWS_EC2_METADATA_DISABLED"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	text := fmt.Sprintf(`package env
name: "jobs"
state: url: "s3://%s"
_runner: {cluster: kubeconfig: *"deployer.kubeconfig" | _, namespace: *%q | _, image: *%q | _, serviceAccount: *"runner" | _}
`, ts.Getenv("BUCKET"), namespace, harness.ClusterOf(ts, "").HostImage(namespace, env))
	ts.Check(os.WriteFile(ts.MkAbs("runner.cue"), []byte(text), 0o600))
}

// signal sends INT or KILL to the script's last command in the background.
func signal(ts *testscript.TestScript, _ bool, args []string) {
	started := ts.BackgroundCmds()
	ts.Check(started[len(started)-1].Process.Signal(map[string]os.Signal{"INT": os.Interrupt, "KILL": os.Kill}[args[0]]))
}

// lookups prints, for each time that a Job's pod was looked for in the script's namespace, what the
// API server had to read: "cache", "one pod" or "all pods".
func lookups(ts *testscript.TestScript, _ bool, _ []string) {
	requests, err := harness.ClusterOf(ts, "").Requests()
	ts.Check(err)
	for _, r := range requests {
		uri, err := url.Parse(r.URI)
		ts.Check(err)
		query := uri.Query()
		if r.Verb != "list" || r.Namespace != ts.Getenv("NAMESPACE") || !strings.Contains(query.Get("labelSelector"), "job-name=") {
			continue
		}
		read := "all pods"
		if query.Get("resourceVersion") == "0" {
			read = "cache"
		} else if r.Name != "" {
			read = "one pod"
		}
		_, _ = fmt.Fprintln(ts.Stdout(), read)
	}
}
