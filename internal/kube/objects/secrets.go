package objects

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/nodes"
)

// An object that is secret as a whole, as one from a secret document is, has secret
// values but a public kind, namespace and name. A name or a namespace is hidden only
// if its own path is listed, which says that it derives from a secret value.

// NamePath returns the path of an object's name.
func NamePath() nodes.Path { return nodes.Path{"metadata", "name"} }

// NamespacePath returns the path of an object's namespace.
func NamespacePath() nodes.Path { return nodes.Path{"metadata", "namespace"} }

func isNamePath(path nodes.Path) bool {
	return slices.Equal(path, NamePath()) || slices.Equal(path, NamespacePath())
}

func lists(paths []nodes.Path, path nodes.Path) bool {
	return slices.ContainsFunc(paths, func(listed nodes.Path) bool { return slices.Equal(listed, path) })
}

// shown returns an object's name without the parts that are hidden.
func shown(ref kube.Ref, secret []nodes.Path) kube.Ref {
	if lists(secret, NamePath()) {
		ref.Name = redact.Mask
	}
	if lists(secret, NamespacePath()) && ref.Namespace != "" {
		ref.Namespace = redact.Mask
	}
	return ref
}

// Change begins a plan's line for an object with some secret fields. It has an
// Address if the Path hides a name, or is short of a group that the cluster added.
func (s *Set) Change(ref kube.Ref, op nodes.Op, secret []nodes.Path) nodes.Change {
	s.concealName(ref, secret)
	change := nodes.Change{Path: shown(ref, secret).String(), Op: op}
	if change.Path != ref.String() || !s.Cluster.IsBuiltIn(ref) {
		change.Address = ref.Claim()
	}
	return change
}

// concealName has a hidden name masked in errors and progress too, since a template
// may have made it from a secret in a way that nothing else knows.
func (s *Set) concealName(ref kube.Ref, secret []nodes.Path) {
	public := shown(ref, secret)
	if public.Name != ref.Name {
		s.Request.Conceal(ref.Name)
	}
	if public.Namespace != ref.Namespace {
		s.Request.Conceal(ref.Namespace)
	}
}

// admit reports whether an object belongs in the outputs. There a hidden name would be
// a key, which is shown. So such an object is left out unless the environment needs it,
// and all of its kind are secret if that is by other means than spelling its name.
func (s *Set) admit(out *outputs, root nodes.Path, entry Entry) bool {
	if shown(entry.Ref, entry.Secret) == entry.Ref {
		return true
	}
	kind := root[:2:2]
	above := slices.ContainsFunc(s.Request.Wanted, func(path nodes.Path) bool { return path.Covers(kind) })
	if above && !lists(out.Secret, kind) {
		out.Secret = append(out.Secret, kind)
	}
	return len(s.wantedIn(root)) > 0
}

// secretOutputs lists, by name, the secret parts of an object as an output. Whatever
// is listed gets masked in all messages, so of a wholly secret object it leaves out
// what identifies it, and takes our own marks out of fields.
func secretOutputs(entry Entry, fields map[string]any) []nodes.Path {
	secret := slices.Clone(entry.Secret)
	if lists(secret, nodes.Path{}) {
		secret = append(secret, nodes.Path{"metadata"})
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !slices.Contains([]string{"apiVersion", "kind", "status"}, key) && (key != "type" || !entry.IsSecret()) {
				secret = append(secret, nodes.Path{key})
			}
		}
	}
	if lists(secret, nodes.Path{"metadata"}) {
		metadata, _ := fields["metadata"].(map[string]any)
		for _, group := range []string{"annotations", "labels"} {
			values, _ := metadata[group].(map[string]any)
			maps.DeleteFunc(values, func(key string, _ any) bool { return IsMark(nodes.Path{"metadata", group, key}) })
			secret = append(secret, nodes.Path{"metadata", group})
		}
	}
	secret = slices.DeleteFunc(secret, func(path nodes.Path) bool { return path.Covers(nodes.Path{"metadata"}) })
	if whole := (nodes.Path{"data"}); entry.IsSecret() {
		secret = slices.Insert(slices.DeleteFunc(secret, whole.Covers), 0, whole)
	}
	return secret
}

// Mask hides the objects' secret fields in a message. A template may have changed
// a secret into a text that nothing else knows to mask.
func Mask(message string, all ...*Object) string {
	var texts []string
	for _, object := range all {
		public := shown(kube.RefOf(object.Unstructured), object.Secret).String()
		data.Leaves(nil, content(object.Unstructured, true), func(at nodes.Path, leaf any) {
			text, _ := leaf.(string)
			if len(text) >= redact.MinLength && slices.ContainsFunc(object.Secret, at.Overlaps) &&
				!IsMark(at) && !strings.Contains(public, text) {
				quoted := strconv.Quote(text)
				texts = append(texts, text, quoted[1:len(quoted)-1])
			}
		})
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, redact.Mask)
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
