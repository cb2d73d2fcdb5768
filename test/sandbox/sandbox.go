// Package sandbox runs a Kubernetes cluster on loopback, without root or Docker.
//
// etcd, the API server, the controller manager, the scheduler and KUDO's
// controller and webhook are the real programs. Machines are simulated: kwok
// reports pods as running, and no container ever starts.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

// startTimeout allows for a machine that is busy with other clusters.
const startTimeout = 5 * time.Minute

// Options describe a cluster. Only Dir is required.
type Options struct {
	// Dir receives the cluster's data, keys and logs. It must not hold another's.
	Dir string
	// Light leaves out everything but etcd and the API server. Pods never run,
	// nothing is garbage-collected, and namespaces never finish terminating.
	Light bool
	// NoNodes leaves it to the caller to create Nodes. Each is made Ready once.
	NoNodes bool
	// Machine leaves out all that is simulated, for a caller that runs a real kubelet.
	Machine *Machine
	// Port is the API server's. By default a free one is chosen.
	Port int
	// CACert and CAKey, in PEM, sign the server's certificate and its clients'.
	// By default a new authority is made.
	CACert, CAKey []byte
	// DNSNames are further names, or IP addresses, in the API server's certificate.
	DNSNames []string
	// Log hears about tools being installed. The default is standard error.
	Log io.Writer
}

// Tools returns the programs that a cluster with these options runs.
func (o Options) Tools() []tools.Tool {
	if o.Light || o.Machine != nil {
		return []tools.Tool{tools.Etcd, tools.Kubernetes}
	}
	return []tools.Tool{tools.Etcd, tools.Kubernetes, tools.Kwok, tools.KUDOManager}
}

// A Cluster is a running sandbox. Its processes end with Stop, or with the
// process that started it. Its methods may be called concurrently.
type Cluster struct {
	options Options
	tools   *tools.Set
	ca      *authority
	admin   *rest.Config
	// client acts as a part of the cluster, and so stays out of the audit log.
	client                          kubernetes.Interface
	etcdPort, peerPort, kubeletPort int
	kudo                            *kudoManager
	kubelet                         io.Closer
	hostPods                        *hostPods

	mu              sync.Mutex
	etcd, apiServer *process.Process
	controllers     []*process.Process
	stopLoops       func()
}

// Start returns once the cluster can run pods. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Dir == "" {
		return nil, errors.New("a sandbox needs a directory")
	}
	if options.Log == nil {
		options.Log = os.Stderr
	}
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	c := &Cluster{options: options, stopLoops: func() {}}
	c.hostPods = &hostPods{cluster: c, stop: make(chan struct{}), images: map[string][]string{}, pods: map[string]*hostPod{}}
	if c.tools, err = tools.Ensure(ctx, options.Log, options.Tools()...); err != nil {
		return nil, err
	}
	if err = c.prepare(); err == nil {
		err = c.boot(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	return c, nil
}

// prepare sets up what lasts through restarts: ports, keys and configuration.
func (c *Cluster) prepare() (err error) {
	c.kudo = &kudoManager{cluster: c}
	for _, port := range []*int{&c.options.Port, &c.etcdPort, &c.peerPort, &c.kubeletPort, &c.kudo.port} {
		if *port == 0 {
			if *port, err = process.FreePort(); err != nil {
				return err
			}
		}
	}
	if c.ca, err = newAuthority(c.options.CACert, c.options.CAKey); err != nil {
		return err
	}
	if err := c.writeConfiguration(); err != nil {
		return err
	}
	if c.admin, err = c.configFor("admin", adminGroup); err != nil {
		return err
	}
	if err := c.writeKubeconfig(c.Kubeconfig(), c.admin, ""); err != nil {
		return err
	}
	system, err := c.configFor("sandbox", adminGroup, systemGroup)
	if err != nil {
		return err
	}
	if err := c.writeKubeconfig(c.path("system.kubeconfig"), system, ""); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(system); err != nil {
		return err
	}
	c.kubelet, err = c.serveKubelet()
	return err
}

// Stop ends every process and leaves the directory. It may be called again.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hostPods.close()
	c.halt()
	c.etcd.Stop()
	if c.kubelet != nil {
		_ = c.kubelet.Close()
	}
}

// StopAPIServer makes the cluster unreachable. Its contents are kept.
func (c *Cluster) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halt()
}

// StartAPIServer undoes StopAPIServer.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halt()
	return c.resume(ctx)
}

// Rebuild replaces the cluster by an empty one, with a new kube-system UID, at
// the same address and with the same credentials.
func (c *Cluster) Rebuild(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halt()
	c.etcd.Stop()
	if err := os.RemoveAll(c.path("etcd")); err != nil {
		return err
	}
	return c.boot(ctx)
}

// Host returns the API server's URL.
func (c *Cluster) Host() string { return "https://" + process.Address(c.options.Port) }

// Config returns the connection of the administrator, who is called "admin".
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.admin) }

// Kubeconfig returns the path of the administrator's kubeconfig. Its one context
// is called "sandbox".
func (c *Cluster) Kubeconfig() string { return c.path("kubeconfig") }

// WriteKubeconfig writes the kubeconfig of another administrator, whose requests
// can be told apart in the audit log.
func (c *Cluster) WriteKubeconfig(path, user, namespace string) error {
	config, err := c.configFor(user, adminGroup)
	if err != nil {
		return err
	}
	return c.writeKubeconfig(path, config, namespace)
}

// LogFile returns the path of a program's log, such as "kudo-manager"'s.
func (c *Cluster) LogFile(program string) string { return c.path("logs", program+".log") }

func (c *Cluster) path(elements ...string) string {
	return filepath.Join(c.options.Dir, filepath.Join(elements...))
}

func (c *Cluster) configFor(user string, groups ...string) (*rest.Config, error) {
	cert, key, err := c.ca.issue(user, groups, nil)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            c.Host(),
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.certPEM, CertData: cert, KeyData: key},
	}, nil
}

func (c *Cluster) writeKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Host(), CertificateAuthorityData: c.ca.certPEM}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData,
			ClientKeyData:         config.KeyData,
			Token:                 config.BearerToken,
		}},
	}, path)
}
