package kops

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A cluster is a node's running machines, as kops and Kubernetes report them.
type cluster struct{ *node }

func (n *node) cluster() cluster { return cluster{n} }

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// nodes lists the Nodes that match a selector, and does not wait long for an API that is down.
func (c cluster) nodes(ctx context.Context, selector string) ([]corev1.Node, error) {
	client, err := c.kubeconfig().client()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	found, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return found.Items, nil
}

// works reports whether the API answers and has a ready worker, so that there may be
// workloads to lose. The error says why it does not answer.
func (c cluster) works(ctx context.Context) (bool, error) {
	workers, err := c.nodes(ctx, "!"+controlPlaneLabel)
	return slices.ContainsFunc(workers, isReady), err
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// machines returns the machines of m's groups, by group. Those of no group are under "".
func (c cluster) machines(ctx context.Context, m *manifest) (map[string][]machine, error) {
	out, err := c.store().run(ctx, "get instances", c.apiFlags("--output=json")...)
	if err != nil {
		return nil, err
	}
	all, err := parseMachines(out)
	byGroup := map[string][]machine{}
	for _, one := range all {
		group := m.groupOf(one.InstanceGroup)
		byGroup[group] = append(byGroup[group], one)
	}
	return byGroup, unrecognised("get instances", err)
}

// staleGroups returns how many machines are out of date in each group. Unless cloudOnly
// is set it asks Kubernetes too, where Nodes are marked, and says whether it was missed.
func (c cluster) staleGroups(ctx context.Context, cloudOnly bool) (stale map[string]int, missed bool, err error) {
	var out string
	if !cloudOnly {
		out, err = c.store().run(ctx, "rolling-update cluster", c.apiFlags()...)
		missed = failedWith(err, "error listing nodes in cluster")
	}
	if cloudOnly || missed {
		out, err = c.store().run(ctx, "rolling-update cluster", "--cloudonly")
	}
	if err != nil {
		return nil, missed, err
	}
	stale, err = parseRoll(out)
	return stale, missed, unrecognised("rolling-update cluster", err)
}
