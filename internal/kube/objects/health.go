package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const objectsNamed = 3

// A reading is the latest state of each object of a set.
type reading struct {
	set     *Set
	entries []Entry
	roots   []nodes.Path
	live    []*unstructured.Unstructured
	pending []string
}

func (s *Set) newReading(entries []Entry) *reading {
	return &reading{
		set: s, entries: entries, roots: s.outputPaths(entries),
		live: make([]*unstructured.Unstructured, len(entries)), pending: make([]string, len(entries)),
	}
}

// Await returns the output "objects" once every object is healthy and has the
// fields that the environment refers to. Even if it fails, it notes in the entries
// what it saw of their Jobs.
func (s *Set) Await(ctx context.Context, entries []Entry) (nodes.Values, error) {
	r := s.newReading(entries)
	// What has nothing to wait for is read only once the rest is healthy.
	var changing []Entry
	for i, entry := range entries {
		if !isInert(entry.Ref) || len(s.wantedIn(r.roots[i])) > 0 {
			changing, r.pending[i] = append(changing, entry), entry.String()
		}
	}
	if err := s.Cluster.WaitForPods(ctx, s.Request, s.watches(changing), r.reasons, r.look); err != nil {
		return nodes.Values{}, kube.Explainer(r.reasons).Annotate(ctx, err)
	}
	return r.outputs(), nil
}

// isInert tells the common kinds that are healthy as soon as they exist.
func isInert(ref kube.Ref) bool {
	return ref.Is("", "ConfigMap") || ref.IsSecret() || ref.Is("", "ServiceAccount") || ref.Is("", "Service") ||
		ref.GVK().Group == "rbac.authorization.k8s.io"
}

// Probe is Await that looks only once.
func (s *Set) Probe(ctx context.Context, entries []Entry) (nodes.Values, error) {
	for _, entry := range entries {
		s.concealName(entry.Ref, entry.Secret)
	}
	r := s.newReading(slices.Clone(entries))
	pending, err := r.look(ctx)
	if err == nil && pending != "" {
		err = errors.New(pending)
	}
	if err != nil {
		return nodes.Values{}, kube.Explainer(r.reasons).Annotate(ctx, err)
	}
	return r.outputs(), nil
}

// Healthy is Probe that waits for no output.
func (s *Set) Healthy(ctx context.Context, entries []Entry) error {
	bare, req := *s, *s.Request
	req.Wanted, bare.Request = nil, &req
	_, err := bare.Probe(ctx, entries)
	return err
}

// look reads what was pending. When that is settled it reads everything, so
// that all objects are healthy at one time.
func (r *reading) look(ctx context.Context) (string, error) {
	if r.summary() != "" {
		if err := r.read(ctx, false); err != nil || r.summary() != "" {
			return r.summary(), err
		}
	}
	err := r.read(ctx, true)
	return r.summary(), err
}

func (r *reading) read(ctx context.Context, all bool) error {
	s := r.set
	return each(r.entries, func(i int, entry Entry) error {
		// A Pod that is ready may fail at any time.
		if !all && r.pending[i] == "" && !entry.Is("", "Pod") {
			return nil
		}
		live, err := s.Cluster.Get(ctx, entry.Ref)
		if err != nil {
			return err
		}
		if r.live[i], r.pending[i] = live, ""; entry.Expires {
			r.entries[i].Run = s.recall(ctx, entry, live)
		}
		if live == nil && entry.Expires {
			if why := r.entries[i].Run.unfinished(); why != "" && !s.ignoresHealth(entry.Ref) {
				return fmt.Errorf("%s %s; the next up runs it again", entry.Ref, why)
			}
			return nil
		}
		if r.pending[i], err = s.health(entry.Ref, live); r.pending[i] != "" && s.Cluster.AwaitsConsumer(ctx, live) {
			r.pending[i] = ""
		}
		if r.pending[i] != "" || err != nil {
			return err
		}
		for _, path := range r.set.wantedIn(r.roots[i]) {
			value, _ := nodes.Values{Data: live.Object}.Get(path...)
			if value == nil && !r.set.isSpared(r.roots[i], path, live.Object) {
				r.pending[i] = fmt.Sprintf("%s to have %s, which the environment refers to", entry.Ref, path)
			}
		}
		return nil
	})
}

func (s *Set) ignoresHealth(ref kube.Ref) bool {
	return isIgnored(s.ignored(ref), nodes.Path{"status"})
}

// health says what keeps an object from being healthy, and fails for one that has given
// up. kstatus holds the status to the object's present generation. It is content with
// a Job that runs, a Pod that failed and any APIService, so those are judged here.
func (s *Set) health(ref kube.Ref, live *unstructured.Unstructured) (pending string, err error) {
	switch {
	case live == nil:
		return ref.String() + ": not found", nil
	case s.ignoresHealth(ref):
		return "", nil
	case isJob(ref):
		return s.jobHealth(ref, live)
	case ref.Is("", "Pod") && asMap(live.Object["status"])["phase"] == "Failed":
		return ref.String(), fmt.Errorf("%s failed; to run it again, delete it", ref)
	case ref.Is("apiregistration.k8s.io", "APIService"):
		if available := Condition(live, "Available"); available["status"] != "True" {
			cause, _ := available["message"].(string)
			return strings.TrimSuffix(ref.String()+" to be available: "+cause, ": "), nil
		}
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s has a status that cannot be read: %w", ref, err)
	case result.Status == status.CurrentStatus:
		return "", nil
	case result.Status == status.FailedStatus && timedOutBeforeWrite(live):
		return ref.String() + ": no progress since its last rollout timed out", nil
	case result.Status == status.FailedStatus && !ref.Is("", "Pod"): // A pod may yet be scheduled or stop crashing.
		return ref.String(), fmt.Errorf("%s failed: %s", ref, result.Message)
	}
	return ref.String() + ": " + result.Message, nil
}

// timedOutBeforeWrite reports whether a Deployment's missed deadline is an earlier spec's.
// On a return to an old ReplicaSet, its controller observes the new generation first, and
// clears that condition only once a pod has come or gone.
func timedOutBeforeWrite(live *unstructured.Unstructured) bool {
	text, _ := Condition(live, "Progressing")["lastUpdateTime"].(string)
	timedOut, err := time.Parse(time.RFC3339, text)
	return err == nil && live.GetKind() == "Deployment" &&
		slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Subresource == "" && entry.Time != nil && !entry.Time.Time.Before(timedOut)
		})
}

func (r *reading) summary() string {
	pending := slices.DeleteFunc(slices.Clone(r.pending), func(text string) bool { return text == "" })
	if more := len(pending) - objectsNamed; more > 0 {
		pending = append(pending[:objectsNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(pending, "; ")
}

// reasons says why the pods of the pending workloads are not ready, or cannot be made.
func (r *reading) reasons(ctx context.Context) []kube.Reason {
	var pending []*unstructured.Unstructured
	for i, live := range r.live {
		if live != nil && r.pending[i] != "" {
			pending = append(pending, live)
		}
	}
	return r.set.reasons(ctx, pending)
}

// Explain adds to an error what is wrong with the pods of the first few workloads.
func (s *Set) Explain(ctx context.Context, err error, all []*unstructured.Unstructured) error {
	return kube.Explainer(func(ctx context.Context) []kube.Reason { return s.reasons(ctx, all) }).Annotate(ctx, err)
}

func (s *Set) reasons(ctx context.Context, all []*unstructured.Unstructured) []kube.Reason {
	var reasons []kube.Reason
	asked := 0
	for _, live := range all {
		found := s.Cluster.ExplainWorkload(ctx, live)
		if len(found) > 0 {
			asked++
		}
		if reasons = append(reasons, found...); asked == objectsNamed {
			break
		}
	}
	return reasons
}

// watches returns one watch for each kind in each namespace.
func (s *Set) watches(entries []Entry) []kube.Watch {
	var watches []kube.Watch
	seen := map[kube.Ref]bool{}
	for _, entry := range entries {
		if entry.Name = ""; !seen[entry.Ref] {
			seen[entry.Ref] = true
			watches = append(watches, kube.Watch{Kind: entry.GVK(), Namespace: entry.Namespace, Labels: s.Labels})
		}
	}
	return watches
}
