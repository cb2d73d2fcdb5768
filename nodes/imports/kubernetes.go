package imports

import (
	"cmp"
	"context"
	"encoding/base64"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func (n *node) readObject(ctx context.Context) (*reading, error) {
	target, err := n.clusters.Open(ctx, n.req)
	if err != nil {
		return nil, err
	}
	ref := *n.From.Kubernetes
	ref.Namespace = cmp.Or(ref.Namespace, "default")
	live, err := target.Cluster.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, absent("the cluster has no %s; its owners must make it first, or else correct `from`", ref)
	}
	edition := string(live.GetUID()) + "/" + live.GetResourceVersion()
	found := &reading{name: ref.String(), cluster: target.Header.Cluster, edition: func(string) string { return edition }}
	// The first two change by themselves, and the last repeats the rest, a Secret's data too.
	unstructured.RemoveNestedField(live.Object, "metadata", "managedFields")
	unstructured.RemoveNestedField(live.Object, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if found.values.Data, err = data.Plain(live.Object); err == nil && ref.APIVersion == "v1" && ref.Kind == "Secret" {
		decodeSecret(&found.values)
	}
	return found, err
}

// decodeSecret adds as stringData whatever of a Secret's data is text, and marks both.
func decodeSecret(secret *nodes.Values) {
	encoded, _ := secret.Data["data"].(map[string]any)
	texts := map[string]any{}
	for _, key := range data.Fields(*secret, "data") {
		secret.Secret = append(secret.Secret, nodes.Path{"data", key})
		text, _ := encoded[key].(string)
		if plain, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(plain) {
			texts[key], secret.Secret = string(plain), append(secret.Secret, nodes.Path{"stringData", key})
		}
	}
	secret.Data["stringData"] = texts
}
