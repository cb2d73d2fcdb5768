package kudocontroller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks the names, and the settings of the pod.
func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{Outputs: []string{kube.Field}, Claims: []string{claim}, Within: kube.Field}
	in, err := decode(req.Inputs)
	if err != nil {
		return declaration, err
	}
	problems := []error{kube.Validate(req)}
	check := func(faults func(string) []string, field ...string) {
		value, _ := req.Inputs.Get(field...)
		if text, ok := value.(string); ok && len(faults(text)) > 0 {
			problems = append(problems, nodes.Refuse(field, "%s %q: %s", nodes.Path(field), text, faults(text)[0]))
		}
	}
	check(validation.IsDNS1123Label, "namespace")
	check(validation.IsDNS1123Subdomain, "serviceAccount")
	check(imageFaults, "image")
	for i := range in.ImagePullSecrets {
		check(validation.IsDNS1123Subdomain, "imagePullSecrets", strconv.Itoa(i))
	}
	for _, key := range slices.Sorted(maps.Keys(in.NodeSelector)) {
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			problems = append(problems, nodes.Refuse(nodes.Path{"nodeSelector", key}, "nodeSelector %q: %s", key, faults[0]))
		}
		check(validation.IsValidLabelValue, "nodeSelector", key)
	}
	for i, toleration := range in.Tolerations {
		field := nodes.Path{"tolerations", strconv.Itoa(i)}
		if fault := tolerationFault(toleration); fault != "" && req.Inputs.IsKnown(field...) {
			problems = append(problems, nodes.Refuse(field, "%s: %s", field, fault))
		}
	}
	return declaration, errors.Join(problems...)
}

func imageFaults(image string) []string {
	if image == "" || strings.ContainsAny(image, " \t\n") {
		return []string{"expected a name such as kudobuilder/controller:v0.19.0"}
	}
	return nil
}

// tolerationFault is empty for a toleration that the API server accepts.
func tolerationFault(t corev1.Toleration) string {
	exists := t.Operator == corev1.TolerationOpExists
	switch {
	case exists && t.Value != "":
		return `operator "Exists" takes no value`
	case !exists && t.Key == "":
		return `give a key, or operator "Exists" to tolerate every taint`
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		return `tolerationSeconds needs effect "NoExecute"`
	case t.Key == "":
		return ""
	}
	return strings.Join(append(validation.IsQualifiedName(t.Key), validation.IsValidLabelValue(t.Value)...), "; ")
}
