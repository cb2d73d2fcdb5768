// Command kops is "make demo-kops": it takes examples/kops-kafka from an empty
// simulated AWS account to Kafka, and back.
package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/test/demo"
	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

func main() { demo.Main("examples/kops-kafka", append(aws.Tools(), tools.Kubectl), show) }

func show(ctx context.Context, s *demo.Session) error {
	checkout, err := tools.Checkout()
	if err != nil {
		return err
	}
	// The example takes its operators from its neighbour.
	if err := tools.CopySources(filepath.Join(checkout, "examples", "kafka"), filepath.Join(s.Scratch, "kafka")); err != nil {
		return err
	}
	s.Say("Starting an empty account on loopback. kops, Terraform and the control plane are real; AWS and its machines are simulated.")
	account, err := aws.Start(ctx, filepath.Join(s.Scratch, "aws"))
	if err != nil {
		return err
	}
	defer account.Stop()
	s.Env = slices.Concat(s.Env, account.Env())
	resources := func() (all []string) {
		s.Check(func() error { all, err = account.Resources(ctx); return err })
		return all
	}
	empty := resources()

	s.Say("One up makes the network, the cluster in it, and what runs on the cluster.")
	s.Run(ctx, "orchestrate", "graph", "--format", "tree")
	s.Run(ctx, "orchestrate", "up", "--yes")
	kubeconfig := s.Output(ctx, "orchestrate", "output", "--get", "k8s.kubeconfig")
	s.Run(ctx, "kubectl", "--kubeconfig", kubeconfig, "get", "nodes,statefulsets", "--all-namespaces")
	made := resources()
	s.Say("The account has gained %d resources. A second up changes nothing.", len(made)-len(empty))
	s.Run(ctx, "orchestrate", "plan", "--detailed-exitcode")
	s.Run(ctx, "orchestrate", "up", "--yes")
	expect(s, made, resources())

	s.Say("down removes everything, dependents first.")
	s.Run(ctx, "orchestrate", "down", "--yes")
	expect(s, empty, resources())
	expect(s, nil, account.Strays())
	s.Say("Done. The account is as empty as it began, and no host outside loopback was asked for.")
	return nil
}

func expect(s *demo.Session, want, got []string) {
	s.Check(func() error {
		if !slices.Equal(want, got) {
			return fmt.Errorf("expected %q, but found %q", want, got)
		}
		return nil
	})
}
