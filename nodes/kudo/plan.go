package kudo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// work is what Plan leaves for Apply and Await.
type work struct {
	// packages are translated for the cluster, and the root is last.
	packages []*kudopkg.Package
	// parameters is the Instance's spec once all steps are done.
	parameters map[string]string
	steps      []step
	// latest is the memo as the last call left it.
	latest memo
}

func (w *work) root() *kudopkg.Package { return w.packages[len(w.packages)-1] }

func (w *work) runsPlans() bool {
	return slices.ContainsFunc(w.steps, func(s step) bool { return s.plan != "" })
}

// A planner builds one Plan. The node's memo is the one to record, and recorded
// is the one that was found.
type planner struct {
	*node
	work
	plan     *nodes.Plan
	recorded memo
	live     family
	// running is the live Instance's OperatorVersion, if both exist.
	running *kudoapi.OperatorVersion
	// inherited are the recorded runs that still apply.
	inherited []run
}

// Plan compares the inputs with the live Instance.
func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	target, err := d.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	n, err := d.node(req)
	if err != nil {
		return nil, err
	}
	p := &planner{node: n, recorded: target.Recorded, plan: &nodes.Plan{}}
	n.cluster, n.memo = target.Cluster, memo{
		Header: target.Header, HasChildren: n.memo.HasChildren,
		Namespace: n.inputs.Namespace, Name: n.instanceName(), Unnamed: n.inputs.Name == "",
	}
	p.latest = n.memo
	if err := p.read(ctx); err != nil {
		return nil, err
	}
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	if err := p.decide(ctx, target); err != nil {
		return nil, err
	}
	p.plan.Claims = []string{target.Header.Cluster.Claim("Instance", n.memo.Namespace, n.memo.Name)}
	p.latest, p.plan.Private = n.memo, &p.work
	return target.Finish(p.plan, n.memo)
}

func (p *planner) read(ctx context.Context) (err error) {
	if p.live, err = p.family(ctx); len(p.live) == 0 || err != nil {
		return err
	}
	instance := p.live[0]
	if instance.OperatorVersionNamespace() != instance.Namespace || instance.IsChildInstance() {
		return nodes.Refuse(nodes.Path{"name"},
			"%s exists, and is part of another Instance or runs an OperatorVersion of another namespace: use another name", p.title())
	}
	p.running, err = p.versions().get(ctx, instance.Spec.OperatorVersion.Name)
	return err
}

// load reads the package, and checks it against the parameters and the cluster.
func (p *planner) load(ctx context.Context) error {
	bundle, err := p.bundle(ctx)
	if err != nil {
		return err
	}
	root := bundle.Root()
	p.memo.Operator, p.memo.OperatorVersion = root.Name(), root.VersionName()
	p.memo.Digest, p.memo.Pins, p.memo.HasChildren = bundle.Digest, bundle.Pins, len(bundle.Packages) > 1
	p.plan.Source = func() ([]byte, error) { return json.Marshal(source{memoVersion, bundle}) }
	if p.parameters, err = p.encodeParameters(root); err != nil {
		return err
	}
	if err := p.checkRequests(root); err != nil {
		return err
	}
	p.markSecrets()
	for _, pkg := range bundle.Packages {
		target := p.translationTarget(ctx)
		if pkg == root {
			target.Parameters = p.parameters
		}
		translated, notes, err := pkg.Translate(target)
		if errors.As(err, new(*kudopkg.UntranslatableError)) {
			return nodes.Refuse(nodes.Path{"operator"}, "operator %v", err)
		}
		if err != nil {
			return err
		}
		p.packages, p.plan.Notes = append(p.packages, translated), append(p.plan.Notes, notes...)
	}
	return nil
}

func (p *planner) bundle(ctx context.Context) (*kudopkg.Bundle, error) {
	if p.req.Recorded {
		return p.recordedBundle(ctx)
	}
	pins := p.recorded.Pins
	if p.running != nil && p.recorded.Name == "" {
		// Adopting must not upgrade an Instance whose version the file leaves open.
		spec := p.running.Spec
		pins = append(slices.Clip(pins), kudopkg.Pin{Name: spec.Operator.Name, Version: spec.Version, AppVersion: spec.AppVersion})
	}
	options := kudopkg.Options{Dir: p.req.SourceRoot(), CacheDir: p.req.CacheDir, Pins: pins}
	bundle, err := p.driver.loader.Load(ctx, p.inputs.Operator, options)
	if err != nil && !errors.As(err, new(*kudopkg.DownloadError)) {
		return nil, nodes.Refuse(nodes.Path{"operator"}, "operator: %v", err)
	}
	return bundle, err
}

// markSecrets notes which parameters are secret, or were when they were written.
func (p *planner) markSecrets() {
	secret := map[string]bool{}
	for name, value := range p.parameters {
		if p.req.Inputs.IsSecret("parameters", name) {
			secret[name] = true
			p.req.Conceal(value)
		}
	}
	for _, name := range p.recorded.Secret {
		if len(p.live) == 0 {
			break
		}
		value, set := p.live[0].Spec.Parameters[name]
		if wanted, given := p.parameters[name]; set && (!given || wanted != value) {
			secret[name] = true
			p.req.Conceal(value)
		}
	}
	p.memo.Secret = slices.Sorted(maps.Keys(secret))
}

func (p *planner) decide(ctx context.Context, target *kind.Target[memo]) error {
	if replacement := target.Replacement(
		kind.Name{Field: "name", Recorded: p.recorded.Name, Wanted: p.memo.Name},
		kind.Name{Field: "namespace", Recorded: p.recorded.Namespace, Wanted: p.memo.Namespace},
		kind.Name{Field: "operator", Recorded: p.recorded.Operator, Wanted: p.memo.Operator},
	); replacement != nil {
		p.plan.Action, p.plan.Changes, p.plan.Outputs = nodes.Replace, replacement.Changes, p.plannedOutputs()
		return nil
	}
	if len(p.live) == 0 {
		return p.create(ctx)
	}
	instance := p.live[0]
	ours, err := kube.OwnerOf(p.req).Owns(instance, p.title())
	if err != nil {
		return err
	}
	unrecorded := p.recorded.Name == ""
	otherOperator := p.running != nil && p.running.Spec.Operator.Name != p.root().Name()
	switch {
	case instance.IsDeleting():
		p.plan.Notes = append(p.plan.Notes, p.title()+" is being deleted, and is created once it is gone")
		return p.create(ctx)
	case otherOperator && ours && unrecorded:
		// This is the second half of a replacement, whose first half deletes the Instance.
		return p.create(ctx)
	case otherOperator:
		return nodes.Refuse(nodes.Path{"operator"}, "%s exists and runs the operator %s, not %s: use another name",
			p.title(), p.running.Spec.Operator.Name, p.root().Name())
	}
	p.memo.UID = string(instance.UID)
	p.plan.Adopt = unrecorded || !ours && p.recorded.UID != p.memo.UID
	return p.update(ctx)
}

// create's changes leave out the namespace and the OperatorVersion, which another
// node may make between the review of a plan and this node's turn.
func (p *planner) create(ctx context.Context) error {
	if _, err := p.compareVersions(ctx); err != nil {
		return err
	}
	p.plan.Action = nodes.Create
	p.steps = []step{{plan: kudoapi.DeployPlanName, create: true, version: p.memo.OperatorVersion, set: p.parameters}}
	change := nodes.Change{Path: p.title(), Op: nodes.Add, Detail: "of " + p.memo.OperatorVersion}
	if p.recorded.UID != "" && !p.req.Prior.Unfinished {
		change.Drift, change.Detail = true, "it was deleted from the cluster"
	}
	p.plan.Changes = append(p.plan.Changes, change)
	for _, name := range slices.Sorted(maps.Keys(p.parameters)) {
		p.plan.Changes = append(p.plan.Changes, nodes.Change{
			Path: nodes.Path{"parameters", name}.String(), Op: nodes.Add, To: display(p.parameters[name]), Secret: slices.Contains(p.memo.Secret, name),
		})
	}
	if manifest := p.root().Operator.NamespaceManifest; manifest != "" {
		p.plan.Notes = append(p.plan.Notes, fmt.Sprintf("the operator's namespaceManifest (%s) is not applied; declare the namespace in a kubernetes node if it matters", manifest))
	}
	p.inheritRequests()
	p.addRequests(&kudoapi.Instance{ObjectMeta: metav1.ObjectMeta{Name: p.memo.Name}})
	if len(p.steps) > 1 {
		p.describeSteps()
	}
	p.plan.Outputs = p.plannedOutputs()
	return nil
}

// source is the stored form of a node's packages.
type source struct {
	Version int             `json:"version"`
	Bundle  *kudopkg.Bundle `json:"bundle"`
}

func (n *node) recordedBundle(ctx context.Context) (*kudopkg.Bundle, error) {
	text, err := n.req.Prior.Source(ctx)
	var stored source
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the recorded operator package: %w", err)
	case stored.Version > memoVersion:
		return nil, nodes.Refuse(nil, "its recorded package has format %d, from a newer orchestrate; upgrade to continue", stored.Version)
	case stored.Bundle == nil || len(stored.Bundle.Packages) == 0:
		return nil, errors.New("the recorded operator package is empty")
	}
	return stored.Bundle, nil
}
