//go:build linux

package machine

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

// startTimeout allows for a busy host.
const startTimeout = 10 * time.Minute

//go:embed config
var configuration embed.FS

// A Machine is a running cluster of one real node. It ends with the process.
type Machine struct {
	// Cluster is the control plane, and Client its administrator.
	Cluster *sandbox.Cluster
	Client  kubernetes.Interface

	dir   string
	tools *tools.Set
}

// start returns once pods can run, and find and reach Services.
func start(ctx context.Context, h handover) (_ *Machine, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	m := &Machine{dir: h.Dir}
	if m.tools, err = tools.Ensure(ctx, os.Stderr, programs()...); err != nil {
		return nil, err
	}
	m.Cluster, err = sandbox.Start(ctx, sandbox.Options{
		Dir:      h.Dir,
		Machine:  &sandbox.Machine{Address: Address, ServiceRange: serviceRange},
		DNSNames: []string{Address, apiAddress, "kubernetes.default.svc"},
	})
	if err != nil {
		return nil, err
	}
	if m.Client, err = kubernetes.NewForConfig(m.Cluster.Config()); err != nil {
		return nil, err
	}
	if err := m.configure(); err != nil {
		return nil, err
	}
	if err := m.startRuntime(ctx, h.Images); err != nil {
		return nil, err
	}
	return m, m.startNode(ctx)
}

// configure renders each file of config into the machine's directory.
func (m *Machine) configure() error {
	files, err := template.ParseFS(configuration, "config/*")
	if err != nil {
		return err
	}
	var openFiles unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	values := map[string]any{
		"Dir": m.dir, "Bin": m.tools.Bin(), "Credentials": m.Cluster.Credentials(), "OpenFiles": openFiles.Max,
		"Address": Address, "PodRange": podRange, "Bridge": bridgeName, "Domain": domain, "Pause": pauseImage().Name,
	}
	for _, file := range files.Templates() {
		var text strings.Builder
		if err := file.Option("missingkey=error").Execute(&text, values); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(m.dir, file.Name()), []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// startNode starts what makes containerd a node.
func (m *Machine) startNode(ctx context.Context) error {
	kubeconfig := "--kubeconfig=" + m.Cluster.Credentials().Kubeconfig
	kubelet, err := m.daemon(m.command("kubelet", kubeconfig, "--config=kubelet.yaml", "--node-ip="+Address))
	if err != nil {
		return err
	}
	if err := kubelet.Await(ctx, m.nodeReady); err != nil {
		return err
	}

	// Its defaults would raise the host's limit on connections and lower its own OOM score.
	cmd := m.command("kube-proxy", kubeconfig, "--proxy-mode=nftables", "--cluster-cidr="+podRange,
		"--conntrack-max-per-core=0", "--oom-score-adj=0")
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+m.tools.Libraries("nft"))
	proxy, err := m.daemon(cmd)
	if err != nil {
		return err
	}
	dns, err := m.daemon(m.command("coredns", "-conf=Corefile"))
	if err != nil {
		return err
	}
	// It takes both to reach a Service by its name.
	reachable := func(ctx context.Context) error {
		if dns.Exited() {
			return nil // The next wait says why.
		}
		return m.reachAPIService(ctx)
	}
	if err := proxy.Await(ctx, reachable); err != nil {
		return err
	}
	return dns.Await(ctx, m.reachAPIService)
}

func (m *Machine) nodeReady(ctx context.Context) error {
	node, err := m.Client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return errors.New("the node is not ready")
}

func (m *Machine) reachAPIService(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := m.Dial(ctx, metav1.NamespaceDefault, "kubernetes:443")
	if err != nil {
		return fmt.Errorf("reaching the API server's Service: %w", err)
	}
	return conn.Close()
}

// command returns one of the machine's programs. The system's directories are on
// its PATH for mount and umount.
func (m *Machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(m.tools.Path(program), args...)
	cmd.Dir = m.dir
	cmd.Env = []string{"HOME=" + m.dir, "TMPDIR=" + os.TempDir(), "PATH=" + m.tools.Bin() + ":/usr/bin:/bin"}
	return cmd
}

func (m *Machine) daemon(cmd *exec.Cmd) (*process.Process, error) {
	return process.Start(cmd, m.Cluster.LogFile(filepath.Base(cmd.Path)))
}
