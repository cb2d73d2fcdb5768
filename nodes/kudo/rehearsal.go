package kudo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
)

// A rehearsal works out, from templates alone, what plans do to an Instance's objects. It
// follows StatefulSets only as long as nothing but their number of replicas changes their
// hosts, and gives up with an error otherwise.
type rehearsal struct {
	found *objects
	// replicas holds the last number given to each StatefulSet that was applied.
	replicas map[string]int32
	// changesServices is set unless the output "services" certainly stays as it is.
	changesServices bool
	// hasReplicaSets is set if pods may have random names.
	hasReplicaSets bool
}

func newRehearsal(found *objects) *rehearsal {
	r := &rehearsal{found: found, replicas: map[string]int32{}}
	r.hasReplicaSets = len(found.deployments.Items) > 0 || slices.ContainsFunc(found.pods.Items, isOfReplicaSet)
	// A load balancer gets its address in its own time.
	r.changesServices = slices.ContainsFunc(found.services.Items, func(service corev1.Service) bool {
		return service.Spec.Type == corev1.ServiceTypeLoadBalancer
	})
	return r
}

// decides reports whether the rehearsal settles an output.
func (r *rehearsal) decides(output string) bool {
	switch output {
	case "hosts", "statefulSets":
		return true
	case "pods", "deployments":
		return !r.hasReplicaSets
	case "services":
		return !r.changesServices
	}
	return false
}

func (r *rehearsal) play(pkg *kudopkg.Package, plan string, instance kudopkg.Instance) error {
	effects, err := pkg.Effects(plan, instance)
	if err != nil {
		return err
	}
	positions := map[string]int{}
	for _, effect := range effects {
		name := effect.GetName()
		before := r.replicas[name]
		if err := r.take(effect); err != nil {
			return fmt.Errorf("plan %s %w", plan, err)
		}
		if !kube.RefOf(effect.Unstructured).Is("apps", "StatefulSet") {
			continue
		}
		if position, again := positions[name]; again && before != r.replicas[name] && (position == effect.Position || !pkg.IsSerial(plan)) {
			return fmt.Errorf("plan %s gives a StatefulSet two sizes, in no fixed order", plan)
		}
		positions[name] = effect.Position
	}
	return nil
}

// take names in its errors only objects that exist, since a new name may hold a secret.
func (r *rehearsal) take(effect kudopkg.Effect) error {
	switch ref := kube.RefOf(effect.Unstructured); {
	case ref.Is("apps", "StatefulSet"):
		return r.takeStatefulSet(effect)
	case ref.Is("", "Service"):
		r.changesServices = r.changesServices || !r.keepsService(effect)
	case effect.Deletes:
	case !scheme.Scheme.IsGroupRegistered(ref.GVK().Group) && !ref.IsCRD():
		return fmt.Errorf("applies the custom resource %s, whose controller may make any object", ref.Kind)
	case ref.Kind == "Deployment", ref.Kind == "ReplicaSet":
		r.hasReplicaSets = true
	case ref.Kind == "HorizontalPodAutoscaler" && textAt(effect, "spec", "scaleTargetRef", "kind") == "StatefulSet":
		return errors.New("applies a HorizontalPodAutoscaler for a StatefulSet")
	case ref.Kind == "Job" && hasAccount(effect, "spec", "template", "spec"), ref.Kind == "Pod" && hasAccount(effect, "spec"):
		return fmt.Errorf("runs a %s with a service account, which may change any object", ref.Kind)
	}
	return nil
}

func textAt(effect kudopkg.Effect, path ...string) string {
	text, _, _ := unstructured.NestedString(effect.Object, path...)
	return text
}

// hasAccount reports whether the pod spec at a path is given credentials of its own.
func hasAccount(effect kudopkg.Effect, path ...string) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(effect.Object, path...)
	pod, _ := field.(fields)
	return (pod["serviceAccountName"] != nil || pod["serviceAccount"] != nil) && pod["automountServiceAccountToken"] != false
}

// takeStatefulSet ignores spec.ordinals, which is newer than KUDO, and which KUDO drops.
func (r *rehearsal) takeStatefulSet(effect kudopkg.Effect) error {
	sets := r.found.statefulSets.Items
	i := slices.IndexFunc(sets, func(set appsv1.StatefulSet) bool { return set.Name == effect.GetName() })
	replicas, given, _ := unstructured.NestedInt64(effect.Object, "spec", "replicas")
	switch {
	case i < 0 && effect.Deletes:
		return nil
	case i < 0 || !r.found.counts(sets[i].ObjectMeta):
		return errors.New("makes a new StatefulSet")
	case effect.Deletes:
		return fmt.Errorf("deletes StatefulSet %s", sets[i].Name)
	case textAt(effect, "spec", "serviceName") != sets[i].Spec.ServiceName:
		return fmt.Errorf("gives StatefulSet %s another serviceName", sets[i].Name)
	case !given || replicas < 0 || replicas > mostReplicas:
		return fmt.Errorf("does not give StatefulSet %s from 0 to %d replicas", sets[i].Name, mostReplicas)
	}
	r.replicas[sets[i].Name] = int32(replicas)
	return nil
}

// keepsService reports whether an effect leaves the Services' outputs as they are.
func (r *rehearsal) keepsService(effect kudopkg.Effect) bool {
	services := r.found.services.Items
	i := slices.IndexFunc(services, func(service corev1.Service) bool { return service.Name == effect.GetName() })
	if i < 0 || effect.Deletes {
		return i < 0 && effect.Deletes
	}
	var rendered corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(effect.Object, &rendered) != nil {
		return false
	}
	live := services[i]
	rendered.Namespace = live.Namespace
	rendered.Spec.Type = cmp.Or(rendered.Spec.Type, corev1.ServiceTypeClusterIP)
	rendered.Spec.ClusterIP = cmp.Or(rendered.Spec.ClusterIP, live.Spec.ClusterIP)
	return r.found.counts(live.ObjectMeta) && data.Text(serviceOutput(rendered)) == data.Text(serviceOutput(live))
}
