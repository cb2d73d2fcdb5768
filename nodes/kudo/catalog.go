package kudo

import (
	"context"
	"errors"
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

// A catalog is one node's view of the Operators and OperatorVersions in its namespace.
type catalog struct {
	*node
	*catalogState
}

// catalogState is what the nodes of one namespace share during a command.
type catalogState struct {
	// inUse is held for reading from the install of a version until an Instance
	// refers to it, and for writing by a sweep.
	inUse sync.RWMutex
	// declared maps a version's name to its first declaration in this command.
	declared sync.Map
}

// A declaredVersion is the content that one node gives an OperatorVersion.
type declaredVersion struct {
	node string
	spec *kudoapi.OperatorVersionSpec
}

func (n *node) catalog() catalog {
	found, _ := n.driver.catalogs.LoadOrStore(n.memo.Cluster.Claim("Namespace", "", n.memo.Namespace), &catalogState{})
	return catalog{n, found.(*catalogState)}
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
		if err := p.declare(pkg); err != nil {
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
			if err := p.catalog().mayOverwrite(ctx, live); err != nil {
				return nil, err
			}
		}
	}
	return states, nil
}

// declare refuses a package that has the name of another node's, and other content.
func (p *planner) declare(pkg *kudopkg.Package) error {
	if p.req.Recorded {
		return nil
	}
	found, _ := p.catalog().declared.LoadOrStore(pkg.VersionName(), declaredVersion{p.req.Node, &pkg.Spec})
	if first := found.(declaredVersion); first.node != p.req.Node && !sameSpec(first.spec, &pkg.Spec) {
		return nodes.Refuse(nodes.Path{"operator"},
			"node %q has a different package that is also called %s, in the same namespace: give one of them another operatorVersion",
			first.node, pkg.VersionName())
	}
	return nil
}

func (c catalog) inEnvironment(object metav1.Object) bool {
	return object.GetLabels()[kube.EnvironmentKey] == kube.LabelValue(c.req.Environment)
}

// mayOverwrite allows it for a version that is this environment's alone.
func (c catalog) mayOverwrite(ctx context.Context, version *kudoapi.OperatorVersion) error {
	instances, err := c.allInstances(ctx)
	if err != nil {
		return err
	}
	ours := c.inEnvironment(version)
	for _, instance := range instances {
		if !uses(instance, version) {
			continue
		}
		root := rootOf(instance, instances)
		if !c.inEnvironment(root) && (root.Namespace != c.memo.Namespace || root.Name != c.memo.Name) {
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
		parent := slices.IndexFunc(all, func(other *kudoapi.Instance) bool { return isChild(instance, other) })
		if parent < 0 {
			break
		}
		instance = all[parent]
	}
	return instance
}

// allInstances looks beyond the namespace if it may, as an Instance can use
// another namespace's version.
func (c catalog) allInstances(ctx context.Context) ([]*kudoapi.Instance, error) {
	instances, err := apiOf[kudoapi.Instance](c.cluster, "Instance", metav1.NamespaceAll).list(ctx)
	if apierrors.IsForbidden(err) {
		return c.instances().list(ctx)
	}
	return instances, err
}

// install makes the cluster hold the packages.
func (c catalog) install(ctx context.Context, packages []*kudopkg.Package) error {
	for _, pkg := range packages {
		if err := c.installOperator(ctx, pkg); err != nil {
			return err
		}
		version, err := c.versions().get(ctx, pkg.VersionName())
		switch {
		case err != nil:
			return err
		case version == nil:
			version = &kudoapi.OperatorVersion{ObjectMeta: metav1.ObjectMeta{Name: pkg.VersionName()}}
			kube.OwnerOf(c.req).Mark(version)
		case sameSpec(&version.Spec, &pkg.Spec):
			continue
		default:
			if err := c.mayOverwrite(ctx, version); err != nil {
				return err
			}
		}
		version.Spec = pkg.Spec
		if _, err := c.versions().write(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func (c catalog) installOperator(ctx context.Context, pkg *kudopkg.Package) error {
	if existing, err := c.operators().get(ctx, pkg.Name()); existing != nil || err != nil {
		return err
	}
	operator := &kudoapi.Operator{ObjectMeta: metav1.ObjectMeta{Name: pkg.Name()}, Spec: pkg.Operator}
	kube.OwnerOf(c.req).Mark(operator)
	_, err := c.operators().write(ctx, operator)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.ErrStatus.Details; details == nil || details.Kind != "namespaces" {
			return errors.New("KUDO is not installed in the cluster: add a kudo-controller node, and take cluster from its outputs")
		}
		if err = c.cluster.EnsureNamespace(ctx, c.req, c.memo.Namespace); err == nil {
			_, err = c.operators().write(ctx, operator)
		}
	}
	return err
}
