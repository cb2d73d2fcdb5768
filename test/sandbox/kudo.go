package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// What KUDO's image expects of its pod.
const (
	managerPod     = "kudo-controller-manager-0"
	managerPort    = 443
	managerCertDir = "/tmp/cert"
)

// A kudoManager is the one container that really runs. While the manager's pod
// is ready, so is a process with that pod's certificate and ServiceAccount, and
// Services that select the pod lead to it. A faulty installation therefore fails
// here as it would on a real cluster.
type kudoManager struct {
	cluster *Cluster
	port    int

	mu      sync.Mutex
	held    bool
	pod     *corev1.Pod
	version string
	process *process.Process
	started time.Time
}

// PauseKUDO keeps the controller from noticing changes to a namespace's
// Instances. The webhook still answers, so their status goes stale.
func (c *Cluster) PauseKUDO(namespace string) error {
	return os.WriteFile(c.path("kudo", "paused", namespace), nil, 0o600)
}

// ResumeKUDO undoes PauseKUDO. The controller catches up within the time that
// the pause lasted.
func (c *Cluster) ResumeKUDO(namespace string) error {
	return os.Remove(c.path("kudo", "paused", namespace))
}

// StopKUDO ends the controller and its webhook, although their pod stays ready.
func (c *Cluster) StopKUDO() { c.kudo.hold(true) }

// StartKUDO undoes StopKUDO. It does not wait for the webhook to answer.
func (c *Cluster) StartKUDO() { c.kudo.hold(false) }

func (k *kudoManager) hold(held bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held = held; held {
		k.stopLocked()
	}
}

func (k *kudoManager) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopLocked()
}

func (k *kudoManager) stopLocked() {
	k.process.Stop()
	k.process, k.pod, k.version = nil, nil, ""
}

// reconcile starts, restarts or stops the process to match the pod.
func (k *kudoManager) reconcile(ctx context.Context) error {
	pod, err := k.findPod(ctx)
	if err != nil {
		return err
	}
	if pod == nil {
		k.stop()
		return nil
	}
	secret, err := k.mountedCertificate(ctx, pod)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	version := fmt.Sprint(pod.UID, secret.Data)
	if k.held || version == k.version && (!k.process.Exited() || time.Since(k.started) < 2*time.Second) {
		return nil
	}
	k.stopLocked()
	if k.process, err = k.start(ctx, pod, secret); err != nil {
		return err
	}
	k.pod, k.version, k.started = pod, version, time.Now()
	return nil
}

func (k *kudoManager) findPod(ctx context.Context) (*corev1.Pod, error) {
	options := cached()
	options.FieldSelector = "metadata.name=" + managerPod
	pods, err := k.cluster.client.CoreV1().Pods("").List(ctx, options)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if status := pod.Status.ContainerStatuses; pod.DeletionTimestamp == nil && len(status) > 0 && status[0].Ready {
			return &pod, checkMayListen(&pod)
		}
		if pod.Spec.NodeName == "" {
			err = k.labelArchitecture(ctx)
		}
	}
	return nil, err
}

// labelArchitecture gives each machine the label that a kubelet would, and that the
// manager's pod selects by.
func (k *kudoManager) labelArchitecture(ctx context.Context) error {
	machines := k.cluster.client.CoreV1().Nodes()
	unlabelled, err := machines.List(ctx, metav1.ListOptions{LabelSelector: "!" + corev1.LabelArchStable})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"amd64"}}}`, corev1.LabelArchStable)
	for _, machine := range unlabelled.Items {
		if _, err := machines.Patch(ctx, machine.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// checkMayListen fails for a pod in which the kernel would deny the manager its port.
func checkMayListen(pod *corev1.Pod) error {
	security := pod.Spec.SecurityContext
	if security == nil || security.RunAsUser == nil || *security.RunAsUser == 0 {
		return nil
	}
	for _, sysctl := range security.Sysctls {
		if first, err := strconv.Atoi(sysctl.Value); sysctl.Name == "net.ipv4.ip_unprivileged_port_start" && err == nil && first <= managerPort {
			return nil
		}
	}
	return fmt.Errorf("pod %s is not root, and may not listen on port %d", pod.Name, managerPort)
}

func (k *kudoManager) mountedCertificate(ctx context.Context, pod *corev1.Pod) (*corev1.Secret, error) {
	container := pod.Spec.Containers[0]
	dir := managerCertDir
	for _, variable := range container.Env {
		if variable.Name == "KUDO_CERT_DIR" {
			dir = variable.Value
		}
	}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if mount.MountPath == dir && volume.Name == mount.Name && volume.Secret != nil {
				return k.cluster.client.CoreV1().Secrets(pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
			}
		}
	}
	return nil, fmt.Errorf("pod %s has no Secret mounted at %s", pod.Name, dir)
}

func (k *kudoManager) start(ctx context.Context, pod *corev1.Pod, secret *corev1.Secret) (*process.Process, error) {
	c := k.cluster
	token, err := c.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, cmp.Or(pod.Spec.ServiceAccountName, "default"),
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(365 * 24 * 60 * 60))}},
		metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		c.writeKubeconfig(c.path("kudo", "kubeconfig"), &rest.Config{BearerToken: token.Status.Token}, pod.Namespace),
		os.WriteFile(c.path("kudo", corev1.TLSCertKey), secret.Data[corev1.TLSCertKey], 0o600),
		os.WriteFile(c.path("kudo", corev1.TLSPrivateKeyKey), secret.Data[corev1.TLSPrivateKeyKey], 0o600),
	)
	if err != nil {
		return nil, err
	}
	return c.run("kudo-manager",
		"-kubeconfig=kudo/kubeconfig", "-cert-dir=kudo", "-pause-dir=kudo/paused", "-port="+strconv.Itoa(k.port))
}

// servesAt reports whether a Service at that address leads to the webhook.
func (k *kudoManager) servesAt(ctx context.Context, address string) bool {
	k.mu.Lock()
	pod := k.pod
	k.mu.Unlock()
	if pod == nil {
		return false
	}
	services, err := k.cluster.client.CoreV1().Services(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false
	}
	for _, service := range services.Items {
		if len(service.Spec.Selector) == 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		for _, port := range service.Spec.Ports {
			if address == net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))) {
				return targetsWebhook(port, pod)
			}
		}
	}
	return false
}

func targetsWebhook(port corev1.ServicePort, pod *corev1.Pod) bool {
	if port.TargetPort.StrVal == "" {
		return port.TargetPort.IntVal == managerPort
	}
	return slices.ContainsFunc(pod.Spec.Containers[0].Ports, func(p corev1.ContainerPort) bool {
		return p.Name == port.TargetPort.StrVal && p.ContainerPort == managerPort
	})
}
