package aws

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	groupLabel   = "kops.k8s.io/instancegroup"
	controlPlane = "control-plane"
)

// syncNodes gives the cluster one Node for each machine.
func (s *standIn) syncNodes(ctx context.Context, machines []Machine) error {
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(s.joined)) {
		if !slices.ContainsFunc(machines, func(m Machine) bool { return m.ID == id }) {
			errs = append(errs, s.leave(ctx, s.joined[id]))
		}
	}
	for _, m := range machines {
		if _, joined := s.joined[m.ID]; !joined && m.role() != "bastion" {
			errs = append(errs, s.join(ctx, m))
		}
	}
	return errors.Join(errs...)
}

// join starts a machine at the version that its group's configuration in the
// state store names at that moment, as a real one does.
func (s *standIn) join(ctx context.Context, m Machine) error {
	content, err := s.account.ReadState(ctx, s.name, "igconfig/"+m.role()+"/"+m.Group()+"/nodeupconfig.yaml")
	if err != nil {
		return err
	}
	var config struct{ KubernetesVersion string }
	if err := yaml.Unmarshal(content, &config); err != nil {
		return err
	}
	node := newNode(m, config.KubernetesVersion)
	if _, err := s.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if m.role() == controlPlane {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			_, err := s.client.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, staticPod(program, m.ID), metav1.CreateOptions{})
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
		}
	}
	s.joined[m.ID] = m
	s.note("joined %s %s", m.Group(), config.KubernetesVersion)
	return nil
}

func newNode(m Machine, version string) *corev1.Node {
	role := "node-role.kubernetes.io/" + m.role()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.ID, Labels: map[string]string{
			role: "", groupLabel: m.Group(), corev1.LabelArchStable: "amd64",
			corev1.LabelHostname: m.ID, corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: m.Zone,
		}},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + m.Zone + "/" + m.ID},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v" + version},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if m.role() == controlPlane {
		node.Spec.Taints = []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}
	}
	return node
}

// staticPod is what kops's validation looks for on each control-plane machine.
func staticPod(program, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        program + "-" + node,
			Labels:      map[string]string{"k8s-app": program},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: program},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: program, Image: program}}},
	}
}

// leave removes a machine's Node and pods, and notes how many were not drained.
func (s *standIn) leave(ctx context.Context, m Machine) error {
	pods, err := s.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.ID})
	if err != nil {
		return err
	}
	if err := s.client.CoreV1().Nodes().Delete(ctx, m.ID, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	lost := 0
	for _, pod := range pods.Items {
		if pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
			lost++
		}
		if err := s.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	delete(s.joined, m.ID)
	s.note("left %s with %d pods", m.Group(), lost)
	return nil
}
