package kops

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/drain"
)

// drain evicts the pods of some groups of m, as far as their disruption budgets
// allow. `kops delete instancegroup` would stop the machines under them.
func (c cluster) drain(ctx context.Context, m *manifest, groups []string) error {
	client, err := c.kubeconfig().client()
	if err != nil {
		return err
	}
	log := cmp.Or(c.req.Log, io.Discard)
	helper := &drain.Helper{
		Ctx: ctx, Client: client, Out: log, ErrOut: log,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1,
		Timeout: duration(cmp.Or(c.in.RollingUpdate.DrainTimeout, "15m")),
		// A machine that is dead never confirms that its pods have ended.
		SkipWaitForDeleteTimeoutSeconds: 600,
	}
	members, err := c.members(ctx, client, m, groups)
	if err != nil {
		return err
	}
	// All are closed first, so that no pod moves to a machine that goes next.
	for _, node := range members {
		if err := drain.RunCordonOrUncordon(helper, &node, true); err != nil {
			return fmt.Errorf("cordoning %s: %w", node.Name, err)
		}
	}
	for _, node := range members {
		c.progress("draining %s of instance group %s", node.Name, node.Labels[groupLabel])
		err := drain.RunNodeDrain(helper, node.Name)
		if strict := c.in.RollingUpdate.FailOnDrainError; err != nil && (strict == nil || *strict || ctx.Err() != nil) {
			return fmt.Errorf("draining %s (its instance group is not deleted, and stays cordoned): %w", node.Name, err)
		}
	}
	return nil
}

// members returns the Nodes of some groups, each labelled with its own. kops
// knows which they are even where they lack the label.
func (c cluster) members(
	ctx context.Context, client kubernetes.Interface, m *manifest, groups []string,
) ([]corev1.Node, error) {
	out, err := c.store().run(ctx, "get instances", c.apiFlags("--output=json")...)
	if err != nil {
		return nil, err
	}
	machines, err := parseMachines(out)
	if err != nil {
		return nil, unrecognised("get instances", err)
	}
	all, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the machines to drain: %w", err)
	}
	var members []corev1.Node
	for _, node := range all.Items {
		if i := slices.IndexFunc(machines, func(m machine) bool { return m.NodeName == node.Name }); i >= 0 {
			metav1.SetMetaDataLabel(&node.ObjectMeta, groupLabel,
				cmp.Or(m.groupOf(machines[i].InstanceGroup), node.Labels[groupLabel]))
		}
		if slices.Contains(groups, node.Labels[groupLabel]) {
			members = append(members, node)
		}
	}
	return members, nil
}
