package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Ref names an object. Namespace is empty for one that has none.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// NewRef names an object of a kind.
func NewRef(kind schema.GroupVersionKind, namespace, name string) Ref {
	return Ref{kind.GroupVersion().String(), kind.Kind, namespace, name}
}

// RefOf returns the name of an object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GetAPIVersion(), object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (r Ref) String() string { return Claim(r.Kind, r.Namespace, r.Name) }

// Claim names the object whatever its API version, so it serves as a key too.
func (r Ref) Claim() string { return Claim(r.GVK().GroupKind().String(), r.Namespace, r.Name) }

// GVK returns the object's group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Is reports whether the object is of a kind, at any version.
func (r Ref) Is(group, kind string) bool { return r.Kind == kind && r.GVK().Group == group }

// IsSecret reports whether the object is a Secret.
func (r Ref) IsSecret() bool { return r.Is("", "Secret") }

// IsNamespace reports whether the object is a Namespace.
func (r Ref) IsNamespace() bool { return r.Is("", "Namespace") }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return r.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// Claim names an object for Declaration.Claims, whose Within is then Field.
// The namespace is empty for an object that has none.
func Claim(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return kind + " " + name
}
