package kops

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/internal/data"
)

const (
	apiVersion = "kops.k8s.io/v1alpha2"
	// otherAPIVersion is one that kops reads, and converts.
	otherAPIVersion = "kops.k8s.io/v1alpha3"
	clusterLabel    = "kops.k8s.io/cluster"
	groupLabel      = "kops.k8s.io/instancegroup"
)

// A manifest is the objects of one cluster.
type manifest struct {
	cluster object
	groups  map[string]object
	sshKeys []string
	// objects are of other APIs. kops installs them with its add-ons, or configures
	// a component from them, as it does from a KubeSchedulerConfiguration.
	objects []object
}

func parseManifest(text string) (*manifest, error) {
	m := &manifest{groups: map[string]object{}}
	documents := k8syaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = m.add(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
	if m.cluster == nil {
		return nil, errors.New("it has no Cluster")
	}
	return m, nil
}

func (m *manifest) add(document []byte) error {
	encoded, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		return err
	}
	var o object
	if err := data.Unmarshal(encoded, &o); err != nil {
		return errors.New("it is not a Kubernetes object")
	}
	kind, version := text(o, "kind"), text(o, "apiVersion")
	switch {
	case o == nil:
	case kind == "" || version == "":
		return errors.New("it has no kind or no apiVersion")
	case !strings.HasPrefix(version, "kops.k8s.io/") && !strings.HasPrefix(version, "kops/"):
		m.objects = append(m.objects, o)
	case !strings.HasSuffix(version, "/v1alpha2") && version != otherAPIVersion:
		return fmt.Errorf("its apiVersion is %s and not %s", version, apiVersion)
	case kind == "SSHCredential":
		m.sshKeys = append(m.sshKeys, strings.TrimSpace(text(o, "spec", "publicKey")))
	case kind == "Cluster" && m.cluster == nil:
		m.cluster = o
	case kind == "InstanceGroup" && m.groups[nameOf(o)] == nil && groupName.MatchString(nameOf(o)):
		m.groups[nameOf(o)] = o
	default:
		return fmt.Errorf("the %s named %q is repeated or unexpected", kind, nameOf(o))
	}
	return nil
}

func (m *manifest) clone() *manifest {
	c := *m
	c.groups = maps.Clone(m.groups)
	return &c
}

func (m *manifest) groupNames() []string { return slices.Sorted(maps.Keys(m.groups)) }
func (m *manifest) version() string      { return text(m.cluster, "spec", "kubernetesVersion") }
func (m *manifest) cloud() string        { return text(m.cluster, "spec", "cloudProvider") }
func (m *manifest) subnets() []object    { return objects(m.cluster, "spec", "subnets") }

// changedFrom returns the cluster and the groups that differ from old, which
// may be nil, in the order in which kops needs them.
func (m *manifest) changedFrom(old *manifest) []object {
	if old == nil {
		old = &manifest{}
	}
	var changed []object
	if !data.Equal(m.cluster, old.cluster) {
		changed = append(changed, m.cluster)
	}
	for _, name := range m.groupNames() {
		if !data.Equal(m.groups[name], old.groups[name]) {
			changed = append(changed, m.groups[name])
		}
	}
	return changed
}

func (m *manifest) sshKeyObjects() []object {
	var credentials []object
	for _, key := range m.sshKeys {
		credentials = append(credentials,
			newObject("SSHCredential", "admin", nameOf(m.cluster), object{"publicKey": key}))
	}
	return credentials
}

// export returns the manifest as `kops create -f` takes it.
func (m *manifest) export() (string, error) {
	var all []object
	for _, o := range m.changedFrom(nil) {
		all = append(all, withoutHistory(o))
	}
	return encodeObjects(slices.Concat(all, m.sshKeyObjects(), m.objects))
}

// runsEtcd reports whether the cluster's spec depends on a group.
func (m *manifest) runsEtcd(group string) bool {
	return slices.Contains(m.etcdGroups(), group)
}

func (m *manifest) etcdGroups() []string {
	var groups []string
	for _, etcd := range objects(m.cluster, "spec", "etcdClusters") {
		for _, member := range objects(etcd, "etcdMembers") {
			groups = append(groups, text(member, "instanceGroup"))
		}
	}
	return groups
}

// A role is what a group's machines do. Roles are rolled in this order.
type role int

const (
	bastion role = iota
	controlPlane
	apiServer
	worker
)

// splitRoles are those of machines that each run one part of the control plane.
func splitRoles() []string { return []string{"etcd", "scheduler", "kubecontrollermanager"} }

func roleOf(group object) role {
	switch name := strings.ToLower(text(group, "spec", "role")); {
	case name == "bastion":
		return bastion
	case slices.Contains(append(splitRoles(), "master", "controlplane", "control-plane"), name):
		return controlPlane
	case name == "apiserver":
		return apiServer
	}
	return worker
}

// upgradesFirst reports whether machines must run a new version before any worker does.
func (r role) upgradesFirst() bool { return r == controlPlane || r == apiServer }

func anyRole(role) bool { return true }

func isKarpenter(group object) bool { return text(group, "spec", "manager") == "Karpenter" }

// groupOf returns the group that a cloud or Terraform resource is named after,
// or "". AWS has "workers.CLUSTER" and "a.masters.CLUSTER", GCE has
// "b-workers-CLUSTER" for zone b, and Terraform has hyphens for dots.
func (m *manifest) groupOf(resource string) string {
	name := hyphenate(strings.TrimPrefix(resource, "prefix_"))
	name = strings.TrimSuffix(name, "-"+hyphenate(nameOf(m.cluster)))
	candidates := []string{name, strings.TrimSuffix(name, "-masters"), strings.TrimSuffix(name, "-apiservers")}
	if m.cloud() == "gce" && len(name) > 2 && name[1] == '-' {
		candidates = append(candidates, name[2:])
	}
	for _, candidate := range candidates {
		for _, group := range m.groupNames() {
			if hyphenate(group) == candidate {
				return group
			}
		}
	}
	return ""
}

func hyphenate(name string) string { return strings.ReplaceAll(name, ".", "-") }

// newObject makes an object. Its cluster is empty for the Cluster itself.
func newObject(kind, name, cluster string, spec object) object {
	metadata := object{"name": name}
	if cluster != "" {
		metadata["labels"] = object{clusterLabel: cluster}
	}
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec}
}

func withoutHistory(o object) object {
	return without(without(o, "metadata", "creationTimestamp"), "metadata", "generation")
}

func encodeObjects(all []object) (string, error) {
	var documents []string
	for _, o := range all {
		document, err := yaml.Marshal(o)
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n"), nil
}
