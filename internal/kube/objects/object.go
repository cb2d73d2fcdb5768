// Package objects plans, applies, prunes and awaits a node's Kubernetes objects.
//
// An Object is what a node wants, and an Entry is what its memo records about
// one. A Set compares the two with a cluster, and gives a Plan.
package objects

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Object is one object as a node wants it.
type Object struct {
	*unstructured.Unstructured
	// Origin is the input that it came from, for errors.
	Origin nodes.Path
	// Secret lists the fields that derive from a secret, and Random those that
	// will differ when the object is really made. Both are paths by name.
	Secret, Random []nodes.Path
}

// A Ref names an object. Namespace is empty for one that has none.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// An Entry is the record of an object that a node owns, or was about to write.
type Entry struct {
	Ref
	// Digest is that of the object as last applied, and empty until then.
	Digest string `json:"digest,omitempty"`
	// Secret lists, by name, the fields in which the live object may hold a secret.
	Secret []nodes.Path `json:"secret,omitempty"`
	// Expires marks a Job that the cluster deletes once it has finished.
	Expires bool `json:"expires,omitempty"`
}

// RefOf returns the name of an object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GetAPIVersion(), object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (r Ref) String() string { return kube.Claim(r.Kind, r.Namespace, r.Name) }

// Claim names the object whatever its API version, so it serves as a key too.
func (r Ref) Claim() string { return kube.Claim(r.gvk().GroupKind().String(), r.Namespace, r.Name) }

func (r Ref) gvk() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

func (r Ref) is(group, kind string) bool { return r.Kind == kind && r.gvk().Group == group }
func (r Ref) isSecret() bool             { return r.is("", "Secret") }
func (r Ref) isNamespace() bool          { return r.is("", "Namespace") }
func (r Ref) isCRD() bool                { return r.is("apiextensions.k8s.io", "CustomResourceDefinition") }

// Parse reads a stream of YAML or JSON documents. It skips the empty ones.
func Parse(stream io.Reader) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(stream, 4096)
	for n := 1; ; n++ {
		var document rawDocument
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		var found []*unstructured.Unstructured
		if err == nil && len(document) > 0 && string(document) != "null" {
			found, err = FromJSON(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
		all = append(all, found...)
	}
}

type rawDocument []byte

func (d *rawDocument) UnmarshalJSON(text []byte) error {
	*d = slices.Clone(text)
	return nil
}

// FromJSON checks and returns one object, or the items of a List.
func FromJSON(text []byte) ([]*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if utiljson.Unmarshal(text, &object.Object) != nil {
		return nil, errors.New("not a Kubernetes object")
	}
	items, isList := object.Object["items"].([]any)
	if !isList || object.GetName() != "" {
		return []*unstructured.Unstructured{object}, normalize(object)
	}
	var all []*unstructured.Unstructured
	for i, item := range items {
		found, err := FromJSON([]byte(data.Text(item)))
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

// normalize refuses what cannot be applied, and drops what only a server sets.
func normalize(object *unstructured.Unstructured) error {
	ref := RefOf(object)
	switch {
	case ref.APIVersion == "" || ref.gvk().Version == "":
		return errors.New("an object needs an apiVersion such as \"apps/v1\"")
	case ref.Kind == "":
		return errors.New("an object needs a kind")
	case ref.Name == "":
		return fmt.Errorf("a %s needs a metadata.name", ref.Kind)
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	if _, isText := metadata["namespace"].(string); !isText && metadata["namespace"] != nil {
		return fmt.Errorf("%s: metadata.namespace must be a string", ref)
	}
	// The accessors answer a map with one value that is no string by dropping it all.
	for _, field := range []string{"labels", "annotations"} {
		if _, err := texts(metadata[field]); err != nil {
			return fmt.Errorf("%s: metadata.%s%w", ref, field, err)
		}
	}
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		delete(metadata, field)
	}
	delete(object.Object, "status")
	dropPlaceholders(object)
	if ref.isSecret() {
		return foldStringData(object)
	}
	return nil
}

// dropPlaceholders removes the empty fields that manifests commonly leave for a
// controller to fill. Applying them would undo its work on every run.
func dropPlaceholders(object *unstructured.Unstructured) {
	switch ref := RefOf(object); {
	case ref.isCRD():
		utils.RemoveCABundleFromCRD(object)
	case ref.is("rbac.authorization.k8s.io", "ClusterRole") && object.Object["aggregationRule"] != nil:
		delete(object.Object, "rules")
	case ref.gvk().Group == "admissionregistration.k8s.io":
		webhooks, _ := object.Object["webhooks"].([]any)
		for _, item := range webhooks {
			webhook, _ := item.(map[string]any)
			config, _ := webhook["clientConfig"].(map[string]any)
			if bundle, _ := config["caBundle"].(string); bundle == "" || bundle == "Cg==" { // A newline.
				delete(config, "caBundle")
			}
		}
	}
}

// foldStringData is needed because the server stores only data, and so would
// never remove a key that left stringData.
func foldStringData(secret *unstructured.Unstructured) error {
	plain, err := texts(secret.Object["stringData"])
	if err != nil {
		return fmt.Errorf("%s: stringData%w", RefOf(secret), err)
	}
	encoded, err := texts(secret.Object["data"])
	if err != nil {
		return fmt.Errorf("%s: data%w", RefOf(secret), err)
	}
	for key, value := range plain {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret.Object, "stringData")
	if len(encoded) == 0 {
		return nil
	}
	return unstructured.SetNestedStringMap(secret.Object, encoded, "data")
}

// texts reads a map of strings, in which null means "". Its error continues a path.
func texts(value any) (map[string]string, error) {
	fields, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, errors.New(" must be a map of strings")
	}
	all := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if fields[key] == nil {
			fields[key] = ""
		}
		if all[key], ok = fields[key].(string); !ok {
			return nil, fmt.Errorf(".%s must be a string", nodes.Path{key})
		}
	}
	return all, nil
}
