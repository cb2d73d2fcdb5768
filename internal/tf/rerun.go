package tf

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// Replacements returns the addresses among a request's reruns, spelt as the tool
// prints them.
func Replacements(reruns []string) ([]string, error) {
	var addresses []string
	for _, text := range reruns {
		if text == "" {
			continue
		}
		steps, problems := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
		if problems.HasErrors() || len(steps) < 2 {
			return nil, nodes.Refuse(nil, "--rerun: %q is not the address of a resource; "+
				`give one such as aws_instance.web or 'module.db.aws_instance.this["a"]'`, text)
		}
		addresses = append(addresses, string(hclwrite.TokensForTraversal(steps).Bytes()))
	}
	return addresses, nil
}

// checkReplacements refuses an address that the plan does not make anew. The tool
// passes over one that names nothing.
func (o *operation) checkReplacements(plan *Plan) error {
	for _, address := range plan.options.Replace {
		made := slices.ContainsFunc(plan.set.Changes, func(change nodes.Change) bool {
			return change.Path == address && (change.Op == nodes.Recreate || change.Op == nodes.Add)
		})
		if !made {
			hint := suggest.DidYouMean(address, plan.prior.Resources)
			return nodes.Refuse(nil, "%s", o.run.shown(fmt.Sprintf("--rerun: the module has no resource instance %s%s; "+
				"`orchestrate exec %s -- %s state list` names them", address, hint, o.module.Request.Node, o.run.tool)))
		}
	}
	return nil
}
