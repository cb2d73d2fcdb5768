//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/test/demo"
)

const chainLength, rounds = 8, 3

// chain is an environment in which no node's time overlaps another's.
func chain(name string, asJobs bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %q\n%snodes: n0: vars: input: \"\"\n", name, settings)
	text.WriteString("nodes: [_]: {kind: \"terraform\", source: \"./link\"}\n")
	for i := 1; i < chainLength; i++ {
		fmt.Fprintf(&text, "nodes: n%d: vars: input: nodes.n%d.outputs.id\n", i, i-1)
	}
	if asJobs {
		text.WriteString("nodes: [_]: runner: _runner\n")
	}
	return text.String()
}

// measure times the first up of a chain here and as Jobs, by turns.
func measure(ctx context.Context, s *demo.Session) {
	s.Say("What a Job adds: a first up of a chain of %d nodes, here and as Jobs, %d times each.", chainLength, rounds)
	s.Write("chain/link/main.tf", `variable "input" {}
resource "terraform_data" "this" { input = var.input }
output "id" { value = terraform_data.this.id }
`)
	took := map[bool][]time.Duration{}
	for round := range rounds {
		for _, asJobs := range []bool{false, true} {
			s.Write("chain/env.cue", chain(fmt.Sprint("chain-", round, asJobs), asJobs))
			began := time.Now()
			s.Quietly(ctx, "up", "chain/env.cue", "--yes")
			took[asJobs] = append(took[asJobs], time.Since(began)/chainLength)
		}
	}
	s.Check(func() error {
		median := func(asJobs bool) float64 { return slices.Sorted(slices.Values(took[asJobs]))[rounds/2].Seconds() }
		fmt.Printf("\nA node takes %.2f s here and %.2f s as a Job: %.2f s more, with the image present.\n",
			median(false), median(true), median(true)-median(false))
		return nil
	})
}
