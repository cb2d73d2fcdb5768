package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/keyutil"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// egressConfig sends the API server's calls to Services and kubelets through
// the proxy in kubelet.go.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        tcp:
          url: https://127.0.0.1:%d
          tlsConfig: {caBundle: ca.crt, clientCert: server.crt, clientKey: server.key}
`

func (c *Cluster) writeConfiguration() error {
	for _, dir := range []string{"logs", "kudo/paused"} {
		if err := os.MkdirAll(c.path(dir), 0o700); err != nil {
			return err
		}
	}
	cert, key, err := c.ca.issue("kube-apiserver", nil, c.options.DNSNames)
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	stages, err := kwokStages(c.kubeletPort)
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"ca.crt":      c.ca.certPEM,
		"server.crt":  cert,
		"server.key":  key,
		"tokens.key":  tokenKey,
		"audit.yaml":  []byte(auditPolicy),
		"egress.yaml": fmt.Appendf(nil, egressConfig, c.kubeletPort),
		"kwok.yaml":   stages,
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// run starts one of the cluster's programs in its directory.
func (c *Cluster) run(program string, args ...string) (*process.Process, error) {
	cmd := exec.Command(c.tools.Path(program), args...)
	cmd.Dir = c.options.Dir
	// Collecting less often saves CPU, which is scarcer here than memory.
	cmd.Env = []string{"HOME=" + c.options.Dir, "GOGC=200"}
	return process.Start(cmd, c.LogFile(program))
}

// boot starts everything.
func (c *Cluster) boot(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	clients, peers := "http://"+process.Address(c.etcdPort), "http://"+process.Address(c.peerPort)
	c.etcd, err = c.run("etcd",
		"--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers,
	)
	if err != nil {
		return err
	}
	if err := c.etcd.Await(ctx, process.Listening(c.etcdPort)); err != nil {
		return err
	}
	return c.resume(ctx)
}

// halt stops everything but etcd. The API server's clients go with it, because
// they would back off for up to a minute after an outage.
func (c *Cluster) halt() {
	c.apiServer.Stop()
	c.stopLoops()
	for _, p := range c.controllers {
		p.Stop()
	}
	c.controllers = nil
}

// resume starts what halt stops.
func (c *Cluster) resume(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := c.startAPIServer(ctx); err != nil || c.options.Light {
		return err
	}
	if err := c.startControllers(); err != nil {
		return err
	}
	c.startLoops()
	if err := c.createStorageClass(ctx); err != nil {
		return err
	}
	manager := c.controllers[0]
	if !c.options.NoNodes && c.options.Machine == nil {
		kwok := c.controllers[2]
		if err := kwok.Await(ctx, c.ensureNodes); err != nil {
			return err
		}
	}
	return manager.Await(ctx, func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	disabled := "TaintNodesByCondition" // Only the node lifecycle controller removes its taint.
	if c.options.Light {
		disabled += ",ServiceAccount" // Nothing creates the default accounts.
	}
	network := []string{
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--service-cluster-ip-range=127.99.0.0/16",
		"--endpoint-reconciler-type=none", "--egress-selector-config-file=egress.yaml",
	}
	if machine := c.options.Machine; machine != nil {
		network = machine.apiServerFlags()
	}
	c.apiServer, err = c.run("kube-apiserver", append(network,
		"--etcd-servers=http://"+process.Address(c.etcdPort), "--secure-port="+strconv.Itoa(c.options.Port),
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--kubelet-client-certificate=server.crt", "--kubelet-client-key=server.key",
		"--kubelet-certificate-authority=ca.crt", "--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer="+c.Host(),
		"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
		"--authorization-mode=RBAC", "--allow-privileged", "--disable-admission-plugins="+disabled,
		"--audit-policy-file=audit.yaml", "--audit-log-path="+c.LogFile("audit"), "--audit-log-maxsize=10000",
		// etcd 3.4 cannot back streaming lists, and watches stall if they are on.
		"--feature-gates=WatchList=false",
	)...)
	if err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func(ctx context.Context) error {
		if err := c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
			if _, err := c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) startControllers() error {
	const kubeconfig = "--kubeconfig=system.kubeconfig"
	// Simulated nodes send no heartbeats, and an endpoint cannot be on loopback.
	controllers := "*,-node-lifecycle-controller,-endpoints-controller,-endpointslice-controller"
	if c.options.Machine != nil {
		controllers = "*,-node-lifecycle-controller" // There is no other machine to evict pods to.
	}
	commands := [][]string{
		{
			"kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--service-account-private-key-file=tokens.key", "--root-ca-file=ca.crt",
			"--kube-api-qps=500", "--kube-api-burst=1000", "--flex-volume-plugin-dir=volume-plugins",
			"--controllers=" + controllers,
		},
		{"kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0"},
	}
	if c.options.Machine == nil {
		commands = append(commands, []string{
			"kwok", kubeconfig, "--config=kwok.yaml", "--manage-all-nodes", "--node-lease-duration-seconds=0",
			"--node-ip=127.0.0.1", "--cidr=127.1.0.0/16",
		})
	}
	for _, command := range commands {
		p, err := c.run(command[0], command[1:]...)
		if err != nil {
			return err
		}
		c.controllers = append(c.controllers, p)
	}
	return nil
}

// startLoops runs the controllers that live in this process.
func (c *Cluster) startLoops() {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	reconcilers := []func(context.Context) error{c.provisionVolumes}
	if c.options.Machine == nil {
		reconcilers = append(reconcilers, c.kudo.reconcile)
	}
	for _, reconcile := range reconcilers {
		loops.Go(func() {
			var last string
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := reconcile(ctx); err != nil && ctx.Err() == nil && err.Error() != last {
					last = err.Error()
					c.logError(err)
				}
			}, 200*time.Millisecond)
		})
	}
	c.stopLoops = func() {
		cancel()
		loops.Wait()
		c.kudo.stop()
	}
}

// logError records a failure that will be retried, and that nobody is waiting to hear of.
func (c *Cluster) logError(failure error) {
	if file, err := os.OpenFile(c.LogFile("sandbox"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		fmt.Fprintln(file, time.Now().Format(time.RFC3339), failure)
		_ = file.Close()
	}
}
