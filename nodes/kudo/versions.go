package kudo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// A shelf stands for the Operators and OperatorVersions of one namespace, which
// the nodes there share.
type shelf struct {
	// inUse is held for reading from the install of a version until an Instance
	// refers to it, and for writing by a sweep.
	inUse sync.RWMutex
	// wanted maps a version's name to the first wish for it in this command.
	wanted sync.Map
}

type wish struct {
	node string
	spec *kudoapi.OperatorVersionSpec
}

func (n *node) shelf() *shelf {
	found, _ := n.shelves.LoadOrStore(n.memo.Cluster.UID+"/"+n.memo.Namespace, &shelf{})
	return found.(*shelf)
}

type versionState int

const (
	versionSame versionState = iota
	versionAbsent
	versionDiffers
)

func sameSpec(a, b *kudoapi.OperatorVersionSpec) bool { return equality.Semantic.DeepEqual(a, b) }

// compareVersions says how each package stands to the OperatorVersion of its
// name, and refuses to overwrite one that others rely on.
func (p *planner) compareVersions(ctx context.Context) (map[string]versionState, error) {
	states := map[string]versionState{}
	for _, pkg := range p.packages {
		name := pkg.VersionName()
		if err := p.wishFor(pkg); err != nil {
			return nil, err
		}
		live, err := p.running, error(nil)
		if live == nil || live.Name != name {
			live, err = p.versions().get(ctx, name)
		}
		switch {
		case err != nil:
			return nil, err
		case live == nil:
			states[name] = versionAbsent
		case sameSpec(&live.Spec, &pkg.Spec):
			states[name] = versionSame
		default:
			states[name] = versionDiffers
			if err := p.mayOverwrite(ctx, live); err != nil {
				return nil, err
			}
		}
	}
	return states, nil
}

func (p *planner) wishFor(pkg *kudopkg.Package) error {
	if p.req.Recorded {
		return nil
	}
	found, _ := p.shelf().wanted.LoadOrStore(pkg.VersionName(), wish{p.req.Node, &pkg.Spec})
	if first := found.(wish); first.node != p.req.Node && !sameSpec(first.spec, &pkg.Spec) {
		return nodes.Refuse(nodes.Path{"operator"},
			"node %q has a different package that is also called %s, in the same namespace: give one of them another operatorVersion",
			first.node, pkg.VersionName())
	}
	return nil
}

func (n *node) inEnvironment(object metav1.Object) bool {
	return object.GetLabels()[kube.EnvironmentKey] == kube.LabelValue(n.req.Environment)
}

// mayOverwrite allows it for a version that is this environment's alone.
func (n *node) mayOverwrite(ctx context.Context, version *kudoapi.OperatorVersion) error {
	instances, err := n.allInstances(ctx)
	if err != nil {
		return err
	}
	ours := n.inEnvironment(version)
	for _, instance := range instances {
		if !uses(instance, version) {
			continue
		}
		root := rootOf(instance, instances)
		if !n.inEnvironment(root) && (root.Namespace != n.memo.Namespace || root.Name != n.memo.Name) {
			return nodes.Refuse(nodes.Path{"operator"},
				"OperatorVersion %s differs from the package, and Instance %s/%s, which is not this environment's, uses it: give the package another operatorVersion",
				version.Name, instance.Namespace, instance.Name)
		}
		ours = true
	}
	if !ours {
		return nodes.Refuse(nodes.Path{"operator"},
			"OperatorVersion %s/%s differs from the package and is not this environment's: delete it, or give the package another operatorVersion",
			version.Namespace, version.Name)
	}
	return nil
}

func uses(instance *kudoapi.Instance, version *kudoapi.OperatorVersion) bool {
	return instance.Spec.OperatorVersion.Name == version.Name && instance.OperatorVersionNamespace() == version.Namespace
}

func rootOf(instance *kudoapi.Instance, all []*kudoapi.Instance) *kudoapi.Instance {
	for range all {
		parent := slices.IndexFunc(all, func(other *kudoapi.Instance) bool {
			return slices.ContainsFunc(instance.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == other.UID })
		})
		if parent < 0 {
			break
		}
		instance = all[parent]
	}
	return instance
}

// allInstances looks beyond the namespace if it may, as an Instance can use
// another namespace's version.
func (n *node) allInstances(ctx context.Context) ([]*kudoapi.Instance, error) {
	instances, err := apiOf[kudoapi.Instance](n.cluster, "Instance", metav1.NamespaceAll).list(ctx)
	if apierrors.IsForbidden(err) {
		return n.instances().list(ctx)
	}
	return instances, err
}

// install makes the cluster hold the packages.
func (n *node) install(ctx context.Context, packages []*kudopkg.Package) error {
	for _, pkg := range packages {
		if err := n.installOperator(ctx, pkg); err != nil {
			return err
		}
		version, err := n.versions().get(ctx, pkg.VersionName())
		switch {
		case err != nil:
			return err
		case version == nil:
			version = &kudoapi.OperatorVersion{ObjectMeta: metav1.ObjectMeta{Name: pkg.VersionName()}}
			kube.OwnerOf(n.req).Mark(version)
		case sameSpec(&version.Spec, &pkg.Spec):
			continue
		default:
			if err := n.mayOverwrite(ctx, version); err != nil {
				return err
			}
		}
		version.Spec = pkg.Spec
		if _, err := n.versions().write(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) installOperator(ctx context.Context, pkg *kudopkg.Package) error {
	if existing, err := n.operators().get(ctx, pkg.Name()); existing != nil || err != nil {
		return err
	}
	operator := &kudoapi.Operator{ObjectMeta: metav1.ObjectMeta{Name: pkg.Name()}, Spec: pkg.Operator}
	kube.OwnerOf(n.req).Mark(operator)
	_, err := n.operators().write(ctx, operator)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.ErrStatus.Details; details == nil || details.Kind != "namespaces" {
			return errors.New("KUDO is not installed in the cluster: add a kudo-controller node, and take cluster from its outputs")
		}
		if err = n.cluster.EnsureNamespace(ctx, n.req, n.memo.Namespace); err == nil {
			_, err = n.operators().write(ctx, operator)
		}
	}
	return err
}

// sweepable reports whether an object was made by this environment, or by another
// and then shared with this node, whose name for it is given.
func (n *node) sweepable(object metav1.Object, name string) bool {
	return n.inEnvironment(object) || object.GetName() == name && object.GetLabels()[kube.EnvironmentKey] != ""
}

// sweep deletes the namespace's OperatorVersions and Operators that we made and
// that nothing uses.
func (n *node) sweep(ctx context.Context) error {
	shelf := n.shelf()
	shelf.inUse.Lock()
	defer shelf.inUse.Unlock()
	versions, err := n.versions().list(ctx)
	if err != nil {
		return err
	}
	instances, err := n.allInstances(ctx)
	if err != nil {
		return err
	}
	needed := n.neededVersions(versions, instances)
	neededOperators := map[string]bool{}
	for _, version := range versions {
		if needed[version.Name] {
			neededOperators[version.Spec.Operator.Name] = true
		} else if err := remove(ctx, n.versions().client, version); err != nil {
			return fmt.Errorf("removing an unused OperatorVersion: %w", err)
		}
	}
	operators, err := n.operators().list(ctx)
	for _, operator := range operators {
		if n.sweepable(operator, n.memo.Operator) && !neededOperators[operator.Name] {
			err = errors.Join(err, remove(ctx, n.operators().client, operator))
		}
	}
	return err
}

func (n *node) neededVersions(versions []*kudoapi.OperatorVersion, instances []*kudoapi.Instance) map[string]bool {
	var queue []string
	dependencies := map[string][]string{}
	for _, version := range versions {
		dependencies[version.Name] = kudopkg.Dependencies(&version.Spec)
		if !n.sweepable(version, n.memo.OperatorVersion) || slices.ContainsFunc(instances, func(i *kudoapi.Instance) bool { return uses(i, version) }) {
			queue = append(queue, version.Name)
		}
	}
	needed := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if !needed[queue[0]] {
			needed[queue[0]] = true
			queue = append(queue, dependencies[queue[0]]...)
		}
	}
	return needed
}
