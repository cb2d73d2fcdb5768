package kudopkg

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/sprig/v3"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A retirement says what became of an API version that Kubernetes removed. Only
// for the kinds listed in same does the successor read a document the same way.
type retirement struct {
	successor string
	same      []string
}

func retirements() map[string]retirement {
	return map[string]retirement{
		"policy/v1beta1":                       {"policy/v1", []string{"PodDisruptionBudget"}},
		"rbac.authorization.k8s.io/v1beta1":    {"rbac.authorization.k8s.io/v1", []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}},
		"batch/v1beta1":                        {"batch/v1", []string{"CronJob"}},
		"apps/v1beta2":                         {"apps/v1", []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}},
		"autoscaling/v2beta2":                  {"autoscaling/v2", []string{"HorizontalPodAutoscaler"}},
		"scheduling.k8s.io/v1beta1":            {"scheduling.k8s.io/v1", []string{"PriorityClass"}},
		"storage.k8s.io/v1beta1":               {"storage.k8s.io/v1", []string{"StorageClass", "CSIDriver"}},
		"coordination.k8s.io/v1beta1":          {"coordination.k8s.io/v1", []string{"Lease"}},
		"node.k8s.io/v1beta1":                  {"node.k8s.io/v1", []string{"RuntimeClass"}},
		"apiregistration.k8s.io/v1beta1":       {"apiregistration.k8s.io/v1", []string{"APIService"}},
		"networking.k8s.io/v1beta1":            {"networking.k8s.io/v1", []string{"IngressClass"}},
		"extensions/v1beta1":                   {"networking.k8s.io/v1", []string{"NetworkPolicy"}},
		"apps/v1beta1":                         {},
		"autoscaling/v2beta1":                  {},
		"batch/v2alpha1":                       {},
		"rbac.authorization.k8s.io/v1alpha1":   {},
		"apiextensions.k8s.io/v1beta1":         {},
		"admissionregistration.k8s.io/v1beta1": {},
		"certificates.k8s.io/v1beta1":          {},
		"discovery.k8s.io/v1beta1":             {},
	}
}

// Templates are Go templates and not yet YAML, so they are read as lines.
var (
	documentStart  = regexp.MustCompile(`(?m)^---`)
	apiVersionLine = regexp.MustCompile(`(?m)^["']?apiVersion["']?:[ \t]*["']?([\w./-]+)["']?[ \t]*(?:#.*)?$`)
	kindLine       = regexp.MustCompile(`(?m)^["']?kind["']?:[ \t]*["']?(\w+)`)
	selectorLine   = regexp.MustCompile(`\bselector["']?:`)
	selectorTerm   = regexp.MustCompile(`(?m)^( *)(?:selector: *\{ *)?(?:matchLabels|matchExpressions):[ \t]*(?:[{\[][ {]*["']?[\w./-]+["']?:|\n(?:\s*#.*\n)*( *(?:- )?)["']?[\w./-]+["']?:)`)
)

// A Target is the cluster and the Instance for which a package is translated.
type Target struct {
	// Serves reports whether the cluster has a kind at an API version.
	Serves func(apiVersion, kind string) (bool, error)
	// Parameters, when not nil, excuse a document that they switch off.
	Parameters map[string]string
}

// An UntranslatableError names a template that the cluster cannot accept.
type UntranslatableError struct {
	operator, template, kind, apiVersion string
}

func (e *UntranslatableError) Error() string {
	return fmt.Sprintf("%s: %s%s has a %s at %s, which this cluster no longer serves and which would not mean the same at a later version; update the template",
		e.operator, templatesDir, e.template, e.kind, e.apiVersion)
}

// Translate returns the package with retired API versions replaced by their
// successors wherever the target needs it, and a note for each replacement. A
// template that causes an error is returned as it was.
func (p *Package) Translate(target Target) (*Package, []string, error) {
	var used []string
	for _, task := range p.Spec.Tasks {
		if task.Kind != dependencyTask {
			used = append(used, templatesOf(task)...)
		}
	}
	t := translation{Target: target, pkg: p, retired: retirements()}
	translated := *p
	translated.Spec.Templates = maps.Clone(p.Spec.Templates)
	var failures []error
	for _, name := range data.Union(used) {
		text, err := t.template(name)
		translated.Spec.Templates[name] = text
		failures = append(failures, err)
	}
	return &translated, slices.Compact(t.notes), errors.Join(failures...)
}

type translation struct {
	Target
	pkg     *Package
	retired map[string]retirement
	notes   []string
}

func (t *translation) template(name string) (string, error) {
	text := t.pkg.Spec.Templates[name]
	if !strings.Contains(text, "beta") && !strings.Contains(text, "alpha") {
		return text, nil
	}
	documents := documentStart.Split(text, -1)
	for i, document := range documents {
		// A document has several apiVersion lines when an {{ if }} chooses one.
		for _, at := range slices.Backward(apiVersionLine.FindAllStringSubmatchIndex(document, -1)) {
			apiVersion, err := t.apiVersion(name, document, document[at[2]:at[3]])
			if err != nil {
				return text, err
			}
			documents[i] = documents[i][:at[2]] + apiVersion + documents[i][at[3]:]
		}
	}
	return strings.Join(documents, "---"), nil
}

// apiVersion returns the version at which a document is to be sent.
func (t *translation) apiVersion(name, document, old string) (string, error) {
	retired, ok := t.retired[old]
	match := kindLine.FindStringSubmatch(document)
	if !ok || match == nil {
		return old, nil
	}
	kind := match[1]
	if served, err := t.Serves(old, kind); served || err != nil {
		return old, err
	}
	if slices.Contains(retired.same, kind) && (kind != "PodDisruptionBudget" || selectsTheSame(document)) {
		t.notes = append(t.notes, fmt.Sprintf("%s: %s in %s%s is sent as %s, since the cluster no longer serves %s",
			t.pkg.Name(), kind, templatesDir, name, retired.successor, old))
		return retired.successor, nil
	}
	if t.switchedOff(name, old) {
		return old, nil
	}
	return "", &UntranslatableError{t.pkg.Name(), name, kind, old}
}

// selectsTheSame reports whether a disruption budget's selector is absent or
// certainly not empty. An empty one matches no pod in v1beta1, and all in v1.
func selectsTheSame(document string) bool {
	for _, term := range selectorTerm.FindAllStringSubmatch(document, -1) {
		if inline := !strings.Contains(term[0], "\n"); inline || len(term[2]) > len(term[1]) {
			return true
		}
	}
	return !selectorLine.MatchString(document)
}

// switchedOff reports whether the template, rendered with the parameters, has no
// document at the API version. A template that needs more to render is not.
func (t *translation) switchedOff(name, apiVersion string) bool {
	if t.Parameters == nil {
		return false
	}
	variables, err := t.pkg.variables(Instance{"instance", "namespace", t.Parameters})
	if err != nil {
		return false
	}
	functions := sprig.HermeticTxtFuncMap()
	functions["toYaml"] = toYAML
	rendered, err := t.pkg.render(name, functions, variables)
	return err == nil && !strings.Contains(rendered, apiVersion)
}
