// Package kudopkg reads KUDO operator packages.
//
// A Package is one version of one operator. A Bundle is a package with all the
// packages it depends on. A Pin records what a URL or a repository gave, so that
// the same Source gives the same Bundle next time.
//
// KUDO's own reader does not compile against current Kubernetes libraries, so
// only its types are used.
package kudopkg

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"github.com/kudobuilder/kudo/pkg/kudoctl/packages"
	"github.com/kudobuilder/kudo/pkg/util/convert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

const (
	operatorFile = "operator.yaml"
	paramsFile   = "params.yaml"
	templatesDir = "templates/"

	dependencyTask = "KudoOperator"
)

// A Package holds the specs of an Operator and of one of its OperatorVersions.
// It is not modified once loaded.
type Package struct {
	Operator kudoapi.OperatorSpec        `json:"operator"`
	Spec     kudoapi.OperatorVersionSpec `json:"spec"`
}

// Name is the operator's name.
func (p *Package) Name() string { return p.Spec.Operator.Name }

// VersionName is the name that KUDO gives to the OperatorVersion.
func (p *Package) VersionName() string {
	return kudoapi.OperatorVersionName(p.Name(), p.Spec.AppVersion, p.Spec.Version)
}

// Dependencies names the OperatorVersions of which an Instance of spec starts
// child Instances.
func Dependencies(spec *kudoapi.OperatorVersionSpec) []string {
	var names []string
	for _, task := range spec.Tasks {
		if task.Kind == dependencyTask {
			names = append(names, kudoapi.OperatorVersionName(task.Spec.Package, task.Spec.AppVersion, task.Spec.OperatorVersion))
		}
	}
	return names
}

// files maps slash-separated paths to contents.
type files map[string][]byte

func isTemplate(name string) bool {
	return strings.HasPrefix(name, templatesDir) && strings.Contains(name[strings.LastIndex(name, "/"):], ".yaml")
}

// cleanText makes a checkout on Windows give the same package as any other.
func cleanText(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")), []byte("\r\n"), []byte("\n"))
}

func (f files) decode(name string, into any, apiVersion *string) error {
	text, ok := f[name]
	if !ok {
		return fmt.Errorf("%s is missing, so this is not a KUDO operator package", name)
	}
	if err := yaml.Unmarshal(cleanText(text), into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if *apiVersion != "" && *apiVersion != packages.APIVersion {
		return fmt.Errorf("%s: apiVersion is %q, and KUDO reads only %s", name, *apiVersion, packages.APIVersion)
	}
	return nil
}

func parse(f files) (*Package, error) {
	var operator packages.OperatorFile
	if err := f.decode(operatorFile, &operator, &operator.APIVersion); err != nil {
		return nil, err
	}
	var params packages.ParamsFile
	if err := f.decode(paramsFile, &params, &params.APIVersion); err != nil {
		return nil, err
	}
	pkg := &Package{
		Operator: kudoapi.OperatorSpec{
			Description: operator.Description, URL: operator.URL, Maintainers: operator.Maintainers,
			KudoVersion: operator.KUDOVersion, KubernetesVersion: operator.KubernetesVersion,
			NamespaceManifest: operator.NamespaceManifest,
		},
		Spec: kudoapi.OperatorVersionSpec{
			Operator: corev1.ObjectReference{Kind: "Operator", Name: operator.Name},
			Version:  operator.OperatorVersion, AppVersion: operator.AppVersion,
			Tasks: operator.Tasks, Plans: operator.Plans, Templates: map[string]string{},
		},
	}
	for name, text := range f {
		if isTemplate(name) {
			pkg.Spec.Templates[strings.TrimPrefix(name, templatesDir)] = string(cleanText(text))
		}
	}
	for _, declared := range params.Parameters {
		param, err := parameter(declared)
		if err != nil {
			return nil, fmt.Errorf("%s: parameter %q: %w", paramsFile, declared.Name, err)
		}
		pkg.Spec.Parameters = append(pkg.Spec.Parameters, param)
	}
	if err := pkg.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", operatorFile, err)
	}
	return pkg, nil
}

func parameter(p packages.Parameter) (kudoapi.Parameter, error) {
	param := kudoapi.Parameter{
		Name: p.Name, DisplayName: p.DisplayName, Description: p.Description, Trigger: p.Trigger, Type: p.Type,
		Required: new(p.Required == nil || *p.Required), Immutable: new(p.IsImmutable()),
	}
	if p.Name == "" {
		return param, errors.New("it has no name")
	}
	var err error
	if param.Default, err = convert.WrapParamValue(p.Default, p.Type); err != nil {
		return param, err
	}
	if p.IsEnum() {
		param.Enum = &[]string{}
	}
	for _, value := range p.EnumValues() {
		text, err := convert.WrapParamValue(value, p.Type)
		if err != nil {
			return param, err
		}
		*param.Enum = append(*param.Enum, convert.StringValue(text))
	}
	return param, nil
}

func (p *Package) check() error {
	if p.Name() == "" || p.Spec.Version == "" {
		return errors.New("name and operatorVersion are required")
	}
	if problems := validation.IsDNS1123Subdomain(p.VersionName()); len(problems) > 0 {
		return fmt.Errorf("name and versions give %q, which cannot name a Kubernetes object: use lower-case letters, digits, '-' and '.'", p.VersionName())
	}
	if _, ok := p.Spec.Plans[kudoapi.DeployPlanName]; !ok {
		return errors.New(`there is no "deploy" plan, which KUDO runs to create an Instance`)
	}
	for _, task := range p.Spec.Tasks {
		if !slices.Contains([]string{"Apply", "Delete", "Toggle", "Pipe", "Dummy", dependencyTask}, task.Kind) {
			return fmt.Errorf("task %q has the unknown kind %q", task.Name, task.Kind)
		}
		for _, name := range templatesOf(task) {
			if _, ok := p.Spec.Templates[name]; !ok {
				return fmt.Errorf("task %q needs %s%s, which is missing", task.Name, templatesDir, name)
			}
		}
	}
	return nil
}

func templatesOf(task kudoapi.Task) []string {
	switch task.Kind {
	case "Apply", "Delete", "Toggle":
		return task.Spec.Resources
	case "Pipe":
		return []string{task.Spec.Pod}
	case dependencyTask:
		if task.Spec.ParameterFile != "" {
			return []string{task.Spec.ParameterFile}
		}
	}
	return nil
}
