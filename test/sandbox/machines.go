package sandbox

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StateLabel holds its pod in a state until the label changes: "pending",
// "imagepull", "crashloop", "failed" (which is final) or "ready". Without the
// label, an image called sandbox/STATE does the same.
const StateLabel = "sandbox/state"

// nodeCount leaves room for five replicas that must each have their own host.
const nodeCount = 5

//go:embed stages.yaml.tmpl
var stagesTemplate string

// kwokStages returns kwok's configuration: how nodes and pods behave.
func kwokStages(kubeletPort int) ([]byte, error) {
	type fault struct{ State, Phase, Reason, Message string }
	stages, err := template.New("stages").Delims("<%", "%>").Parse(stagesTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = stages.Execute(&out, map[string]any{
		"KubeletPort": kubeletPort,
		"State": `.metadata.labels["` + StateLabel + `"] // ` +
			`([.spec.containers[].image | capture("sandbox/(?<state>[a-z]+)").state][0]) // "ready"`,
		"Faults": []fault{
			{"pending", "Pending", "ContainerCreating", ""},
			{"imagepull", "Pending", "ImagePullBackOff", "Back-off pulling image"},
			{"crashloop", "Running", "CrashLoopBackOff", "back-off restarting failed container"},
		},
	})
	return out.Bytes(), err
}

// ensureNodes creates the nodes, and fails until kwok has made them all Ready.
func (c *Cluster) ensureNodes(ctx context.Context) error {
	var waiting []string
	for i := range nodeCount {
		name := fmt.Sprintf("node-%d", i)
		node, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			node, err = c.client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
				Name:   name,
				Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
			}}, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if node.Status.Phase != corev1.NodeRunning {
			waiting = append(waiting, name)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("not ready: %v", waiting)
	}
	return nil
}
