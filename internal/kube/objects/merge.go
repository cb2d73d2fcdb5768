package objects

import (
	"encoding/json"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/orchestrate/orchestrate/internal/data"
)

// merge returns what `kubectl apply` and Helm 3 make of a live object: what is wanted
// is set, what was wanted before and is no longer is removed, and the rest stays.
func merge(live, wanted *unstructured.Unstructured, before []map[string]any) (*unstructured.Unstructured, error) {
	if len(before) == 0 {
		before = []map[string]any{{}}
	}
	merged := live.DeepCopy()
	for _, original := range before {
		original = runtime.DeepCopyJSON(original)
		original["apiVersion"], original["kind"] = wanted.GetAPIVersion(), wanted.GetKind()
		text, err := strategicMerge(original, wanted, merged.Object)
		if err != nil { // The kind, or one of its fields, is not built in.
			text, err = plainMerge(encode(original), encode(wanted.Object), encode(merged.Object))
		}
		if merged = (&unstructured.Unstructured{}); err == nil {
			err = utiljson.Unmarshal(text, &merged.Object)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func encode(value any) json.RawMessage { return []byte(data.Text(value)) }

func plainMerge(original, wanted, live []byte) ([]byte, error) {
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, live)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(live, patch)
}

// strategicMerge may change original and live.
func strategicMerge(original map[string]any, wanted *unstructured.Unstructured, live map[string]any) ([]byte, error) {
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	settleRepeats(schema, original, wanted.Object, live)
	patch, err := strategicpatch.CreateThreeWayMergePatch(encode(original), encode(wanted.Object), encode(live), schema, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(encode(live), patch, schema)
}

// settleRepeats puts the wanted list in place wherever one repeats a key, as an env
// may a name, or ports a number. A strategic merge would take such elements for one,
// and remove both when one leaves.
func settleRepeats(schema strategicpatch.LookupPatchMeta, original, wanted, live map[string]any) {
	for name, field := range wanted {
		switch field := field.(type) {
		case map[string]any:
			if inner, _, err := schema.LookupPatchMetadataForStruct(name); err == nil {
				settleRepeats(inner, asMap(original[name]), field, asMap(live[name]))
			}
		case []any:
			inner, list, err := schema.LookupPatchMetadataForSlice(name)
			key := list.GetPatchMergeKey()
			if err != nil || key == "" || live == nil {
				continue
			}
			if repeats(field, key) || repeats(asList(original[name]), key) || repeats(asList(live[name]), key) {
				if live[name] = runtime.DeepCopyJSONValue(field); original != nil {
					original[name] = live[name]
				}
				continue
			}
			for _, element := range field {
				fields := asMap(element)
				settleRepeats(inner, withKey(original[name], key, fields[key]), fields, withKey(live[name], key, fields[key]))
			}
		}
	}
}

func repeats(list []any, key string) bool {
	keys := make([]string, len(list))
	for i, element := range list {
		keys[i] = data.Text(asMap(element)[key])
	}
	return len(data.Union(keys)) < len(keys)
}

func withKey(list any, key string, value any) map[string]any {
	has := func(element any) bool { return data.Text(asMap(element)[key]) == data.Text(value) }
	if i := slices.IndexFunc(asList(list), has); i >= 0 {
		return asMap(asList(list)[i])
	}
	return nil
}

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}
