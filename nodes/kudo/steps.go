package kudo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// A step is one write to an Instance.
type step struct {
	// plan is the one that KUDO will run, if any.
	plan string
	why  string

	create  bool
	version string // the OperatorVersion to move to
	set     map[string]string
	unset   []string
	// rerun, if set, is a run to start directly, unless it completes first.
	rerun *run
	// resumes means that such a run counts only if it follows those of child Instances.
	resumes bool
}

// edit makes the step's changes to a spec, and reports whether there were any.
func (s step) edit(spec *kudoapi.InstanceSpec) bool {
	before := spec.DeepCopy()
	spec.OperatorVersion.Name = cmp.Or(s.version, spec.OperatorVersion.Name)
	if spec.Parameters == nil {
		spec.Parameters = map[string]string{}
	}
	maps.Copy(spec.Parameters, s.set)
	for _, name := range s.unset {
		delete(spec.Parameters, name)
	}
	return spec.OperatorVersion != before.OperatorVersion || !maps.Equal(spec.Parameters, before.Parameters)
}

func (s step) change(number int) nodes.Change {
	return nodes.Change{Path: fmt.Sprintf("step %d: plan %s", number, s.plan), Op: nodes.Run, Detail: s.why}
}

// A transition takes an Instance's spec from one version and set of parameters
// to another, within the rules of KUDO's webhook.
type transition struct {
	from, to   *kudoapi.OperatorVersionSpec
	upgrade    string // the new OperatorVersion's name, if it is another
	have, want map[string]string
}

// triggered is the plan that a change of the parameter starts.
func triggered(spec *kudoapi.OperatorVersionSpec, name string) string {
	if param := kudopkg.Declared(spec, name); param != nil && param.Trigger != "" {
		return param.Trigger
	}
	return firstPlan(spec, kudoapi.UpdatePlanName)
}

// firstPlan returns the first of the plans that exists, or else deploy.
func firstPlan(spec *kudoapi.OperatorVersionSpec, plans ...string) string {
	for _, plan := range plans {
		if _, ok := spec.Plans[plan]; ok {
			return plan
		}
	}
	return kudoapi.DeployPlanName
}

func isFixed(param *kudoapi.Parameter) bool {
	return param != nil && (param.IsImmutable() || param.Trigger == notAllowed)
}

// holdFixed adjusts want so that no parameter which cannot change is written to,
// and refuses an edit that needs such a write.
func (t *transition) holdFixed() error {
	var problems []error
	current := kudopkg.Effective(t.from, t.have)
	for _, param := range t.to.Parameters {
		name, old := param.Name, kudopkg.Declared(t.from, param.Name)
		wanted, given := t.want[name]
		if !given && param.IsImmutable() {
			// It keeps its value, whatever becomes of its default.
			value, ok := current[name]
			if !ok {
				value = kudopkg.Effective(t.to, nil)[name]
			}
			if _, set := t.have[name]; set || old == nil || !old.IsImmutable() {
				t.want[name] = value
			}
			continue
		}
		if !isFixed(&param) || !isFixed(old) {
			continue
		}
		byDefault := kudopkg.Effective(t.to, nil)[name]
		_, set := t.have[name]
		if !given && !set {
			continue
		}
		if !given {
			wanted = byDefault
		}
		if wanted != current[name] || !set && wanted != byDefault {
			problems = append(problems, refuseFixed(&param))
		}
		if t.want[name] = current[name]; !set {
			delete(t.want, name)
		}
	}
	return errors.Join(problems...)
}

func refuseFixed(param *kudoapi.Parameter) error {
	reason := "is immutable"
	if !param.IsImmutable() {
		reason = fmt.Sprintf("triggers the operator's %q plan", notAllowed)
	}
	return nodes.Refuse(nodes.Path{"parameters", param.Name},
		"parameter %s %s, so it cannot change on an existing Instance: give it the value that the Instance has, or replace the Instance by giving it another name",
		param.Name, reason)
}

// differing lists the parameters whose entries differ, in order.
func differing(have, want map[string]string) []string {
	changed, removed := kudoapi.RichParameterDiff(have, want)
	maps.Copy(changed, removed)
	return slices.Sorted(maps.Keys(changed))
}

// steps returns the writes, in order. KUDO runs one plan for each, and denies or
// half carries out a write whose parameters call for several.
func (t *transition) steps() ([]step, error) {
	first := step{plan: firstPlan(t.to, kudoapi.UpgradePlanName, kudoapi.UpdatePlanName), version: t.upgrade, set: map[string]string{}}
	var before, after []string
	var problems []error
	for _, name := range differing(t.have, t.want) {
		value, given := t.want[name]
		old, param := kudopkg.Declared(t.from, name), kudopkg.Declared(t.to, name)
		switch {
		case param == nil:
			// Removed beside a declared parameter, it would hide that one's trigger.
			first.unset = append(first.unset, name)
		case t.upgrade != "" && old == nil && given:
			first.set[name] = value
		case t.upgrade == "" || !t.blocksUpgrade(param):
			after = append(after, name)
		case old != nil && !isFixed(old) && kudopkg.CheckValue(old, value) == nil:
			before = append(before, name)
		case given && triggered(t.to, name) == kudoapi.DeployPlanName:
			first.set[name] = value
		default:
			problems = append(problems, nodes.Refuse(nodes.Path{"parameters", name},
				"parameter %s must change for the upgrade to %s, but KUDO accepts that neither before the upgrade nor with it: upgrade through a version that takes both values",
				name, t.upgrade))
		}
	}
	steps := t.byPlan(t.from, before)
	if t.upgrade != "" {
		first.why = "upgrade to " + t.upgrade
		steps = append(steps, first)
	} else if len(first.unset) > 0 {
		steps = append(steps, step{unset: first.unset})
	}
	for _, s := range t.byPlan(t.to, after) {
		if _, ok := t.to.Plans[s.plan]; !ok {
			problems = append(problems, nodes.Refuse(nodes.Path{"parameters"},
				"the change %s triggers the plan %q, which the operator does not have; mend the package", s.why, s.plan))
		}
		steps = append(steps, s)
	}
	return steps, errors.Join(problems...)
}

// blocksUpgrade reports whether the new version needs the parameter's new value
// from the start.
func (t *transition) blocksUpgrade(param *kudoapi.Parameter) bool {
	return isFixed(param) || kudopkg.CheckValue(param, t.have[param.Name]) != nil
}

// byPlan groups parameters into one step for each plan. The general plans come
// first, since the others usually add to what they make.
func (t *transition) byPlan(spec *kudoapi.OperatorVersionSpec, names []string) []step {
	groups := map[string][]string{}
	for _, name := range names {
		plan := triggered(spec, name)
		groups[plan] = append(groups[plan], name)
	}
	var steps []step
	for _, plan := range slices.Concat([]string{kudoapi.DeployPlanName, kudoapi.UpdatePlanName}, slices.Sorted(maps.Keys(groups))) {
		if len(groups[plan]) == 0 {
			continue
		}
		s := step{plan: plan, why: "for " + strings.Join(groups[plan], ", "), set: map[string]string{}}
		for _, name := range groups[plan] {
			if value, given := t.want[name]; given {
				s.set[name] = value
			} else {
				s.unset = append(s.unset, name)
			}
		}
		steps = append(steps, s)
		delete(groups, plan)
	}
	return steps
}

// newTriggers lists the plans of parameters that arrive with an upgrade, which
// KUDO does not run by itself.
func (t *transition) newTriggers() []string {
	var plans []string
	for _, name := range differing(t.have, t.want) {
		param := kudopkg.Declared(t.to, name)
		if t.upgrade != "" && param != nil && kudopkg.Declared(t.from, name) == nil && param.Trigger != "" && !isFixed(param) {
			plans = append(plans, param.Trigger)
		}
	}
	return plans
}
