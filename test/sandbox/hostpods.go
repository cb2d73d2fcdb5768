package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// hostPods stands in for a kubelet towards the pods of host images. Such a pod's command runs as
// a plain process of this machine, in a directory of its own, and so does `exec`.
type hostPods struct {
	cluster *Cluster
	watch   sync.Once
	stop    chan struct{}

	mu sync.Mutex
	// images gives each one's environment. pods are by namespace and name.
	images map[string][]string
	pods   map[string]*hostPod
}

type hostPod struct {
	dir string
	env []string
	// main is nil if it could not be started. ended is closed once its status says that it has.
	main     *exec.Cmd
	ended    chan struct{}
	deleting bool
}

// HostImage returns the name of an image whose programs are this machine's. They get env, and no other variable.
func (c *Cluster) HostImage(tag string, env []string) string {
	h, name := c.hostPods, "sandbox/host:"+tag
	h.mu.Lock()
	h.images[name] = env
	h.mu.Unlock()
	h.watch.Do(func() {
		informer := informers.NewSharedInformerFactory(c.client, 0).Core().V1().Pods().Informer()
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{ // It fails only once the informer has stopped.
			AddFunc: h.see, UpdateFunc: func(_, pod any) { h.see(pod) }, DeleteFunc: h.forget,
		})
		go informer.Run(h.stop)
	})
	return name
}

func (h *hostPods) see(object any) {
	pod := object.(*corev1.Pod)
	h.mu.Lock()
	defer h.mu.Unlock()
	env, isOurs := h.images[pod.Spec.Containers[0].Image]
	key := pod.Namespace + "/" + pod.Name
	if !isOurs || pod.Spec.NodeName == "" {
		return
	}
	if h.pods[key] == nil {
		dir := h.cluster.path("pods/" + string(pod.UID)[:8])
		h.pods[key] = &hostPod{dir: dir, env: append(slices.Clip(env), "SANDBOX_POD="+dir), ended: make(chan struct{})}
		go h.report(pod, h.pods[key], h.pods[key].start(pod.Spec.Containers[0].Command))
	}
	if p := h.pods[key]; pod.DeletionTimestamp != nil && !p.deleting {
		if p.deleting = true; *pod.DeletionGracePeriodSeconds == 0 {
			p.kill()
		} else if p.main != nil {
			_ = p.main.Process.Signal(syscall.SIGTERM) // It may have ended.
		}
		go func() {
			<-p.ended
			_ = h.cluster.client.CoreV1().Pods(pod.Namespace).Delete(context.Background(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		}()
	}
}

func (p *hostPod) command(ctx context.Context, words []string) (*exec.Cmd, error) {
	program, found := proc.Find(words[0], p.dir, p.env)
	if !found {
		return nil, fmt.Errorf("exec: %q: executable file not found in $PATH", words[0])
	}
	cmd := exec.CommandContext(ctx, program, words[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd, nil
}

func (p *hostPod) start(words []string) error {
	cmd, err := p.command(context.Background(), words)
	if err = errors.Join(err, os.MkdirAll(p.dir, 0o700)); err != nil {
		return err
	}
	log, err := os.Create(p.dir + ".log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err = cmd.Start(); err == nil {
		p.main = cmd
	}
	return err
}

// report keeps a pod's status, until it has ended.
func (h *hostPods) report(pod *corev1.Pod, p *hostPod, failure error) {
	defer close(p.ended)
	phase, ended := corev1.PodFailed, &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: fmt.Sprint(failure)}
	if failure == nil {
		h.setStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
		if p.main.Wait() == nil {
			phase, ended = corev1.PodSucceeded, &corev1.ContainerStateTerminated{Reason: "Completed"}
		} else {
			log, _ := os.ReadFile(p.dir + ".log")
			ended = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: string(log[max(0, len(log)-2048):])}
		}
		p.kill()
	}
	h.setStatus(pod, phase, corev1.ContainerState{Terminated: ended})
}

func (h *hostPods) setStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	container := pod.Spec.Containers[0]
	patch := data.Text(map[string]any{"status": corev1.PodStatus{
		Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state}},
	}})
	for range 300 { // The API server may be stopped for a while.
		_, err := h.cluster.client.CoreV1().Pods(pod.Namespace).Patch(context.Background(), pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		if err == nil || h.find(pod.Namespace, pod.Name) == nil {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// kill ends every process of the pod, as the end of a container does. It finds them by their
// variable, since some have sessions of their own, and so works only on Linux.
func (p *hostPod) kill() {
	if p.main != nil {
		_ = p.main.Process.Kill()
	}
	if _, err := os.Stat(filepath.Join(p.dir, "work")); err != nil {
		return // The worker has cleared up, and so has waited for its children.
	}
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte("SANDBOX_POD="+p.dir+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func (h *hostPods) forget(object any) {
	key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object)
	h.mu.Lock()
	p := h.pods[key]
	delete(h.pods, key)
	h.mu.Unlock()
	if p != nil {
		p.kill()
	}
}

func (h *hostPods) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pods != nil {
		close(h.stop)
	}
	for _, p := range h.pods {
		p.kill()
	}
	h.pods, h.images = nil, nil
}

func (h *hostPods) find(namespace, name string) *hostPod {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pods[namespace+"/"+name]
}

// serve answers the kubelet's /exec/NAMESPACE/POD/CONTAINER and /containerLogs/…, and reports whether it did.
func (h *hostPods) serve(w http.ResponseWriter, r *http.Request) bool {
	parts := strings.Split(r.URL.Path, "/")
	if len(parts) != 5 {
		return false
	}
	p := h.find(parts[2], parts[3])
	switch {
	case p == nil:
		return false
	case parts[1] == "containerLogs":
		http.ServeFile(w, r, p.dir+".log")
	default:
		serveExec(w, r, p)
	}
	return true
}

// ExecInContainer implements remotecommand.Executor.
func (p *hostPod) ExecInContainer(ctx context.Context, _, _, _ string, words []string,
	stdin io.Reader, stdout, stderr io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	cmd, err := p.command(context.WithoutCancel(ctx), words)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	pipe, err := cmd.StdinPipe() // Unlike Stdin, this does not hold up Wait.
	if err != nil {
		return err
	}
	go func() {
		if stdin != nil {
			_, _ = io.Copy(pipe, stdin)
		}
		_ = pipe.Close()
	}()
	return cmd.Run()
}
