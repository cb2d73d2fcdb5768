package kudo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// A validator checks a node offline.
type validator struct{ *node }

// Validate checks names, labels and, for a local package, parameters.
func (d *driver) Validate(ctx context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{Outputs: append(liveOutputs(), "operatorVersion", "parameters"), Within: kube.Field, Reruns: true}
	n, err := d.node(req)
	if err != nil {
		return declaration, err
	}
	if req.Inputs.IsKnown("name") && req.Inputs.IsKnown("namespace") {
		declaration.Claims = []string{kube.Claim("Instance", n.inputs.Namespace, n.instanceName())}
	}
	v := validator{n}
	problems := []error{kube.Validate(req), v.checkNames(), v.checkLabels()}
	if req.Inputs.IsKnown("operator") && !req.Recorded {
		problems = append(problems, v.checkPackage(ctx, &declaration))
	}
	return declaration, errors.Join(problems...)
}

func (n validator) checkPackage(ctx context.Context, declaration *nodes.Declaration) error {
	source := n.inputs.Operator
	if err := source.Check(); err != nil {
		return nodes.Refuse(nodes.Path{"operator"}, "operator: %v", err)
	}
	if source.Path == "" {
		return nil
	}
	bundle, err := n.driver.loader.Load(ctx, source, kudopkg.Options{Dir: n.req.SourceRoot(), Offline: true})
	if err != nil {
		return nodes.Refuse(nodes.Path{"operator", "path"}, "operator %v", err)
	}
	declaration.Digest, declaration.Files = bundle.Digest, bundle.Paths
	_, err = n.encodeParameters(bundle.Root())
	return errors.Join(err, n.checkRequests(bundle.Root()))
}

func (n validator) checkNames() error {
	const rule = "use up to 63 lower-case letters, digits and '-'"
	var problems []error
	name := n.instanceName()
	_, named := n.req.Inputs.Get("name")
	switch valid := len(validation.IsDNS1123Subdomain(name)) == 0 && len(validation.IsValidLabelValue(name)) == 0; {
	case !n.req.Inputs.IsKnown("name"):
	case named && (!valid || n.inputs.Name == ""):
		problems = append(problems, nodes.Refuse(nodes.Path{"name"}, "%q cannot name an Instance: %s", n.inputs.Name, rule))
	case !valid:
		problems = append(problems, nodes.Refuse(nil, "the node's name cannot name an Instance: set name, and %s", rule))
	}
	if n.req.Inputs.IsKnown("namespace") && len(validation.IsDNS1123Label(n.inputs.Namespace)) > 0 {
		problems = append(problems, nodes.Refuse(nodes.Path{"namespace"}, "%q cannot name a namespace: %s", n.inputs.Namespace, rule))
	}
	return errors.Join(problems...)
}

func (n validator) checkLabels() error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(n.inputs.Labels)) {
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(n.inputs.Labels[key])...)
		if key == kube.EnvironmentKey || key == kube.NodeKey || key == kudolabels.OperatorLabel {
			faults = append(faults, "it is set for you, so choose another key")
		}
		if len(faults) > 0 {
			problems = append(problems, nodes.Refuse(nodes.Path{"labels", key}, "label %q: %s", key, strings.Join(faults, "; ")))
		}
	}
	return errors.Join(problems...)
}

// encodeParameters returns the known parameters as KUDO takes them, and refuses
// whatever the package would not accept.
func (n *node) encodeParameters(pkg *kudopkg.Package) (map[string]string, error) {
	var problems []error
	values := map[string]string{}
	for _, name := range data.Fields(n.req.Inputs, "parameters") {
		field := nodes.Path{"parameters", name}
		param := kudopkg.Declared(&pkg.Spec, name)
		if param == nil {
			problems = append(problems, nodes.Refuse(field, "operator %s has no parameter %q%s",
				pkg.Name(), name, suggest.DidYouMean(name, declaredNames(&pkg.Spec))))
			continue
		}
		if !n.req.Inputs.IsKnown(field...) {
			continue
		}
		value, err := kudopkg.Encode(n.inputs.Parameters[name])
		if err == nil {
			err = kudopkg.CheckValue(param, value)
		}
		if err != nil {
			problems = append(problems, nodes.Refuse(field, "parameter %s %v", name, err))
		}
		values[name] = value
	}
	for _, param := range pkg.Spec.Parameters {
		_, given := n.inputs.Parameters[param.Name]
		if !given && n.req.Inputs.IsKnown("parameters", param.Name) && kudopkg.CheckValue(&param, "") != nil {
			problems = append(problems, nodes.Refuse(nodes.Path{"parameters"},
				"operator %s needs the parameter %s, which has no default", pkg.Name(), param.Name))
		}
	}
	return values, errors.Join(problems...)
}

func declaredNames(spec *kudoapi.OperatorVersionSpec) []string {
	names := make([]string, len(spec.Parameters))
	for i, param := range spec.Parameters {
		names[i] = param.Name
	}
	return names
}
