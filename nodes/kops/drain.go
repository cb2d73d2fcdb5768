package kops

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"

	"github.com/orchestrate/orchestrate/internal/await"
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
		// Without it, an eviction that a budget forbids is tried again at once.
		EvictErrorRetryDelay: 5 * time.Second,
		// A machine that is dead never confirms that its pods have ended.
		SkipWaitForDeleteTimeoutSeconds: 600,
	}
	// An autoscaler may grow a leaving group for the very pods that are evicted.
	for drained := map[string]bool{}; ; {
		members, err := c.members(ctx, m, groups)
		if members = slices.DeleteFunc(members, func(node corev1.Node) bool { return drained[node.Name] }); len(members) == 0 {
			return err
		}
		if err := c.drainAll(ctx, helper, members); err != nil {
			return err
		}
		for _, node := range members {
			drained[node.Name] = true
		}
		// Load balancers and the pods' successors get the time that a roll gives them.
		if !await.Sleep(ctx, duration(cmp.Or(c.in.RollingUpdate.PostDrainDelay, "5s"))) {
			return context.Cause(ctx)
		}
	}
}

func (c cluster) drainAll(ctx context.Context, helper *drain.Helper, members []corev1.Node) error {
	// All are closed first, so that no pod moves to a machine that goes next.
	const closed = `{"spec": {"unschedulable": true}, "metadata": {"labels": {"` + corev1.LabelNodeExcludeBalancers + `": ""}}}`
	for _, node := range members {
		_, err := helper.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, []byte(closed), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cordoning %s: %w", node.Name, err)
		}
	}
	for _, node := range members {
		c.progress("draining %s of instance group %s", node.Name, node.Labels[groupLabel])
		if err := drain.RunNodeDrain(helper, node.Name); err != nil && (c.in.RollingUpdate.insistsOnDrain() || ctx.Err() != nil) {
			return fmt.Errorf("draining %s (its instance group is not deleted, and stays cordoned): %w", node.Name, err)
		}
	}
	return nil
}

// members returns the Nodes of some groups, each labelled with its own. kops
// knows which they are even where they lack the label.
func (c cluster) members(ctx context.Context, m *manifest, groups []string) ([]corev1.Node, error) {
	machines, err := c.machines(ctx, m)
	if err != nil {
		return nil, err
	}
	all, err := c.nodes(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("listing the machines to drain: %w", err)
	}
	var members []corev1.Node
	for _, node := range all {
		for _, group := range groups {
			if slices.ContainsFunc(machines[group], func(m machine) bool { return m.NodeName == node.Name }) {
				metav1.SetMetaDataLabel(&node.ObjectMeta, groupLabel, group)
			}
		}
		if slices.Contains(groups, node.Labels[groupLabel]) {
			members = append(members, node)
		}
	}
	return members, nil
}
