package graph

import (
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/cue/eval"
	"github.com/orchestrate/orchestrate/nodes"
)

// Node returns the node of that name, or nil.
func (e *Env) Node(name string) *Node { return e.byName[name].node }

// Files returns the CUE files and the files that they embed, as they were read, by
// absolute name. Those of modules from a registry are left out. entry is the file or
// the directory that was loaded.
func (e *Env) Files() (entry string, files map[string][]byte) { return e.files.Entry(), e.files.Own() }

// Position returns the place in the user's files that is nearest to a node's field.
func (e *Env) Position(node string, path nodes.Path) Position {
	m, ok := e.byName[node]
	if !ok {
		return Position{}
	}
	return Position(e.cue.Position(m.cue, path))
}

func (e *Env) find(node string) (*eval.Node, error) {
	if m, ok := e.byName[node]; ok {
		return m.cue, nil
	}
	return nil, errors.Join(&Error{Message: fmt.Sprintf("there is no node %q", node)})
}

// Inputs evaluates the fields of a node that belong to its kind, with the schema's
// defaults. A field is Unknown if an output or secret that it uses is, and Secret
// or Volatile likewise. No default ever stands in for an unknown or missing output.
func (e *Env) Inputs(node string, known Known) (values nodes.Values, err error) {
	defer rescue(&err, node, true)
	n, err := e.find(node)
	if err != nil {
		return nodes.Values{}, err
	}
	values, errs := e.cue.Inputs(n, eval.Known(known))
	return values, join(errs)
}

// Result evaluates a node's derived outputs and checks, for which known supplies
// the node's own outputs too. It fails if a provided output breaks a constraint.
func (e *Env) Result(node string, known Known) (result Result, err error) {
	defer rescue(&err, node, true)
	n, err := e.find(node)
	if err != nil {
		return Result{}, err
	}
	derived, errs := e.cue.Derived(n, eval.Known(known))
	if len(errs) > 0 {
		return Result{}, join(errs)
	}
	checks, errs := e.cue.Checks(n, eval.Known(known))
	if len(errs) > 0 {
		return Result{}, join(errs)
	}
	return Result{Derived: derived, Checks: checks}, nil
}

// Confirm checks a node's inputs and settings by a second route: plain CUE on the
// user's own program, with the outputs of the node's ancestors filled in. If they
// differ, it returns an *Error that names the field and holds no value. If Inputs
// fails, so does Confirm.
//
// It passes over the fields that are unknown, and those for which plain CUE has no
// answer. In an environment of more than 250 nodes, it checks only the first
// 62,500/len(Nodes) that it is asked about. See docs/cue.md.
func (e *Env) Confirm(node string, known Known) (err error) {
	defer rescue(&err, node, true)
	n, err := e.find(node)
	if err != nil {
		return err
	}
	return join(e.cue.Confirm(n, eval.Known(known)))
}

// CheckOutputs reports the references to outputs that are neither provided nor
// derived. provided gives the names of the outputs that a node's kind provides, or
// nil if they cannot be known offline. An output whose existence a node tests may
// be missing.
func (e *Env) CheckOutputs(provided func(node string) []string) (err error) {
	defer rescue(&err, "", false)
	if len(e.Nodes) == 0 {
		return nil
	}
	checked, names := make([]*eval.Node, len(e.Nodes)), map[string][]string{}
	for i, n := range e.Nodes {
		checked[i], names[n.Name] = e.byName[n.Name].cue, provided(n.Name)
	}
	return join(e.cue.CheckOutputs(checked, names))
}
