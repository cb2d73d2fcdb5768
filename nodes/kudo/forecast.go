package kudo

import (
	"context"
	"fmt"
	"maps"
	"slices"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// mostReplicas keeps a mistyped count from filling our memory with host names.
const mostReplicas = 10_000

// isForeseeable reports whether it is certain which plans run, and of which package. A retry
// is left out if another step makes up for it.
func (p *planner) isForeseeable() bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool { return s.version != "" }) &&
		!slices.ContainsFunc(p.live, func(instance *kudoapi.Instance) bool { return len(p.unfinished(instance)) > 0 })
}

// forecast adds the outputs that are certain although plans are going to run. A doubt
// is never an error: the outputs stay unknown, and whoever reads them is told why.
func (p *planner) forecast(ctx context.Context, found *objects) {
	certain, doubt := p.certainOutputs(ctx, found)
	if doubt != nil {
		if slices.ContainsFunc(p.req.Wanted, nodes.Path{"hosts"}.Overlaps) {
			p.plan.Notes = append(p.plan.Notes, "hosts is known only after apply: "+doubt.Error())
		}
		return
	}
	maps.Copy(p.plan.Outputs.Data, certain)
	p.plan.Outputs.Unknown = slices.DeleteFunc(p.plan.Outputs.Unknown, func(path nodes.Path) bool { return certain[path[0]] != nil })
}

// certainOutputs renders the steps' plans twice. With the Instance's present parameters they
// must give the StatefulSets that it has, or else more than the templates decides those.
func (p *planner) certainOutputs(ctx context.Context, found *objects) (fields, error) {
	now, next := newRehearsal(found), newRehearsal(found)
	spec := found.instance.Spec.DeepCopy()
	for _, s := range p.steps {
		if s.edit(spec); s.plan == "" || p.subject(s) != p.memo.Name {
			continue
		}
		instance := kudopkg.Instance{Name: p.memo.Name, Namespace: p.memo.Namespace, Parameters: spec.Parameters}
		if err := next.play(p.root(), s.plan, instance); err != nil {
			return nil, err
		}
		instance.Parameters = found.instance.Spec.Parameters
		if err := now.play(p.root(), s.plan, instance); err != nil {
			return nil, err
		}
	}
	after := *found
	after.statefulSets = found.statefulSets.DeepCopy()
	for i := range after.statefulSets.Items {
		set := &after.statefulSets.Items[i]
		if !found.counts(set.ObjectMeta) {
			continue
		}
		if replicas, applied := now.replicas[set.Name]; applied && replicas != ptr.Deref(set.Spec.Replicas, 1) {
			return nil, fmt.Errorf("StatefulSet %s does not have the replicas that its template gives it", set.Name)
		}
		if replicas, applied := next.replicas[set.Name]; applied {
			set.Spec.Replicas = &replicas
		}
		if err := p.checkScale(ctx, set); err != nil {
			return nil, err
		}
	}
	outputs, err := data.Plain(after.outputs())
	maps.DeleteFunc(outputs, func(name string, _ any) bool { return !next.decides(name) })
	return outputs, err
}

// checkScale fails unless the cluster will leave a StatefulSet at its number of replicas.
func (p *planner) checkScale(ctx context.Context, set *appsv1.StatefulSet) error {
	if !metav1.IsControlledBy(set, p.live[0]) {
		return fmt.Errorf("StatefulSet %s is not controlled by the Instance", set.Name)
	}
	scalers, err := p.cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(set.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("looking for autoscalers: %w", err)
	}
	for _, scaler := range scalers.Items {
		if target := scaler.Spec.ScaleTargetRef; target.Kind == "StatefulSet" && target.Name == set.Name {
			return fmt.Errorf("HorizontalPodAutoscaler %s scales StatefulSet %s", scaler.Name, set.Name)
		}
	}
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	admitted, err := p.cluster.Typed.AppsV1().StatefulSets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: kube.Manager})
	switch {
	case err != nil:
		return fmt.Errorf("trying to scale StatefulSet %s in a dry run: %w", set.Name, err)
	case ptr.Deref(admitted.Spec.Replicas, 1) != replicas:
		return fmt.Errorf("the cluster's admission control changes the replicas of StatefulSet %s", set.Name)
	}
	return nil
}
