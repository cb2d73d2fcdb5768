package kudocontroller

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks the names.
func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{Outputs: []string{kube.Field}, Claims: []string{claim}, Within: kube.Field}
	problems := []error{kube.Validate(req)}
	check := func(field string, faults func(string) []string) {
		value, _ := req.Inputs.Get(field)
		if text, ok := value.(string); ok && len(faults(text)) > 0 {
			problems = append(problems, nodes.Refuse(nodes.Path{field}, "%s %q: %s", field, text, faults(text)[0]))
		}
	}
	check("namespace", validation.IsDNS1123Label)
	check("serviceAccount", validation.IsDNS1123Subdomain)
	check("image", func(image string) []string {
		if image == "" || strings.ContainsAny(image, " \t\n") {
			return []string{"expected a name such as kudobuilder/controller:v0.19.0"}
		}
		return nil
	})
	return declaration, errors.Join(problems...)
}
