// Package objects plans, applies, awaits and deletes a node's Kubernetes objects.
//
// An Object is what a node wants. The inventory is the list in the node's memo of
// all that it may have written, one Entry each. A Set holds a kind's rules. It
// compares objects and inventory with a cluster and gives a Plan, with a step for
// each wanted object. What has left the inventory is pruned by a Deletion, as is
// everything when the node goes. Drift is a change to the cluster and not the file.
//
// An object is adopted if it existed before the node had it. It is kept, and so
// disowned in place of being deleted, if it was adopted or is marked keep.
//
// A container is a Namespace or a CRD, and its contents are the objects that its
// deletion takes along. Say node "ns" has Namespace shop, and is being deleted:
//
//	shop holds                     result
//	a Secret that is marked keep   shop is kept too
//	a ConfigMap of node "app"      refused, unless that node is going as well
//	a claim that is nobody's       it goes with shop, and the plan says so
package objects

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// An Entry is one object in an inventory.
type Entry struct {
	kube.Ref
	// Digest is that of the object as last applied, and empty until then.
	Digest string `json:"digest,omitempty"`
	// Secret lists, by name, the fields in which the live object may hold a secret.
	Secret []nodes.Path `json:"secret,omitempty"`
	// Expires marks a Job that the cluster deletes once it has finished.
	Expires bool `json:"expires,omitempty"`
	// Run is what was seen of such a Job.
	Run *JobRun `json:"run,omitempty"`
	// Patched lists, by name, the fields that the hooks of a release's revision changed.
	Patched []nodes.Path `json:"patched,omitempty"`
	// Adopted marks an object that existed before the node had it.
	Adopted bool `json:"adopted,omitempty"`
	// Keep marks one that was declared with a keep annotation, whether or not the
	// live object still has that.
	Keep bool `json:"keep,omitempty"`
}

// Parse reads a stream of YAML or JSON documents. It skips the empty ones. As for
// kubectl, a byte order mark says which encoding it is in.
func Parse(stream io.Reader) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(data.Decoded(stream), 4096)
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
	items, hasItems := object.Object["items"]
	itemKind, isList := strings.CutSuffix(object.GetKind(), "List")
	if !hasItems || !isList && object.GetName() != "" {
		return []*unstructured.Unstructured{object}, normalize(object)
	}
	if items != nil && asList(items) == nil {
		return nil, errors.New("a List's items must be a list")
	}
	var all []*unstructured.Unstructured
	for i, item := range asList(items) {
		// The items of a ConfigMapList need not say what they are.
		if fields := asMap(item); fields != nil && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = itemKind, object.GetAPIVersion()
		}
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
	ref := kube.RefOf(object)
	switch {
	case ref.APIVersion == "" || ref.GVK().Version == "":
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
	if ref.IsSecret() {
		return foldStringData(object)
	}
	return nil
}

// dropPlaceholders removes the empty fields that manifests commonly leave for a
// controller to fill. Applying them would undo its work on every run.
func dropPlaceholders(object *unstructured.Unstructured) {
	switch ref := kube.RefOf(object); {
	case ref.IsCRD():
		utils.RemoveCABundleFromCRD(object)
	case ref.Is("rbac.authorization.k8s.io", "ClusterRole") && object.Object["aggregationRule"] != nil:
		delete(object.Object, "rules")
	case ref.GVK().Group == "admissionregistration.k8s.io":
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
		return fmt.Errorf("%s: stringData%w", kube.RefOf(secret), err)
	}
	encoded, err := texts(secret.Object["data"])
	if err != nil {
		return fmt.Errorf("%s: data%w", kube.RefOf(secret), err)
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
