//go:build linux

package machine

import (
	"context"
	"fmt"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/test/tools"
)

// pauseImage holds each pod's namespaces open.
func pauseImage() tools.Image {
	return tools.Image{
		Name:     "sandbox/pause:1",
		Packages: []string{"busybox-static"},
		Config:   oci.ImageConfig{Entrypoint: []string{"/bin/busybox", "sleep", "inf"}},
	}
}

// startRuntime starts containerd and gives it the images.
func (m *Machine) startRuntime(ctx context.Context, archives []string) error {
	containerd, err := m.daemon(m.command("containerd", "--config=containerd.toml"))
	if err != nil {
		return err
	}
	if err := containerd.Await(ctx, func(context.Context) error { return m.ctr("version") }); err != nil {
		return err
	}
	for _, archive := range archives {
		if err := m.ctr("images", "import", archive); err != nil {
			return err
		}
	}
	return nil
}

// Freeze stops every process of a pod where it stands, as a stalled machine
// would, until Thaw.
func (m *Machine) Freeze(ctx context.Context, namespace, pod string) error {
	return m.eachContainer(ctx, namespace, pod, "pause")
}

// Thaw undoes Freeze.
func (m *Machine) Thaw(ctx context.Context, namespace, pod string) error {
	return m.eachContainer(ctx, namespace, pod, "resume")
}

func (m *Machine) eachContainer(ctx context.Context, namespace, name, verb string) error {
	pod, err := m.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(pod.Status.ContainerStatuses) == 0 {
		return fmt.Errorf("pod %s has no container yet", name)
	}
	for _, container := range pod.Status.ContainerStatuses {
		if err := m.ctr("tasks", verb, strings.TrimPrefix(container.ContainerID, "containerd://")); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) ctr(args ...string) error {
	cmd := m.command("ctr", append([]string{"--namespace=k8s.io", "--timeout=" + startTimeout.String()}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ctr %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}
