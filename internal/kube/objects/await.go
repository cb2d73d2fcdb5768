package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const objectsNamed = 3

// A survey is the latest reading of each object of a set.
type survey struct {
	set     *Set
	entries []Entry
	roots   []nodes.Path
	live    []*unstructured.Unstructured
	pending []string
}

func (s *Set) newSurvey(entries []Entry) *survey {
	return &survey{
		set: s, entries: entries, roots: s.outputPaths(entries),
		live: make([]*unstructured.Unstructured, len(entries)), pending: make([]string, len(entries)),
	}
}

// Await returns the output "objects" once every object is healthy and has the
// fields that the environment refers to.
func (s *Set) Await(ctx context.Context, entries []Entry) (nodes.Values, error) {
	v := s.newSurvey(entries)
	if err := s.Cluster.Wait(ctx, s.Request, s.watches(entries), v.look); err != nil {
		return nodes.Values{}, v.explain(ctx, err)
	}
	return v.outputs(), nil
}

// Probe is Await that looks only once.
func (s *Set) Probe(ctx context.Context, entries []Entry) (nodes.Values, error) {
	v := s.newSurvey(entries)
	pending, err := v.look(ctx)
	if err == nil && pending != "" {
		err = errors.New(pending)
	}
	if err != nil {
		return nodes.Values{}, v.explain(ctx, err)
	}
	return v.outputs(), nil
}

// look reads what was pending. When that is settled it reads everything, so
// that all objects are healthy at one time.
func (v *survey) look(ctx context.Context) (string, error) {
	if v.summary() != "" {
		if err := v.read(ctx, false); err != nil || v.summary() != "" {
			return v.summary(), err
		}
	}
	err := v.read(ctx, true)
	return v.summary(), err
}

func (v *survey) read(ctx context.Context, all bool) error {
	return each(v.entries, func(i int, entry Entry) error {
		if !all && v.pending[i] == "" {
			return nil
		}
		live, err := v.set.get(ctx, entry.Ref)
		if err != nil {
			return err
		}
		if v.live[i], v.pending[i] = live, ""; live == nil && entry.Expires {
			return nil
		}
		if v.pending[i], err = health(entry.Ref, live); v.pending[i] != "" || err != nil {
			return err
		}
		for _, path := range v.set.wantedIn(v.roots[i]) {
			if value, _ := (nodes.Values{Data: live.Object}).Get(path...); value == nil {
				v.pending[i] = fmt.Sprintf("%s to have %s, which the environment refers to", entry.Ref, path)
			}
		}
		return nil
	})
}

// health says what keeps an object from being Current, and fails for one that
// has given up. kstatus holds the status to the object's present generation.
func health(ref Ref, live *unstructured.Unstructured) (pending string, err error) {
	if live == nil {
		return ref.String() + ": not found", nil
	}
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s has a status that cannot be read: %w", ref, err)
	case result.Status == status.CurrentStatus:
		return "", nil
	case result.Status == status.FailedStatus && !ref.is("", "Pod"): // A pod may yet be scheduled or stop crashing.
		return ref.String(), fmt.Errorf("%s failed: %s", ref, result.Message)
	}
	return ref.String() + ": " + result.Message, nil
}

func (v *survey) summary() string {
	pending := slices.DeleteFunc(slices.Clone(v.pending), func(text string) bool { return text == "" })
	if more := len(pending) - objectsNamed; more > 0 {
		pending = append(pending[:objectsNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(pending, "; ")
}

// explain adds why the pods of the pending workloads are not ready.
func (v *survey) explain(ctx context.Context, err error) error {
	var lines []string
	asked := 0
	for i, live := range v.live {
		if live == nil || v.pending[i] == "" || asked == objectsNamed || errors.Is(err, context.Canceled) {
			continue
		}
		fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
		var selector metav1.LabelSelector
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) == nil && selector.Size() > 0 {
			lines = append(lines, v.set.Cluster.ExplainPods(ctx, live.GetNamespace(), metav1.FormatLabelSelector(&selector))...)
			asked++
		}
	}
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, strings.Join(lines, "\n"))
}

// watches returns one watch for each kind in each namespace.
func (s *Set) watches(entries []Entry) []kube.Watch {
	var watches []kube.Watch
	seen := map[Ref]bool{}
	for _, entry := range entries {
		if entry.Name = ""; !seen[entry.Ref] {
			seen[entry.Ref] = true
			watches = append(watches, kube.Watch{Kind: entry.gvk(), Namespace: entry.Namespace, Labels: s.Labels})
		}
	}
	return watches
}
