// Package evaluate gives a node's values and has its kind validate them, offline.
//
// Every value of the file passes through an Evaluator, which tells the masker
// about the secret ones before anything else can see them.
package evaluate

import (
	"context"
	"sync"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/secret"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Evaluator serves one environment. It is safe for concurrent use.
type Evaluator struct {
	Env    *graph.Env
	Kinds  runner.Kinds
	Masker *redact.Masker
	// Secrets has the top-level secrets that were needed and could be read. The others
	// are unknown.
	Secrets *secret.Reader
	// CacheDir is empty if no plan follows.
	CacheDir string

	// files holds, as keys, every Declaration.Files so far.
	files sync.Map
}

// Files returns the paths of the sources that the kinds have read so far.
func (e *Evaluator) Files() (paths []string) {
	for path := range e.files.Range {
		paths = append(paths, path.(string))
	}
	return data.Union(paths)
}

// Outputs returns what a node's kind provides, and false if nothing is known.
// Nil knows nothing.
type Outputs func(node string) (nodes.Values, bool)

// Inputs evaluates a node's inputs.
func (e *Evaluator) Inputs(node string, outputs Outputs) (nodes.Values, error) {
	inputs, err := e.Env.Inputs(node, e.known(outputs))
	e.Masker.AddValues(inputs)
	return inputs, err
}

// Result evaluates a node's derived outputs and its checks, which it validates.
func (e *Evaluator) Result(node string, outputs Outputs) (graph.Result, error) {
	result, err := e.Env.Result(node, e.known(outputs))
	e.Masker.AddValues(result.Derived)
	e.Masker.AddValues(result.Checks)
	if err == nil && len(result.Checks.Data) > 0 {
		err = e.Kinds.ValidateChecks(result.Checks)
	}
	return result, err
}

// Confirm checks a node's inputs against plain CUE, given its upstream's real outputs.
func (e *Evaluator) Confirm(node string, outputs Outputs) error {
	return e.Env.Confirm(node, e.known(outputs))
}

// Validate has a node's kind examine its inputs, and what is to be run again in it.
func (e *Evaluator) Validate(ctx context.Context, node *graph.Node, inputs nodes.Values, rerun ...string) (nodes.Declaration, error) {
	declaration, err := e.Kinds.Validate(ctx, e.Env, node, inputs, rerun, e.CacheDir)
	for _, claim := range declaration.Claims {
		e.Masker.MaskName(claim)
	}
	for _, path := range declaration.Files {
		e.files.Store(path, nil)
	}
	return declaration, err
}

func (e *Evaluator) known(outputs Outputs) graph.Known {
	return graph.Known{Secrets: e.Secrets.Known(), Outputs: outputs}
}

// Declarations are what the kinds could learn about each node offline, by name.
type Declarations map[string]nodes.Declaration

// ValidateAll examines every node and the wiring with no output known, and
// reports all errors.
func (e *Evaluator) ValidateAll(ctx context.Context) (Declarations, error) {
	problems := problem.List{Env: e.Env}
	found := make(Declarations, len(e.Env.Nodes))
	owners := map[[2]string]string{}
	for _, node := range e.Env.Nodes {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		inputs, err := e.Inputs(node.Name, nil)
		if problems.Add(node.Name, err); err != nil {
			continue
		}
		declaration, err := e.Validate(ctx, node, inputs)
		problems.Add(node.Name, err)
		_, err = e.Result(node.Name, nil)
		problems.Add(node.Name, err)
		found[node.Name] = declaration
		for _, claim := range declaration.Claims {
			key := [2]string{claimScope(node, inputs, declaration.Within), claim}
			if owner, taken := owners[key]; taken && owner != node.Name {
				problems.Add(node.Name, plan.SharedClaim(owner, claim))
			}
			owners[key] = node.Name
		}
	}
	wiring := e.Env.CheckOutputs(func(node string) []string { return found[node].Outputs })
	return found, problem.InFileOrder(problems.Err(), wiring)
}

// claimScope is equal for two nodes only if their claims are sure to be made in
// the same place: the field has one value, or comes from the same output.
func claimScope(node *graph.Node, inputs nodes.Values, within string) string {
	if within == "" {
		return ""
	}
	value, _ := inputs.Get(within)
	if inputs.IsKnown(within) {
		return data.Text([]any{value})
	}
	var flows []any
	for _, edge := range node.Needs {
		for _, flow := range edge.Flows {
			if (nodes.Path{within}).Covers(flow.Field) {
				flows = append(flows, []any{edge.From, flow.Field, flow.Source})
			}
		}
	}
	// An unknown with no flow, such as a secret, or a choice between several
	// outputs by something that is not in the value, could be anything.
	if len(flows) != 1 {
		flows = append(flows, node.Name)
	}
	return data.Text([]any{value, flows})
}
