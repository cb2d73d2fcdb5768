package objects

import (
	"encoding/json"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A fieldSet is a tree of managedFields, in which the server notes who set what:
//
//	{"f:spec": {"f:ports": {"k:{\"port\":80}": {".": {}, "f:name": {}}}}}
//
// "f:" picks a field, "k:" a list's element by its keys, and "v:" one by its value.
type fieldSet map[string]fieldSet

// A manager picks entries of an object's managedFields.
type manager func(metav1.ManagedFieldsEntry) bool

func anyone(metav1.ManagedFieldsEntry) bool { return true }

func named(name string, operation metav1.ManagedFieldsOperationType) manager {
	return func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == name && entry.Operation == operation && entry.Subresource == ""
	}
}

// fieldsOf is empty if no such manager has written the object.
func fieldsOf(live *unstructured.Unstructured, picks manager) fieldSet {
	all := fieldSet{}
	for _, entry := range live.GetManagedFields() {
		var one fieldSet
		if picks(entry) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &one) == nil {
			all.add(one)
		}
	}
	if written, ok := all["f:stringData"]; ok { // A Secret stores those keys in data.
		all.add(fieldSet{"f:data": written})
	}
	return all
}

func (s fieldSet) add(other fieldSet) {
	for key, below := range other {
		if key == "." {
			continue
		}
		if s[key] == nil {
			s[key] = fieldSet{}
		}
		s[key].add(below)
	}
}

// setBy returns the part of a live object that some managers have set.
func setBy(live *unstructured.Unstructured, picks manager) map[string]any {
	theirs := fieldsOf(live, picks)
	if len(theirs) == 0 {
		return nil
	}
	part, _ := theirs.extract(live.Object, fieldsOf(live, anyone)).(map[string]any)
	return part
}

// extract takes the set's part of a value. A value below which nobody has anything,
// such as a selector, is owned as a whole.
func (s fieldSet) extract(value any, everyones fieldSet) any {
	if len(everyones) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, field := range value {
			if below, owned := s["f:"+name]; owned {
				part[name] = below.extract(field, everyones["f:"+name])
			}
		}
		return part
	case []any:
		part := []any{}
		for _, element := range value {
			if owned, ok := s.extractElement(element, everyones); ok {
				part = append(part, owned)
			}
		}
		return part
	}
	return value
}

func (s fieldSet) extractElement(element any, everyones fieldSet) (any, bool) {
	fields, isStruct := element.(map[string]any)
	if !isStruct {
		_, owned := s["v:"+data.Text(element)]
		return element, owned
	}
	for label, below := range s {
		var keys map[string]any
		if text, keyed := strings.CutPrefix(label, "k:"); !keyed || utiljson.Unmarshal([]byte(text), &keys) != nil {
			continue
		}
		if hasAll(fields, keys) {
			extracted, _ := below.extract(fields, everyones[label]).(map[string]any)
			maps.Copy(keys, extracted)
			return keys, true
		}
	}
	return nil, false
}

func hasAll(fields, keys map[string]any) bool {
	for name, want := range keys {
		if data.Text(fields[name]) != data.Text(want) {
			return false
		}
	}
	return true
}
