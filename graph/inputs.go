package graph

import (
	"errors"
	"fmt"
	"slices"

	"cuelang.org/go/cue/token"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func (e *Env) plan(node string) (*nodePlan, error) {
	if plan := e.plans[node]; plan != nil {
		return plan, nil
	}
	return nil, errors.Join(&Error{Message: fmt.Sprintf("there is no node %q", node)})
}

// Inputs evaluates the fields of a node that belong to its kind, with the schema's
// defaults. A field is Unknown if an output or secret that it uses is, and Secret
// or Volatile likewise. No default ever stands in for an unknown or missing output.
func (e *Env) Inputs(node string, known Known) (values nodes.Values, err error) {
	defer rescue(&err, node, true)
	plan, err := e.plan(node)
	if err != nil {
		return nodes.Values{}, err
	}
	// The node's own outputs, which are those of an earlier run, have no say.
	return e.newEvaluation(plan, known, false).section(plan.inputs)
}

// Result evaluates a node's derived outputs and checks, for which known supplies
// the node's own outputs too. It fails if a provided output breaks a constraint.
func (e *Env) Result(node string, known Known) (result Result, err error) {
	defer rescue(&err, node, true)
	plan, err := e.plan(node)
	if err != nil {
		return Result{}, err
	}
	if plan.outputs != nil {
		if result.Derived, err = e.newEvaluation(plan, known, true).derived(); err != nil {
			return Result{}, err
		}
	}
	if len(plan.checks.static)+len(plan.checks.sites)+len(plan.checks.assertions) > 0 {
		if result.Checks, err = e.newEvaluation(plan, known, true).section(plan.checks); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}

func (e *evaluation) section(s section) (nodes.Values, error) {
	e.values.Data, _ = clone(s.static).(map[string]any)
	if len(s.sites)+len(s.assertions) == 0 {
		return e.values, nil
	}
	return e.run(func() {
		for _, site := range s.sites {
			e.checkDemands(site.found)
			e.fill(site)
		}
		for _, site := range s.assertions {
			if !e.anyHits(site.found, unknownPaths) {
				e.pieces = append(e.pieces, &piece{site: site, optional: true, assertion: true})
			}
		}
	})
}

// derived evaluates the outputs that the file declares, and keeps those that add
// to the kind's.
func (e *evaluation) derived() (nodes.Values, error) {
	provided := e.provided(e.plan.v)
	e.values.Data = map[string]any{"outputs": map[string]any{}}
	all, err := e.run(func() {
		for _, site := range e.outputSites(provided) {
			e.checkDemands(site.found)
			e.fill(site)
		}
	})
	if err != nil {
		return nodes.Values{}, err
	}
	fields, _ := all.Data["outputs"].(map[string]any)
	isKinds := map[string]bool{}
	for name, value := range provided.Data {
		merged, ok := fields[name]
		if isKinds[name] = !ok || data.Equal(merged, value) || !all.IsKnown("outputs", name); isKinds[name] {
			delete(fields, name)
		}
	}
	for _, unknown := range provided.Unknown {
		if len(unknown) > 0 {
			isKinds[unknown[0]] = true
			delete(fields, unknown[0])
		}
	}
	below := func(paths []nodes.Path) (kept []nodes.Path) {
		for _, path := range paths {
			if len(path) == 1 || !isKinds[path[1]] {
				kept = append(kept, path[1:])
			}
		}
		return kept
	}
	if len(fields) == 0 {
		fields = nil
	}
	return nodes.Values{Data: fields, Unknown: below(all.Unknown), Secret: below(all.Secret), Volatile: below(all.Volatile)}, nil
}

// outputSites lists the outputs that the file derives or constrains.
func (e *evaluation) outputSites(provided nodes.Values) []site {
	a, node, outputs := e.a, e.plan.v, e.plan.outputs
	if outputs.hasWildFields() || slices.ContainsFunc(outputs.parts, func(p conjunct) bool {
		return !p.isContainer() && !p.isNeutral() && !p.isProvidedAt(node, nil)
	}) {
		return []site{{outputs, nodes.Path{"outputs"}, a.deep(outputs, node)}}
	}
	if slices.ContainsFunc(outputs.patterns, pattern.isUsers) {
		for _, name := range sortedKeys(provided.Data) {
			a.slot(outputs, field(name))
		}
	}
	var sites []site
	for _, v := range slices.Clone(outputs.children) {
		name := v.label.name
		if v.label.class != regular || !slices.ContainsFunc(a.conjunctsOf(v), conjunct.isUsers) {
			continue
		}
		_, isProvided := provided.Data[name]
		switch declared, _ := a.declaration(node, nodes.Path{name}); {
		case declared || isProvided:
			sites = append(sites, site{v, nodes.Path{"outputs", name}, a.deep(v, node)})
		case provided.IsKnown(name) && isRequired(v):
			e.errs = append(e.errs, a.noOutput(v.pos(), node, name, sortedKeys(provided.Data)).in(node))
		}
	}
	return sites
}

// isRequired reports whether the file says that an output must exist.
func isRequired(output *vertex) bool {
	return slices.ContainsFunc(output.conjuncts, func(c conjunct) bool {
		return c.isUsers() && c.constraint != token.OPTION && len(c.guards) == 0
	})
}
