package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Checked is what the kinds could learn about each node offline, by name.
type Checked map[string]nodes.Declaration

// Check examines every node and the wiring offline, and reports all errors.
// Secrets that are not given are unknown.
func Check(ctx context.Context, env *graph.Env, kinds Kinds, secrets map[string]string) (Checked, error) {
	known := graph.Known{Secrets: secrets}
	var errs []error
	found := make(Checked, len(env.Nodes))
	owners := map[[2]string]string{}
	for _, node := range env.Nodes {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		inputs, err := env.Inputs(node.Name, known)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		declaration, err := declare(ctx, kinds, node.Kind, offlineRequest(env, node, inputs))
		errs = append(errs, locate(env, node.Name, err))
		_, err = evaluate(env, kinds, node.Name, known)
		errs = append(errs, locate(env, node.Name, err))
		found[node.Name] = declaration
		for _, claim := range declaration.Claims {
			key := [2]string{claimScope(node, inputs, declaration.Within), claim}
			if owner, taken := owners[key]; taken && owner != node.Name {
				errs = append(errs, problem(env, node.Name, nil, "%s", sharedClaim(owner, claim)))
			}
			owners[key] = node.Name
		}
	}
	errs = append(errs, env.CheckOutputs(func(node string) []string { return found[node].Outputs }))
	return found, InFileOrder(errors.Join(errs...))
}

// evaluate returns a node's derived outputs and its checks, which it vets.
func evaluate(env *graph.Env, kinds Kinds, node string, known graph.Known) (graph.Result, error) {
	result, err := env.Result(node, known)
	if err == nil && len(result.Checks.Data) > 0 {
		err = kinds.VetChecks(result.Checks)
	}
	return result, err
}

func sharedClaim(owner, claim string) string {
	return fmt.Sprintf("node %q also claims %s; give each node an object of its own", owner, claim)
}

func declare(ctx context.Context, kinds Kinds, kind string, req *nodes.Request) (declaration nodes.Declaration, err error) {
	driver, err := kinds.driver(kind)
	if err != nil {
		return declaration, err
	}
	err = safely(func() error {
		declaration, err = driver.Validate(ctx, req)
		return err
	})
	return declaration, err
}

// claimScope is equal for two nodes only if their claims are sure to be made in
// the same place: the field has one value, or comes from the same outputs.
func claimScope(node *graph.Node, inputs nodes.Values, within string) string {
	if within == "" {
		return ""
	}
	value, _ := inputs.Get(within)
	scope := []any{value}
	if inputs.IsKnown(within) {
		return data.Text(scope)
	}
	for _, edge := range node.Needs {
		for _, flow := range edge.Flows {
			if (nodes.Path{within}).Covers(flow.Field) {
				scope = append(scope, edge.From, flow.Field, flow.Source)
			}
		}
	}
	// An unknown with no flow, such as a secret, or a choice between several
	// outputs by something that is not in the value, could be anything.
	if len(scope) != 4 {
		scope = append(scope, node.Name)
	}
	return data.Text(scope)
}

func upstreamNames(node *graph.Node) []string {
	names := make([]string, len(node.Needs))
	for i, edge := range node.Needs {
		names[i] = edge.From
	}
	return names
}

// InFileOrder sorts joined errors by position, and drops repeats.
func InFileOrder(err error) error {
	if err == nil {
		return nil
	}
	position := func(err error) graph.Position {
		var placed *graph.Error
		if errors.As(err, &placed) {
			return placed.Pos
		}
		return graph.Position{}
	}
	errs := split(err)
	slices.SortStableFunc(errs, func(a, b error) int {
		p, q := position(a), position(b)
		return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column), cmp.Compare(a.Error(), b.Error()))
	})
	return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })...)
}
