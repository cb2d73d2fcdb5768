package kudocontroller

import (
	"reflect"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type fields = map[string]any

func kudoTypes() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[kudoapi.Operator](), reflect.TypeFor[kudoapi.OperatorVersion](), reflect.TypeFor[kudoapi.Instance]()}
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// definition is the spec of the CustomResourceDefinition for one of KUDO's types.
func definition(t reflect.Type) fields {
	version := fields{
		"name": kudoapi.SchemeGroupVersion.Version, "served": true, "storage": true,
		"schema": fields{"openAPIV3Schema": schemaOf(t)},
	}
	if t == reflect.TypeFor[kudoapi.Instance]() {
		version["subresources"] = fields{"status": fields{}}
	}
	return fields{
		"group": kudoapi.SchemeGroupVersion.Group, "scope": "Namespaced", "versions": []any{version},
		"names": fields{"kind": t.Name(), "listKind": t.Name() + "List", "singular": strings.ToLower(t.Name()), "plural": plural(t.Name())},
	}
}

// schemaOf describes a type's JSON. Nothing is marked nullable, since the API
// server drops a null and Go reads an absent field the same way.
func schemaOf(t reflect.Type) fields {
	switch {
	case t == reflect.TypeFor[metav1.Time]():
		return fields{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[metav1.ObjectMeta]():
		return fields{"type": "object"}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.Slice:
		return fields{"type": "array", "items": schemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return fields{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case t.Kind() == reflect.Bool:
		return fields{"type": "boolean"}
	case t.Kind() == reflect.Int64:
		return fields{"type": "integer", "format": "int64"}
	case t.Kind() != reflect.Struct:
		return fields{"type": "string"}
	}
	properties := fields{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// An embedded struct with a name, as metadata is, keeps its fields to itself.
		outer, _, _ := strings.Cut(t.Field(field.Index[0]).Tag.Get("json"), ",")
		if name != "" && (len(field.Index) == 1 || outer == "") {
			properties[name] = schemaOf(field.Type)
		}
	}
	if len(properties) == 0 {
		return fields{"type": "object"}
	}
	return fields{"type": "object", "properties": properties}
}
