package kudocontroller

import (
	"context"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const namesShown = 5

// PlanDelete lists the installation's objects. Instances are only a warning, since
// they may be those of nodes that go first.
func (d *driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	return d.ListDeletion(ctx, req, func(target *kind.Target[memo]) (*nodes.Plan, error) {
		deletion, err := newSet(target.Cluster, req).PlanDeletion(ctx, target.Recorded.inventory())
		if err != nil {
			return nil, err
		}
		plan := &nodes.Plan{Changes: deletion.Changes()}
		names, err := strandedInstances(ctx, target.Cluster, deletion, func(instance metav1.Object) bool {
			return instance.GetLabels()[kube.EnvironmentKey] != kube.LabelValue(req.Environment) &&
				len(instance.GetOwnerReferences()) == 0
		})
		if names != "" {
			plan.Warnings = []string{"KUDO is not removed while Instances exist, " +
				"and some are not this environment's: " + names}
		}
		return plan, err
	})
}

// Delete removes the installation, unless an Instance still needs it.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	target, err := d.OpenRecorded(ctx, req)
	if target == nil {
		return err
	}
	deletion, err := newSet(target.Cluster, req).PrepareDeletion(ctx, target.Recorded.inventory())
	if err != nil {
		return err
	}
	names, err := strandedInstances(ctx, target.Cluster, deletion, func(metav1.Object) bool { return true })
	if err != nil {
		return err
	}
	if names != "" {
		return nodes.Refuse(nil, "KUDO is not removed while Instances exist (%s): "+
			"delete them first, or set onDelete: \"keep\"", names)
	}
	defer target.Cluster.Discovery.Invalidate()
	return deletion.Run(ctx)
}

// strandedInstances names the first few Instances that count, and that a deletion would
// leave without a controller.
func strandedInstances(
	ctx context.Context, cluster *kube.Cluster, deletion *objects.Deletion, counts func(metav1.Object) bool,
) (string, error) {
	if len(deletion.Destroyed()) == 0 {
		return "", nil
	}
	gvk := kudoapi.SchemeGroupVersion.WithKind("Instance")
	instances, err := cluster.ListMetadata(ctx, gvk, "", metav1.ListOptions{})
	var names []string
	for _, instance := range instances {
		if counts(instance) {
			names = append(names, instance.GetNamespace()+"/"+instance.GetName())
		}
	}
	if len(names) > namesShown {
		names = append(names[:namesShown], "…")
	}
	return strings.Join(names, ", "), err
}
