package objects

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Some fields of a live object are left to others although the node sets them: those
// that it ignores, those that a release's hooks patched, and those that it leaves empty
// and a controller has filled, such as the tls.crt of a webhook's Secret.

// A spot is one place in each of several versions of an object. A value is nil where
// a version has nothing there.
type spot struct {
	path         nodes.Path
	wanted, live any
	// before holds what was wanted earlier, and controllers what they have set.
	before      []any
	controllers any
	inList      bool
}

// labels names a struct's fields, and a list's elements by their names or else their indexes.
func labels(value any) []string {
	if fields, ok := value.(map[string]any); ok {
		return data.Fields(nodes.Values{Data: fields})
	}
	names := elementNames(asList(value))
	for i := len(names); i < len(asList(value)); i++ {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

func child(value any, label string) any {
	if list, ok := value.([]any); ok {
		if i := slices.Index(labels(list), label); i >= 0 {
			return list[i]
		}
	}
	return asMap(value)[label]
}

func (s spot) below(label string) spot {
	inner := spot{
		path: data.Below(s.path, label), wanted: child(s.wanted, label), live: child(s.live, label),
		controllers: child(s.controllers, label), inList: s.inList || asList(s.wanted) != nil,
	}
	for _, earlier := range s.before {
		inner.before = append(inner.before, child(earlier, label))
	}
	return inner
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func (s spot) wasSet() bool {
	return slices.ContainsFunc(s.before, func(value any) bool { return !isEmpty(value) })
}

// isFilled is for a spot that the wanted object has. A null there says nothing, so
// it gives way to a default, and to a person, too.
func (s spot) isFilled() bool {
	return isEmpty(s.wanted) && !isEmpty(s.live) && !s.wasSet() && (s.wanted == nil || !isEmpty(s.controllers))
}

// A leaver takes out of a wanted object what is left to others.
type leaver struct {
	ignored    []nodes.Path
	clientSide bool
	// copied is set once a live value is among the wanted ones.
	copied bool
}

// leaveToOthers changes wanted.
func (r request) leaveToOthers(wanted *unstructured.Unstructured, before []map[string]any) {
	top := spot{wanted: wanted.Object, live: r.live.Object, controllers: setBy(r.live, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != r.set.Manager && !strings.HasPrefix(entry.Manager, "kubectl")
	})}
	for _, earlier := range before {
		top.before = append(top.before, earlier)
	}
	if r.step.asRecorded() && !r.clientSide {
		top.before = append(top.before[:0], r.step.wanted.Object)
	}
	l := &leaver{ignored: slices.Concat(r.set.ignored(r.step.ref), r.step.entry.Patched), clientSide: r.clientSide}
	if l.visit(top); l.copied && !r.clientSide {
		wanted.SetResourceVersion(r.live.GetResourceVersion())
	}
}

func (l *leaver) visit(s spot) {
	if list, isList := s.wanted.([]any); isList {
		for i, label := range labels(list) {
			if inner := s.below(label); isIgnored(l.ignored, inner.path) && inner.live != nil {
				list[i], l.copied = runtime.DeepCopyJSONValue(inner.live), true
			} else {
				l.visit(inner)
			}
		}
		return
	}
	fields := asMap(s.wanted)
	if fields == nil {
		return
	}
	for _, name := range data.Union(labels(fields), labels(asMap(s.live))) {
		inner := s.below(name)
		_, isWanted := fields[name]
		ignored := isIgnored(l.ignored, inner.path) && !IsMark(inner.path)
		switch {
		case !isWanted && !inner.wasSet():
		case !ignored && (!isWanted || !inner.isFilled()):
			l.visit(inner)
		case inner.live == nil, !ignored && !l.clientSide && !inner.inList:
			// A server-side apply leaves alone what it is silent about, but not in a list
			// that it replaces whole, nor a field that was ours alone.
			delete(fields, name)
		default:
			l.keep(fields, name, inner)
		}
	}
}

// keep wants a field as it is live, but for the marks that say whose the object is.
func (l *leaver) keep(fields map[string]any, name string, s spot) {
	fields[name], l.copied = runtime.DeepCopyJSONValue(s.live), true
	for key, value := range asMap(s.wanted) {
		if kept := asMap(fields[name]); kept != nil && IsMark(data.Below(s.path, key)) {
			kept[key] = value
		}
	}
}

// A Period is a span of the API server's time.
type Period struct{ From, To time.Time }

// PatchedDuring returns, by claim, the fields of placed objects that other managers gave
// another value in one of the periods, and that are still theirs.
func (s *Set) PatchedDuring(ctx context.Context, all []*Object, periods []Period) (map[string][]nodes.Path, error) {
	if len(periods) == 0 {
		return nil, nil
	}
	during := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != s.Manager && entry.Subresource == "" && entry.Time != nil &&
			slices.ContainsFunc(periods, func(p Period) bool { return !entry.Time.Time.Before(p.From) && !entry.Time.After(p.To) })
	}
	found := make([][]nodes.Path, len(all))
	err := each(all, func(i int, object *Object) error {
		live, err := s.Cluster.Get(ctx, kube.RefOf(object.Unstructured))
		if live != nil {
			found[i] = overwritten(spot{wanted: object.Object, live: live.Object, controllers: setBy(live, during)})
		}
		return err
	})
	patched := map[string][]nodes.Path{}
	for i, paths := range found {
		patched[kube.RefOf(all[i].Unstructured).Claim()] = paths
	}
	return patched, err
}

// overwritten lists the wanted fields that the spot's controllers have set otherwise.
// A list without names counts as one field.
func overwritten(s spot) (paths []nodes.Path) {
	switch {
	case s.controllers == nil:
		return nil
	case isEmpty(s.wanted), asMap(s.wanted) == nil && elementNames(asList(s.wanted)) == nil:
		if data.Text(s.wanted) == data.Text(s.live) {
			return nil
		}
		return []nodes.Path{s.path}
	}
	for _, label := range labels(s.wanted) {
		paths = append(paths, overwritten(s.below(label))...)
	}
	return paths
}
