package objects

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A path "by name" picks a list's element by its name field, as in
// containers.web.env.TOKEN, and ends at any other list. It stays true when the
// server merges more elements in.

// lastApplied repeats a whole object, secrets included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// plain copies a value as plain data. With byName, named lists become maps.
func plain(value any, byName bool) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = plain(field, byName)
		}
		return fields
	case []any:
		if names := elementNames(value); byName && names != nil {
			fields := make(map[string]any, len(value))
			for i, name := range names {
				fields[name] = plain(value[i], true)
			}
			return fields
		}
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = plain(element, false)
		}
		return list
	case int64, float64:
		return json.Number(data.Text(value))
	}
	return value
}

// elementNames returns nil unless each element has a name of its own.
func elementNames(list []any) []string {
	var names []string
	for _, element := range list {
		fields, _ := element.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" || slices.Contains(names, name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// ByName turns a path with list indexes into a path by name.
func ByName(object *unstructured.Unstructured, path nodes.Path) nodes.Path {
	named := slices.Clone(path)
	if kube.RefOf(object).IsSecret() && len(path) > 0 && path[0] == "stringData" {
		named[0] = "data"
	}
	for i, label := range path {
		parent, _ := nodes.Values{Data: object.Object}.Get(path[:i]...)
		if list, ok := parent.([]any); ok {
			names := elementNames(list)
			index, err := strconv.Atoi(label)
			if err != nil || index >= len(names) {
				return named[:i]
			}
			named[i] = names[index]
		}
	}
	return named
}

// byIndex turns a path by name into one with list indexes, if it leads anywhere.
func byIndex(tree map[string]any, named nodes.Path) (nodes.Path, bool) {
	path := slices.Clone(named)
	for i, label := range named {
		parent, _ := nodes.Values{Data: tree}.Get(path[:i]...)
		if list, ok := parent.([]any); ok {
			names := elementNames(list)
			if names == nil {
				return path[:i], true
			}
			path[i] = strconv.Itoa(slices.Index(names, label))
		}
	}
	_, found := nodes.Values{Data: tree}.Get(path...)
	return path, found
}

// Differences lists, by name, the fields in which two objects differ.
func Differences(a, b *unstructured.Unstructured) []nodes.Path {
	var paths []nodes.Path
	from, _ := plain(a.Object, true).(map[string]any)
	to, _ := plain(b.Object, true).(map[string]any)
	data.EachDiff(nodes.Values{Data: from}, nodes.Values{Data: to}, func(path nodes.Path, _ nodes.Change) {
		paths = append(paths, path)
	})
	return paths
}

// content is the part of an object that applying can change.
func content(object *unstructured.Unstructured, byName bool) map[string]any {
	if object == nil {
		return nil
	}
	fields, _ := plain(object.Object, byName).(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
	annotations, _ := metadata["annotations"].(map[string]any)
	delete(annotations, lastApplied)
	for _, key := range []string{"apiVersion", "kind", "status"} {
		delete(fields, key)
	}
	return fields
}

// fieldChanges compares two states of an object, of which from may be nil. No
// secret value is copied into the result.
func fieldChanges(from, to *unstructured.Unstructured, secret, random []nodes.Path) []nodes.Change {
	before, after := content(from, true), content(to, true)
	if kube.RefOf(to).IsSecret() {
		secret = slices.Clone(secret)
		for _, side := range []map[string]any{before, after} {
			values, _ := side["data"].(map[string]any)
			for key := range values {
				secret = append(secret, nodes.Path{"data", key})
			}
		}
	}
	secret = slices.DeleteFunc(slices.Clone(secret), isNamePath)
	random = slices.DeleteFunc(slices.Clone(random), nodes.Path{"metadata", "name"}.Covers)
	var changes []nodes.Change
	marked := nodes.Values{Data: after, Secret: secret, Unknown: random}
	data.EachDiff(nodes.Values{Data: before}, marked, func(path nodes.Path, change nodes.Change) {
		if change.Secret {
			change.From, change.To = nil, nil
		}
		// A list that repeats a name is not a map by name, so its counterpart must not be one.
		if _, isList := change.From.([]any); isList && asMap(change.To) != nil {
			change.To = valueAt(to, path)
		} else if _, isList := change.To.([]any); isList && asMap(change.From) != nil {
			change.From = valueAt(from, path)
		}
		if change.Secret && len(path) == 0 {
			change.Detail = "any of its fields may derive from a secret"
		}
		if from != nil || !isObvious(path, change) {
			changes = append(changes, change)
		}
	})
	return changes
}

func valueAt(object *unstructured.Unstructured, named nodes.Path) any {
	fields := content(object, false)
	path, _ := byIndex(fields, named)
	value, _ := nodes.Values{Data: fields}.Get(path...)
	return value
}

// isObvious tells the fields that are not worth listing for a new object.
func isObvious(path nodes.Path, change nodes.Change) bool {
	n := len(path)
	if n < 2 {
		return n == 1 && path[0] == "metadata"
	}
	return path[n-1] == "name" && change.To == path[n-2] || IsMark(path)
}

// IsMark reports whether a field is one of the labels and annotations that say
// whose an object is.
func IsMark(path nodes.Path) bool {
	marks := []string{
		kube.EnvironmentKey, kube.NodeKey, kube.ManagedByKey, kube.ReleaseNameKey, kube.ReleaseNamespaceKey,
	}
	return len(path) == 3 && path[0] == "metadata" && slices.Contains(marks, path[2])
}

// union returns the paths of both lists, sorted and without repeats.
func union(a, b []nodes.Path) []nodes.Path {
	all := slices.Concat(a, b)
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}
