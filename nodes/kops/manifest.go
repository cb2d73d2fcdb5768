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
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	apiVersion   = "kops.k8s.io/v1alpha2"
	clusterLabel = "kops.k8s.io/cluster"
	groupLabel   = "kops.k8s.io/instancegroup"
)

// An object is plain data. Objects are shared, and so never modified.
type object = map[string]any

// A manifest is the objects of one cluster.
type manifest struct {
	cluster object
	groups  map[string]object
	sshKeys []string
	// addons are objects of other APIs, which kops installs in the cluster.
	addons []object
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
		m.addons = append(m.addons, o)
	case !strings.HasSuffix(version, "/v1alpha2"):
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
	return encodeObjects(slices.Concat(all, m.sshKeyObjects(), m.addons))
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

func roleOf(group object) role {
	switch strings.ToLower(text(group, "spec", "role")) {
	case "bastion":
		return bastion
	case "master", "controlplane", "control-plane":
		return controlPlane
	case "apiserver":
		return apiServer
	}
	return worker
}

func (r role) servesAPI() bool { return r == controlPlane || r == apiServer }

// groupOf returns the group that a cloud or Terraform resource is named after,
// or "". AWS has "workers.CLUSTER" and "a.masters.CLUSTER", GCE has
// "b-workers-CLUSTER" for zone b, and Terraform has hyphens for dots.
func (m *manifest) groupOf(resource string) string {
	name := hyphenate(strings.TrimPrefix(resource, "prefix_"))
	name = strings.TrimSuffix(name, "-"+hyphenate(nameOf(m.cluster)))
	candidates := []string{name, strings.TrimSuffix(name, "-masters"), strings.TrimSuffix(name, "-apiservers")}
	if text(m.cluster, "spec", "cloudProvider") == "gce" && len(name) > 2 && name[1] == '-' {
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

func nameOf(o object) string { return text(o, "metadata", "name") }

func at(o object, path ...string) any {
	value, _ := nodes.Values{Data: o}.Get(path...)
	return value
}

func text(o object, path ...string) string {
	s, _ := at(o, path...).(string)
	return s
}

func child(o object, path ...string) object {
	c, _ := at(o, path...).(object)
	return c
}

func objects(o object, path ...string) []object { return elements[object](at(o, path...)) }
func texts(o object, path ...string) []string   { return elements[string](at(o, path...)) }

func elements[T any](value any) []T {
	list, _ := value.([]any)
	var typed []T
	for _, element := range list {
		if t, ok := element.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

func list[T any](typed []T) []any {
	plain := make([]any, len(typed))
	for i, element := range typed {
		plain[i] = element
	}
	return plain
}

func with(o object, value any, path ...string) object { return data.With(o, path, value) }

func without(o object, path ...string) object {
	last := len(path) - 1
	parent := maps.Clone(child(o, path[:last]...))
	if _, ok := parent[path[last]]; !ok {
		return o
	}
	delete(parent, path[last])
	return with(o, parent, path[:last]...)
}
