package kudopkg

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"github.com/kudobuilder/kudo/pkg/util/convert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// A PlannedTask is a task at its place in a plan.
type PlannedTask struct {
	kudoapi.Task
	Phase, Step string
	// Position counts the steps of the plan that are written before this task's.
	Position int
}

// Tasks lists a plan's tasks as they are written. One that the package lacks has only its name.
func (p *Package) Tasks(plan string) iter.Seq[PlannedTask] {
	return func(yield func(PlannedTask) bool) {
		position := 0
		for _, phase := range p.Spec.Plans[plan].Phases {
			for _, step := range phase.Steps {
				for _, name := range step.Tasks {
					task := PlannedTask{kudoapi.Task{Name: name}, phase.Name, step.Name, position}
					if i := slices.IndexFunc(p.Spec.Tasks, func(t kudoapi.Task) bool { return t.Name == name }); i >= 0 {
						task.Task = p.Spec.Tasks[i]
					}
					if !yield(task) {
						return
					}
				}
				position++
			}
		}
	}
}

// Child names the Instance that the task starts below a parent. It is empty for a task of
// another kind.
func (t PlannedTask) Child(parent string) string {
	switch {
	case t.Kind != dependencyTask:
		return ""
	case t.Spec.InstanceName != "":
		return t.Spec.InstanceName
	}
	return parent + "-" + t.Spec.Package
}

// IsSerial reports whether each step of a plan starts only when the one before it has ended.
func (p *Package) IsSerial(plan string) bool {
	spec := p.Spec.Plans[plan]
	return (spec.Strategy == kudoapi.Serial || len(spec.Phases) < 2) && !slices.ContainsFunc(spec.Phases, func(phase kudoapi.Phase) bool {
		return phase.Strategy != kudoapi.Serial && len(phase.Steps) > 1
	})
}

// An Instance is what templates are told of the one that they are rendered for.
type Instance struct {
	Name, Namespace string
	Parameters      map[string]string
}

// An Effect is an object that a task applies or deletes.
type Effect struct {
	*unstructured.Unstructured
	Deletes bool
	// Position is that of the task.
	Position int
}

// Effects renders a plan exactly as KUDO's controller will. Where that is not possible, the
// error says why, and holds no parameter's value. Child Instances are left out.
func (p *Package) Effects(plan string, instance Instance) ([]Effect, error) {
	variables, err := p.variables(instance)
	if err != nil {
		return nil, errors.New("a parameter is not of its declared type")
	}
	variables["PlanName"], variables["Pipes"] = plan, p.pipes(plan, instance.Name)
	functions := certainFunctions()
	var effects []Effect
	for task := range p.Tasks(plan) {
		deletes, err := task.deletes(Effective(&p.Spec, instance.Parameters))
		if err != nil {
			return nil, err
		}
		if task.Kind == dependencyTask {
			continue
		}
		variables["PhaseName"], variables["StepName"] = task.Phase, task.Step
		for _, name := range templatesOf(task.Task) {
			objects, err := p.objects(name, functions, variables)
			if err != nil {
				return nil, whyUnrendered(name, err)
			}
			for _, object := range objects {
				effects = append(effects, Effect{object, deletes, task.Position})
			}
		}
	}
	return effects, nil
}

func (t PlannedTask) deletes(parameters map[string]string) (bool, error) {
	switch t.Kind {
	case "":
		return false, fmt.Errorf("the package has no task %q", t.Name)
	case "Toggle":
		enabled, err := strconv.ParseBool(parameters[t.Spec.Parameter])
		if err != nil {
			return false, fmt.Errorf("parameter %s, which switches task %s, is neither true nor false", t.Spec.Parameter, t.Name)
		}
		return !enabled, nil
	}
	return t.Kind == "Delete", nil
}

// variables are those that are the same in every plan.
func (p *Package) variables(instance Instance) (map[string]any, error) {
	params, values := map[string]any{}, Effective(&p.Spec, instance.Parameters)
	for _, param := range p.Spec.Parameters {
		value, err := convert.UnwrapParamValue(new(values[param.Name]), param.Type)
		if err != nil {
			return nil, err
		}
		params[param.Name] = value
	}
	return map[string]any{
		"Params": params, "Name": instance.Name, "Namespace": instance.Namespace,
		"OperatorName": p.Name(), "OperatorVersion": p.Spec.Version, "AppVersion": p.Spec.AppVersion,
	}, nil
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

// pipes names the objects in which a plan's Pipe tasks leave their files.
func (p *Package) pipes(plan, instance string) map[string]string {
	names := map[string]string{}
	for task := range p.Tasks(plan) {
		for _, pipe := range task.Spec.Pipe {
			words := []string{instance, plan, task.Phase, task.Step, task.Name, pipe.Key}
			for i, word := range words {
				words[i] = notAlphanumeric.ReplaceAllString(strings.ToLower(word), "")
			}
			names[pipe.Key] = strings.Join(words, ".")
		}
	}
	return names
}

func (p *Package) render(name string, functions template.FuncMap, variables map[string]any) (string, error) {
	parsed, err := template.New(name).Funcs(functions).Option("missingkey=error").Parse(p.Spec.Templates[name])
	if err != nil {
		return "", err
	}
	var rendered strings.Builder
	err = parsed.Execute(&rendered, variables)
	return rendered.String(), err
}

// objects splits documents where KUDO does, which is not always where YAML would.
func (p *Package) objects(name string, functions template.FuncMap, variables map[string]any) ([]*unstructured.Unstructured, error) {
	text, err := p.render(name, functions, variables)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(text, "\n---") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), &object.Object); err != nil {
			return nil, err
		}
		if len(object.Object) == 0 {
			continue
		}
		if object.GetKind() == "" || object.IsList() {
			return nil, errors.New("not one object")
		}
		objects = append(objects, object)
	}
	return objects, nil
}
