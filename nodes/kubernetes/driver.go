// Package kubernetes implements the kind "kubernetes": objects that are written
// in CUE or YAML, and applied server-side.
package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	memoVersion = 1
	// keepKey is the annotation of an object that is never deleted.
	keepKey = "orchestrate/keep"
)

type driver struct{ pool *kube.Pool }

// New returns the driver, which reaches clusters through the pool.
func New(pool *kube.Pool) nodes.Driver { return driver{pool} }

// memo is the node's inventory. An object is listed before it is written.
type memo struct {
	Version int             `json:"version"`
	Cluster kube.Identity   `json:"cluster"`
	Objects []objects.Entry `json:"objects"`
}

func readMemo(req *nodes.Request) (m memo, err error) {
	err = data.ReadMemo(req, memoVersion, &m)
	return m, err
}

// work is a Plan's Private.
type work struct {
	target *kube.Target
	plan   *objects.Plan
}

func (w *work) memo(entries []objects.Entry) (json.RawMessage, error) {
	return json.Marshal(memo{Version: memoVersion, Cluster: w.target.Identity, Objects: entries})
}

func namespaceOf(req *nodes.Request) string {
	name, _ := req.Inputs.Data["namespace"].(string)
	return cmp.Or(name, "default")
}

func newSet(cluster *kube.Cluster, req *nodes.Request) *objects.Set {
	owner := kube.OwnerOf(req)
	annotated := func(key string) func(*unstructured.Unstructured) bool {
		return func(object *unstructured.Unstructured) bool { return object.GetAnnotations()[key] == "true" }
	}
	return &objects.Set{
		Cluster: cluster, Request: req, Manager: kube.Manager, Namespace: namespaceOf(req), Labels: owner.Labels(),
		Keeps: annotated(keepKey), KeepsContainers: true, Recreates: annotated(objects.RecreateKey),
		Owns: func(live *unstructured.Unstructured) (bool, error) {
			what := objects.RefOf(live).String()
			ours, err := owner.Owns(live, what)
			if !ours && err == nil {
				err = refuseManaged(live, what)
			}
			return ours, err
		},
	}
}

// refuseManaged refuses an object that Helm or KUDO would go on rewriting.
func refuseManaged(live *unstructured.Unstructured, what string) error {
	if release := objects.ReleaseOf(live); release != "" {
		return nodes.Refuse(nil, "%s belongs to the Helm release %s: change it there, or use another name", what, release)
	}
	if owner := metav1.GetControllerOf(live); owner != nil && owner.Kind == "Instance" && strings.HasPrefix(owner.APIVersion, "kudo.dev/") {
		return nodes.Refuse(nil, "%s belongs to the KUDO Instance %s: change it there, or use another name", what, owner.Name)
	}
	return nil
}

func (d driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	wanted, digest, err := load(req)
	declaration := nodes.Declaration{
		Outputs: []string{kube.Field, "namespace", objects.Output},
		Within:  kube.Field, Digest: digest,
	}
	var placed []*objects.Object
	for _, object := range wanted {
		if objects.PlaceOffline(object, namespaceOf(req), req.Inputs.IsKnown("namespace")) {
			placed = append(placed, object)
			declaration.Claims = append(declaration.Claims, objects.RefOf(object.Unstructured).Claim())
		}
	}
	if repeated := objects.Distinct(placed); repeated != nil {
		declaration.Claims, err = nil, errors.Join(err, repeated)
	}
	return declaration, errors.Join(kube.Validate(req), kube.ValidateNamespace(req), err)
}

func (d driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	recorded, err := readMemo(req)
	if err != nil {
		return nil, err
	}
	target, err := d.pool.Open(ctx, req, recorded.Cluster)
	if err != nil {
		return nil, err
	}
	if replacement := target.Replacement(recorded.Cluster); replacement != nil {
		return replacement, nil
	}
	plan := &nodes.Plan{Action: nodes.Update}
	if target.Relation == kube.Rebuilt {
		recorded, plan.Notes = memo{}, []string{"the cluster was rebuilt"}
	}
	w := &work{target: target}
	if w.plan, err = compare(ctx, req, target.Cluster, recorded.Objects); err != nil {
		return nil, err
	}
	plan.Private, plan.Adopt, plan.Changes = w, w.plan.Adopts(), w.plan.Changes()
	plan.Outputs, plan.Claims = outputs(w.plan.Outputs(), req), w.plan.Claims(target.Identity)
	plan.Notes = append(plan.Notes, w.plan.Notes()...)
	switch {
	case recorded.Version == 0 && !plan.Adopt:
		plan.Action = nodes.Create
	case len(plan.Changes) == 0:
		plan.Action = nodes.None
	}
	plan.Memo, err = w.memo(w.plan.Before())
	return plan, err
}

func compare(ctx context.Context, req *nodes.Request, cluster *kube.Cluster, recorded []objects.Entry) (*objects.Plan, error) {
	wanted, _, err := load(req)
	if err != nil {
		return nil, err
	}
	for _, object := range wanted {
		kube.OwnerOf(req).Mark(object)
	}
	set := newSet(cluster, req)
	if err := set.Place(wanted, nil); err != nil {
		return nil, err
	}
	return set.Plan(ctx, wanted, recorded, nil)
}

func outputs(values nodes.Values, req *nodes.Request) nodes.Values {
	values.Data["namespace"] = namespaceOf(req)
	return kube.WithClusterOutput(values, req)
}

func (d driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	w, _ := plan.Private.(*work)
	if err := w.target.Confirm(ctx, req, w.target.Identity); err != nil {
		return err
	}
	if err := w.plan.In(newSet(w.target.Cluster, req)).Apply(ctx); err != nil {
		return err
	}
	applied, err := w.memo(w.plan.After())
	if err != nil {
		return err
	}
	return req.Save(applied)
}

func (d driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	var values nodes.Values
	var err error
	if plan == nil {
		values, err = d.probe(ctx, req)
	} else {
		w, _ := plan.Private.(*work)
		values, err = newSet(w.target.Cluster, req).Await(ctx, w.plan.After())
	}
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req), nil
}

func (d driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	recorded, err := readMemo(req)
	if err != nil {
		return nodes.Values{}, err
	}
	cluster, gone, err := d.pool.OpenRecorded(ctx, req, recorded.Cluster)
	switch {
	case err != nil:
		return nodes.Values{}, err
	case gone || recorded.Version == 0:
		return nodes.Values{}, errors.New("the objects have not been applied to this cluster")
	}
	return newSet(cluster, req).Probe(ctx, recorded.Objects)
}

func (d driver) Delete(ctx context.Context, req *nodes.Request) error {
	recorded, err := readMemo(req)
	if err != nil || len(recorded.Objects) == 0 {
		return err
	}
	cluster, gone, err := d.pool.OpenRecorded(ctx, req, recorded.Cluster)
	if err != nil || gone {
		return err
	}
	set := newSet(cluster, req)
	if err := set.AwaitVacancy(ctx, recorded.Objects); err != nil {
		return err
	}
	return set.Delete(ctx, recorded.Objects)
}

// Close drops the pool's connections.
func (d driver) Close() error { return d.pool.Close() }
