package objects

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// randomTree has structs, lists and named lists, and leaves that are all different.
func randomTree(random *rand.Rand, depth int) any {
	size := 1 + random.IntN(3)
	switch shape := random.IntN(4); {
	case depth == 0 || shape == 0:
		return fmt.Sprint("leaf", random.Uint64())
	case shape == 1:
		fields := map[string]any{}
		for i := range size {
			fields[fmt.Sprint("field", i)] = randomTree(random, depth-1)
		}
		return fields
	default:
		list := make([]any, size)
		for i := range list {
			if list[i] = randomTree(random, depth-1); shape == 2 {
				list[i] = map[string]any{"name": fmt.Sprint("element", i), "value": list[i]}
			}
		}
		return list
	}
}

// mergeInto puts an element first in every named list, as a webhook might.
func mergeInto(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, field := range tree {
			tree[key] = mergeInto(field)
		}
	case []any:
		for i, element := range tree {
			tree[i] = mergeInto(element)
		}
		if elementNames(tree) != nil {
			return slices.Insert(tree, 0, any(map[string]any{"name": "sidecar"}))
		}
	}
	return tree
}

func TestASecretFieldIsHiddenWhereverItEndsUp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		wanted := &unstructured.Unstructured{Object: map[string]any{"kind": "Thing", "spec": randomTree(random, 4)}}
		var leaves []nodes.Path
		data.Leaves(nil, wanted.Object, func(path nodes.Path, leaf any) {
			if strings.HasPrefix(fmt.Sprint(leaf), "leaf") {
				leaves = append(leaves, path)
			}
		})
		at := leaves[random.IntN(len(leaves))]
		live := &unstructured.Unstructured{Object: data.With(wanted.DeepCopy().Object, at, "old-secret")}
		mergeInto(live.Object)
		wanted.Object = data.With(wanted.Object, at, "new-secret")
		marks := []nodes.Path{ByName(wanted, at)}

		for _, from := range []*unstructured.Unstructured{nil, live} {
			changes := fieldChanges(from, wanted, marks, nil)
			if text := data.Text(changes); len(changes) == 0 || strings.Contains(text, "-secret") {
				t.Fatalf("with a secret at %s, the changes are %s", at, text)
			}
		}
		out := newOutputs()
		out.add(nodes.Path{Output, "Thing", "t"}, Entry{Secret: marks}, view(live, nil), nil)
		data.Leaves(nil, out.Data, func(path nodes.Path, leaf any) {
			if leaf == "old-secret" && !out.IsSecret(path...) {
				t.Fatalf("output %s is not among the secret %s", path, out.Secret)
			}
		})
	}
}

func TestOutputsHaveDistinctPaths(t *testing.T) {
	set := &Set{Namespace: "home"}
	got := set.outputPaths([]Entry{
		{Ref: kube.Ref{APIVersion: "v1", Kind: "Service", Namespace: "home", Name: "web"}},
		{Ref: kube.Ref{APIVersion: "serving.knative.dev/v1", Kind: "Service", Namespace: "home", Name: "web"}},
		{Ref: kube.Ref{APIVersion: "v1", Kind: "Service", Namespace: "away", Name: "web"}},
		{Ref: kube.Ref{APIVersion: "v1", Kind: "Namespace", Namespace: "", Name: "away"}},
	})
	const want = `[objects.Service.web objects."Service.serving.knative.dev".web objects.Service."away/web" objects.Namespace.away]`
	if fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b, c: null}}",
		"apiVersion: v1\nkind: List\nitems: [null, 3]", "apiVersion: a/b/c\nkind: X\nmetadata: 1", "---\n---\n- 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, err := Parse(strings.NewReader(text))
		for _, object := range all {
			if ref := kube.RefOf(object); err != nil || ref.Name == "" || ref.Kind == "" || ref.GVK().Version == "" {
				t.Errorf("accepted %v, with error %v", ref, err)
			}
		}
	})
}
