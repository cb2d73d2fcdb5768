package objects

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Output is the name of the output that holds the live objects.
const Output = "objects"

// outputPaths places each object at objects.KIND.NAME. Outside the set's
// namespace NAME is "namespace/name", and where two API groups would collide
// KIND is "Kind.group".
func (s *Set) outputPaths(entries []Entry) []nodes.Path {
	paths := make([]nodes.Path, len(entries))
	uses := map[string]int{}
	for i, entry := range entries {
		paths[i] = nodes.Path{Output, entry.Kind, entry.Name}
		if entry.Namespace != "" && entry.Namespace != s.Namespace {
			paths[i][2] = entry.Namespace + "/" + entry.Name
		}
		uses[paths[i].String()]++
	}
	for i, entry := range entries {
		if uses[paths[i].String()] > 1 {
			paths[i][1] = entry.GVK().GroupKind().String()
		}
	}
	return paths
}

// wantedIn lists the fields of one object that the environment refers to. The
// empty path stands for a reference to the whole object, or to more.
func (s *Set) wantedIn(root nodes.Path) []nodes.Path {
	var paths []nodes.Path
	for _, path := range s.Request.Wanted {
		if path.Overlaps(root) {
			paths = append(paths, path[min(len(root), len(path)):])
		}
	}
	return paths
}

// isSpared reports whether the environment does without a field of an object,
// because it tests for that field, or for a parent, and the object lacks it.
func (s *Set) isSpared(root, field nodes.Path, object map[string]any) bool {
	return slices.ContainsFunc(s.Request.Optional, func(tested nodes.Path) bool {
		if !root.Covers(tested) || !tested[len(root):].Covers(field) {
			return false
		}
		value, _ := nodes.Values{Data: object}.Get(tested[len(root):]...)
		return value == nil
	})
}

// view is an object as an output: without the fields that change by themselves
// or are bulky, unless the environment refers to one by name.
func view(object *unstructured.Unstructured, wanted []nodes.Path) map[string]any {
	fields, _ := plain(object.Object, false).(map[string]any)
	noise := []nodes.Path{
		{"metadata", "creationTimestamp"}, {"metadata", "generation"}, {"metadata", "managedFields"},
		{"metadata", "resourceVersion"}, {"metadata", "annotations", "deployment.kubernetes.io/revision"},
		{"status", "conditions"}, {"status", "observedGeneration"},
	}
	if kube.RefOf(object).IsCRD() {
		noise = append(noise, nodes.Path{"spec", "versions"})
	}
	status, _ := fields["status"].(map[string]any)
	for key := range status {
		if strings.HasSuffix(key, "Time") || strings.HasSuffix(key, "Timestamp") {
			noise = append(noise, nodes.Path{"status", key})
		}
	}
	for _, path := range noise {
		if !slices.ContainsFunc(wanted, path.Covers) {
			unstructured.RemoveNestedField(fields, path...)
		}
	}
	unstructured.RemoveNestedField(fields, "metadata", "annotations", lastApplied)
	return fields
}

// outputs builds the output "objects".
type outputs struct{ nodes.Values }

func newOutputs() *outputs {
	return &outputs{nodes.Values{Data: map[string]any{Output: map[string]any{}}}}
}

// add takes over fields. Secret paths are by name, and unknown ones by index.
func (o *outputs) add(root nodes.Path, entry Entry, fields map[string]any, unknown []nodes.Path) {
	for _, named := range secretOutputs(entry, fields) {
		if path, ok := byIndex(fields, named); ok {
			o.Secret = append(o.Secret, data.Below(root, path...))
		}
	}
	kinds, _ := o.Data[Output].(map[string]any)
	names, ok := kinds[root[1]].(map[string]any)
	if !ok {
		names = map[string]any{}
		kinds[root[1]] = names
	}
	names[root[2]] = fields
	var marked []nodes.Path
	for _, path := range union(unknown, nil) {
		path = data.Below(root, reach(fields, path)...)
		if !slices.ContainsFunc(marked, func(above nodes.Path) bool { return above.Covers(path) }) {
			marked = append(marked, path)
		}
	}
	for _, path := range marked {
		parent, _ := o.Get(path[:len(path)-1]...)
		if list, isList := parent.([]any); isList && len(list) > 0 {
			o.Data = data.With(o.Data, path, nil)
		} else if fields, isMap := parent.(map[string]any); isMap {
			delete(fields, path[len(path)-1])
		}
	}
	o.Unknown = append(o.Unknown, marked...)
}

// reach shortens a path to its first missing field, or to the list that is too short.
func reach(fields map[string]any, path nodes.Path) nodes.Path {
	tree := nodes.Values{Data: fields}
	for i := range path {
		if _, ok := tree.Get(path[:i+1]...); !ok {
			parent, _ := tree.Get(path[:i]...)
			if _, isMap := parent.(map[string]any); isMap {
				return path[:i+1]
			}
			return path[:i]
		}
	}
	return path
}

func (r *reading) outputs() nodes.Values {
	out := newOutputs()
	for i, live := range r.live {
		if live != nil && r.set.admit(out, r.roots[i], r.entries[i]) {
			out.add(r.roots[i], r.entries[i], view(live, r.set.wantedIn(r.roots[i])), nil)
		}
	}
	return out.Values
}

// Outputs predicts what Await will return.
func (p *Plan) Outputs() nodes.Values {
	out, entries := newOutputs(), p.After()
	var unnamed []string
	for i, root := range p.set.outputPaths(entries) {
		st, wanted := p.steps[i], p.set.wantedIn(root)
		if st.wanted.HasRandomName() {
			unnamed = append(unnamed, root[1])
		} else if (st.op != "" || st.live != nil) && p.set.admit(out, root, entries[i]) {
			if st.op == "" { // What an unchanged object lacks, and is not waited for, is known to be missing.
				wanted = slices.DeleteFunc(wanted, func(path nodes.Path) bool {
					return p.set.isSpared(root, path, st.live.Object)
				})
			}
			fields, unknown := st.predict(p.set, wanted)
			out.add(root, entries[i], fields, unknown)
		}
	}
	kinds, _ := out.Data[Output].(map[string]any)
	maps.DeleteFunc(kinds, func(kind string, _ any) bool { return slices.Contains(unnamed, kind) })
	for _, kind := range slices.Compact(unnamed) {
		root := nodes.Path{Output, kind}
		out.Unknown = append(slices.DeleteFunc(out.Unknown, root.Covers), root)
	}
	return out.Values
}

// predict returns the object after this step, and what is uncertain in it.
func (st *step) predict(s *Set, wanted []nodes.Path) (fields map[string]any, unknown []nodes.Path) {
	changing := []nodes.Path{{"status"}}
	for _, field := range []string{"generation", "resourceVersion", "managedFields"} {
		if path := (nodes.Path{"metadata", field}); slices.ContainsFunc(wanted, path.Covers) {
			changing = append(changing, path)
		}
	}
	switch {
	case st.op == "":
		fields = view(st.live, wanted)
		if pending, _ := s.health(st.ref, st.live); pending != "" {
			unknown = changing
		}
	case st.op == nodes.Modify && st.result != nil:
		if fields = view(st.result, wanted); fields["status"] == nil {
			changing = changing[1:]
		}
		unknown = changing
	default:
		fields, unknown = st.predictNew(wanted)
	}
	for _, path := range wanted {
		if value, _ := (nodes.Values{Data: fields}).Get(path...); value == nil {
			unknown = append(unknown, path)
		}
	}
	for _, named := range st.wanted.Random {
		path, _ := byIndex(fields, named)
		unknown = append(unknown, path)
	}
	return fields, unknown
}

// predictNew trusts only the scalars that the node sets, since a dry run makes
// up addresses and ids, and the server may add to any struct or list.
func (st *step) predictNew(wanted []nodes.Path) (fields map[string]any, unknown []nodes.Path) {
	fields, unknown = view(st.wanted.Unstructured, wanted), []nodes.Path{{"metadata", "uid"}, {"status"}}
	for _, path := range wanted {
		value, _ := nodes.Values{Data: fields}.Get(path...)
		_, isMap := value.(map[string]any)
		_, isList := value.([]any)
		certain := !isMap && !isList || st.ref.Is("", "ConfigMap") && slices.Equal(path, nodes.Path{"data"})
		if st.result != nil { // The server may respell it, as it does 0.5 CPUs.
			stored, _ := nodes.Values{Data: st.result.Object}.Get(path...)
			certain = certain && data.Equal(value, plain(stored, false))
		}
		if !certain {
			unknown = append(unknown, path)
		}
	}
	return fields, unknown
}
