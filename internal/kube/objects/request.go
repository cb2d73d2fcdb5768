package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// An object is written by one request, and the plan is a dry run of that request. It
// is applied server-side unless that cannot give what `kubectl apply` would:
//
//	the object                          a server-side apply would
//	was applied client-side             remove nothing, as the fields are another manager's
//	repeats a name in env               be refused
//	changes its strategy to Recreate    be refused, as the default rollingUpdate stays
//	loses a field that we share         leave it, as the other manager still has it
//
// Those are merged client-side, and stay so.

// A request is a step's write, given the live object. That is nil for a new one.
type request struct {
	set        *Set
	step       *step
	live       *unstructured.Unstructured
	clientSide bool
}

func (s *Set) newRequest(st *step, live *unstructured.Unstructured) request {
	if live != nil && isTerminating(live) {
		live = nil
	}
	r := request{set: s, step: st, live: live, clientSide: s.ClientSide && !st.shared}
	if live != nil && len(r.recorded()) > 0 {
		applied, merged := named(s.Manager, metav1.ManagedFieldsOperationApply), named(s.Manager, metav1.ManagedFieldsOperationUpdate)
		managers := live.GetManagedFields()
		r.clientSide = r.clientSide || !slices.ContainsFunc(managers, applied) || slices.ContainsFunc(managers, merged)
	}
	return r
}

// recorded returns what was wanted before, where a revision or an annotation says so.
func (r request) recorded() []map[string]any {
	if r.set.Release != "" {
		return r.set.Revisions[r.step.ref.Claim()]
	}
	found, err := FromJSON([]byte(r.live.GetAnnotations()[lastApplied]))
	if err != nil || len(found) != 1 || r.step.shared {
		return nil
	}
	return []map[string]any{found[0].Object}
}

// before is recorded for an object that is client-side already. For another it is what
// we have applied, except for replicas that an autoscaler has a share in.
func (r request) before() []map[string]any {
	if r.set.newRequest(r.step, r.live).clientSide {
		return r.recorded()
	}
	ours := setBy(r.live, named(r.set.Manager, metav1.ManagedFieldsOperationApply))
	if ours == nil {
		return nil
	}
	if len(fieldsOf(r.live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" })) > 0 {
		delete(asMap(ours["spec"]), "replicas")
	}
	return []map[string]any{ours}
}

// body is the object to apply or to create, or the merged one to change the live one into.
func (r request) body() (*unstructured.Unstructured, error) {
	wanted := r.step.wanted.DeepCopy()
	var before []map[string]any
	if r.live != nil {
		before = r.before()
		r.leaveToOthers(wanted, before)
	}
	if !r.clientSide {
		return wanted, nil
	}
	if r.set.Release == "" {
		if err := unstructured.SetNestedField(wanted.Object, r.annotation(), "metadata", "annotations", lastApplied); err != nil {
			return nil, err
		}
	}
	if r.live == nil {
		return wanted, nil
	}
	return merge(r.live, wanted, before)
}

// annotation is kubectl's record of what was wanted. A merge needs no value from it
// but the keys of lists, so a Secret's are left out.
func (r request) annotation() string {
	wanted := r.step.wanted.DeepCopy()
	unstructured.RemoveNestedField(wanted.Object, "metadata", "annotations", lastApplied)
	if values := asMap(wanted.Object["data"]); r.step.ref.IsSecret() {
		for key, value := range values {
			if value != "" {
				values[key] = "eA=="
			}
		}
	}
	return data.Text(wanted.Object) + "\n"
}

// send returns the object as the server has it afterwards, or would.
// As under Helm 3, a client-side release lets the server drop unknown fields.
func (r request) send(ctx context.Context, dryRun bool) (*unstructured.Unstructured, error) {
	result, err := r.sendWith(ctx, dryRun, metav1.FieldValidationStrict)
	if r.set.ClientSide && !r.step.redefined && unknownFields(err) != nil {
		r.step.dropped = err
		return r.sendWith(ctx, dryRun, metav1.FieldValidationIgnore)
	}
	return result, err
}

func (r request) sendWith(ctx context.Context, dryRun bool, validation string) (*unstructured.Unstructured, error) {
	body, err := r.body()
	if err != nil {
		return nil, fmt.Errorf("merging it with the live object: %w", err)
	}
	options := metav1.PatchOptions{FieldManager: r.set.Manager, FieldValidation: validation}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
		body.SetResourceVersion("")
	}
	cluster := r.set.Cluster.Client
	switch {
	case !r.clientSide:
		return body, cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(body),
			&client.ApplyOptions{DryRun: options.DryRun, FieldManager: options.FieldManager}, client.ForceOwnership)
	case r.live == nil:
		return body, cluster.Create(ctx, body, &client.CreateOptions{
			DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		})
	}
	// The patch replaces whole lists, so a write keeps the version as its precondition.
	from := r.live.DeepCopy()
	from.SetResourceVersion("")
	patch, err := jsonpatch.CreateMergePatch(encode(from.Object), encode(body.Object))
	if err != nil || string(patch) == "{}" {
		return r.live, err
	}
	return body, cluster.Patch(ctx, body, client.RawPatch(types.MergePatchType, patch), &client.PatchOptions{
		DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
	})
}

// dryRun chooses the step's request, and notes what it would do.
func (s *Set) dryRun(ctx context.Context, st *step) {
	r := s.newRequest(st, st.live)
	if r.live == nil && st.live != nil { // Only an apply can be tried on a name that is still taken.
		r.clientSide = false
	}
	result, err := r.send(ctx, true)
	if !r.clientSide && r.mayNeedMerge(result, err) {
		other := r
		other.clientSide = true
		merged, errMerge := other.send(ctx, true)
		if errMerge == nil && (err != nil || !sameContent(result, merged)) || err != nil && RepeatsKey(err) {
			r, result, err = other, merged, errMerge
		}
	}
	if st.clientSide, st.result, st.rejection = r.clientSide, result, err; err != nil {
		st.result = nil
	}
	switch {
	case r.live == nil:
		st.op = nodes.Add
	case st.result != nil && sameContent(st.live, st.result) && sameRecord(st.live, st.result):
		st.op = ""
	default:
		st.op = nodes.Modify
	}
}

// mayNeedMerge judges the dry run of a server-side apply.
func (r request) mayNeedMerge(result *unstructured.Unstructured, err error) bool {
	switch {
	case err != nil:
		return RepeatsKey(err) || r.live != nil && isMalformed(err)
	case r.live == nil || r.step.shared || r.step.asRecorded():
		return false
	}
	lingers := false
	wanted, after := nodes.Values{Data: content(r.step.wanted.Unstructured, true)}, nodes.Values{Data: content(result, true)}
	for _, before := range r.before() {
		data.Leaves(nil, content(&unstructured.Unstructured{Object: before}, true), func(at nodes.Path, leaf any) {
			_, stays := wanted.Get(at...)
			value, _ := after.Get(at...)
			lingers = lingers || !stays && !isEmpty(leaf) && data.Equal(value, leaf)
		})
	}
	return lingers
}

// RepeatsKey reports whether a server-side apply failed on a list that repeats a key.
func RepeatsKey(err error) bool { return strings.Contains(err.Error(), "duplicate entries for key") }

func sameContent(a, b *unstructured.Unstructured) bool {
	return data.Equal(content(a, false), content(b, false))
}

func sameRecord(a, b *unstructured.Unstructured) bool {
	return a.GetAnnotations()[lastApplied] == b.GetAnnotations()[lastApplied]
}

// expected is the object after a step whose dry run gave nothing, as far as we can tell.
func (s *Set) expected(st *step) *unstructured.Unstructured {
	if st.live != nil {
		r := s.newRequest(st, st.live)
		r.clientSide = true
		if merged, err := r.body(); err == nil {
			return merged
		}
	}
	return st.wanted.Unstructured
}

// Revisions holds, by claim, each object as a release's revisions had it, oldest first.
type Revisions map[string][]map[string]any

// Add notes the placed objects of one revision.
func (r Revisions) Add(all []*Object) {
	for _, object := range all {
		claim := kube.RefOf(object.Unstructured).Claim()
		r[claim] = append(r[claim], object.Object)
	}
}
