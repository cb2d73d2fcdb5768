package kudo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// liveOutputs names the outputs that are read from an Instance's objects.
func liveOutputs() []string {
	return []string{"configMaps", "deployments", "hosts", "pods", "pvcs", "services", "statefulSets"}
}

// objects are what KUDO made for an Instance and its children. The API server
// lists each kind by name.
type objects struct {
	instance     *kudoapi.Instance
	statefulSets *appsv1.StatefulSetList
	deployments  *appsv1.DeploymentList
	services     *corev1.ServiceList
	configMaps   *corev1.ConfigMapList
	claims       *corev1.PersistentVolumeClaimList
	pods         *corev1.PodList
}

// observe takes one round trip, as it lies between a node and its dependents.
func (n *node) observe(ctx context.Context, live family) (*objects, error) {
	found := &objects{instance: live[0]}
	all, own := metav1.ListOptions{LabelSelector: selector(live.names()...)}, metav1.ListOptions{LabelSelector: selector(n.memo.Name)}
	apps, core, namespace := n.cluster.Typed.AppsV1(), n.cluster.Typed.CoreV1(), n.memo.Namespace
	var group errgroup.Group
	group.Go(func() (err error) { found.statefulSets, err = apps.StatefulSets(namespace).List(ctx, all); return err })
	group.Go(func() (err error) { found.deployments, err = apps.Deployments(namespace).List(ctx, all); return err })
	group.Go(func() (err error) { found.services, err = core.Services(namespace).List(ctx, own); return err })
	group.Go(func() (err error) { found.configMaps, err = core.ConfigMaps(namespace).List(ctx, own); return err })
	group.Go(func() (err error) {
		found.claims, err = core.PersistentVolumeClaims(namespace).List(ctx, own)
		return err
	})
	group.Go(func() (err error) { found.pods, err = core.Pods(namespace).List(ctx, own); return err })
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("listing the objects of %s: %w", n.title(), err)
	}
	return found, nil
}

// counts reports whether an object belongs in the Instance's outputs.
func (o *objects) counts(meta metav1.ObjectMeta) bool {
	return meta.DeletionTimestamp == nil && meta.Labels[kudolabels.InstanceLabel] == o.instance.Name
}

type fields = map[string]any

// workloads names StatefulSets' pods from their specs: a list of pods would
// include those of Jobs, and miss one that is being replaced.
func (o *objects) workloads() fields {
	hosts, pods, sets, deployments := []string{}, []string{}, fields{}, fields{}
	for _, set := range o.statefulSets.Items {
		if !o.counts(set.ObjectMeta) {
			continue
		}
		first, replicas := len(hosts), ptr.Deref(set.Spec.Replicas, 1)
		for i := range replicas {
			pod := fmt.Sprintf("%s-%d", set.Name, ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start+i)
			pods = append(pods, pod)
			if set.Spec.ServiceName != "" {
				hosts = append(hosts, pod+"."+set.Spec.ServiceName)
			}
		}
		sets[set.Name] = fields{"name": set.Name, "replicas": replicas, "serviceName": set.Spec.ServiceName, "hosts": slices.Clone(hosts[first:])}
	}
	for _, deployment := range o.deployments.Items {
		if o.counts(deployment.ObjectMeta) {
			deployments[deployment.Name] = fields{"name": deployment.Name, "replicas": ptr.Deref(deployment.Spec.Replicas, 1)}
		}
	}
	for _, pod := range o.pods.Items {
		if o.counts(pod.ObjectMeta) && isOfReplicaSet(pod) && pod.Status.Phase == corev1.PodRunning {
			pods = append(pods, pod.Name)
		}
	}
	return fields{"hosts": hosts, "pods": pods, "statefulSets": sets, "deployments": deployments}
}

func isOfReplicaSet(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && owner.Kind == "ReplicaSet"
}

func serviceOutput(service corev1.Service) fields {
	ports, addresses := fields{}, []string{}
	for _, port := range service.Spec.Ports {
		if port.Name == "" {
			port.Name = strconv.Itoa(int(port.Port))
		}
		ports[port.Name] = port.Port
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.Hostname != "" {
			ingress.IP = ingress.Hostname
		}
		addresses = append(addresses, ingress.IP)
	}
	return fields{
		"name": service.Name, "host": service.Name + "." + service.Namespace + ".svc", "type": service.Spec.Type,
		"clusterIP": service.Spec.ClusterIP, "ports": ports, "loadBalancer": addresses,
	}
}

func (o *objects) outputs() fields {
	outputs, services, configMaps, claims := o.workloads(), fields{}, fields{}, fields{}
	for _, service := range o.services.Items {
		if o.counts(service.ObjectMeta) {
			services[service.Name] = serviceOutput(service)
		}
	}
	for _, configMap := range o.configMaps.Items {
		if configMap.Data == nil {
			configMap.Data = map[string]string{}
		}
		if o.counts(configMap.ObjectMeta) {
			configMaps[configMap.Name] = fields{"name": configMap.Name, "data": configMap.Data}
		}
	}
	for _, claim := range o.claims.Items {
		if o.counts(claim.ObjectMeta) {
			claims[claim.Name] = fields{"name": claim.Name, "volume": claim.Spec.VolumeName, "size": claim.Spec.Resources.Requests.Storage().String()}
		}
	}
	outputs["services"], outputs["configMaps"], outputs["pvcs"] = services, configMaps, claims
	return outputs
}

// specOutputs are the outputs that follow from an Instance's spec.
func (n *node) specOutputs(spec *kudoapi.OperatorVersionSpec, given map[string]string) nodes.Values {
	parameters := fields{}
	for name, value := range kudopkg.Effective(spec, given) {
		parameters[name] = value
	}
	outputs := nodes.Values{Data: fields{
		"parameters":      parameters,
		"operatorVersion": kudoapi.OperatorVersionName(spec.Operator.Name, spec.AppVersion, spec.Version),
	}}
	for _, name := range n.memo.Secret {
		// A former secret's place may have been taken by a default or a plain value.
		_, inFile := n.inputs.Parameters[name]
		if _, kept := given[name]; kept && (!inFile || n.req.Inputs.IsSecret("parameters", name)) {
			outputs.Secret = append(outputs.Secret, nodes.Path{"parameters", name})
		}
	}
	return outputs
}

func (p *planner) plannedOutputs() nodes.Values {
	outputs := p.specOutputs(&p.root().Spec, p.parameters)
	for _, name := range liveOutputs() {
		outputs.Unknown = append(outputs.Unknown, nodes.Path{name})
	}
	return outputs
}

func (n *node) outputs(found *objects, spec *kudoapi.OperatorVersionSpec, given map[string]string) (nodes.Values, error) {
	outputs := n.specOutputs(spec, given)
	live, err := data.Plain(found.outputs())
	for name, value := range live {
		outputs.Data[name] = value
	}
	if len(outputs.Secret) > 0 {
		public := publicTexts(spec, given, n.memo.Secret)
		for _, configMap := range found.configMaps.Items {
			outputs.Secret = append(outputs.Secret, secretEntries(&configMap, public)...)
		}
	}
	return outputs, err
}

// publicTexts returns the templates and the parameters that are not secret.
func publicTexts(spec *kudoapi.OperatorVersionSpec, given map[string]string, secret []string) []string {
	texts := slices.Collect(maps.Values(spec.Templates))
	for name, value := range kudopkg.Effective(spec, given) {
		if !slices.Contains(secret, name) {
			texts = append(texts, value)
		}
	}
	return texts
}

// secretEntries lists what a template may have rendered from a secret parameter, in
// any encoding: all that is not copied from a public text. Secret values are masked
// in every message, so a plain word must not count as one.
func secretEntries(configMap *corev1.ConfigMap, public []string) []nodes.Path {
	isPublic := func(text string) bool {
		return slices.ContainsFunc(public, func(source string) bool { return strings.Contains(source, text) })
	}
	var paths []nodes.Path
	entries := nodes.Path{"configMaps", configMap.Name, "data"}
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if !isPublic(key) {
			return []nodes.Path{entries}
		}
		if !isPublic(configMap.Data[key]) {
			paths = append(paths, data.Below(entries, key))
		}
	}
	return paths
}
