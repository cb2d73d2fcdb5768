// Command kafka is "make demo": it brings examples/kafka up in a sandbox, rolls
// a change through it and takes it down.
package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/test/demo"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

func main() {
	demo.Main("examples/kafka", append(sandbox.Options{}.Tools(), tools.Terraform, tools.Kubectl), show)
}

func show(ctx context.Context, s *demo.Session) error {
	s.Say("Starting a cluster on loopback. Its control plane and KUDO are real; its machines are simulated.")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(s.Scratch, "cluster")})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	s.Env = append(s.Env, "KUBECONFIG="+cluster.Kubeconfig())

	s.Say("The references in examples/kafka/env.cue make a graph.")
	s.Run(ctx, "orchestrate", "graph", "--format", "tree")

	s.Say("Each node starts when all that it needs is healthy, so Kafka waits for ZooKeeper's plan.")
	s.Run(ctx, "orchestrate", "up", "--yes")
	s.Run(ctx, "kubectl", "get", "statefulsets", "--all-namespaces")

	s.Say("ZooKeeper grows to five servers. Nobody edits Kafka.")
	s.Edit("env.cue", "NODE_COUNT: 3", "NODE_COUNT: 5")
	s.Run(ctx, "orchestrate", "plan")
	s.Run(ctx, "orchestrate", "up", "--yes")

	s.Say("Kafka now has a connection string built from the hosts that ZooKeeper was seen to have.")
	uri := s.Output(ctx, "kubectl", "get", "instance", "pipes", "--output=jsonpath={.spec.parameters.ZOOKEEPER_URI}")
	s.Check(func() error {
		if servers := len(strings.Split(uri, ",")); servers != 5 {
			return fmt.Errorf("the string names %d servers, not 5", servers)
		}
		return nil
	})

	s.Say("A third up has nothing to do.")
	before := countWrites(s, cluster)
	s.Run(ctx, "orchestrate", "up", "--yes")
	writes := countWrites(s, cluster) - before
	s.Check(func() error {
		fmt.Printf("\nWrites in the API server's audit log: %d by the first two runs, %d by the third.\n", before, writes)
		if writes != 0 {
			return fmt.Errorf("the third up made %d writes", writes)
		}
		return nil
	})

	s.Say("down removes everything, dependents first.")
	s.Run(ctx, "orchestrate", "down", "--yes")
	left := s.Output(ctx, "kubectl", "get", "statefulsets,pods,persistentvolumeclaims", "--all-namespaces")
	s.Check(func() error {
		if left != "" {
			return errors.New("down left objects behind")
		}
		return nil
	})

	s.Say("Done. To try it by hand: make sandbox && . .sandbox/env && orchestrate up examples/kafka/env.cue")
	return nil
}

// countWrites returns how many changes the user has asked of the cluster so far.
func countWrites(s *demo.Session, cluster *sandbox.Cluster) int {
	requests, err := cluster.Requests()
	s.Check(func() error { return err })
	return len(slices.DeleteFunc(requests, func(r sandbox.Request) bool { return r.User != "admin" || !r.IsWrite() }))
}
