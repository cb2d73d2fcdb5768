//go:build linux

// Command runners is "make demo-runners": a graph whose nodes run as Jobs on a real kubelet,
// through a killed command and a deleted pod. It then measures what a Job adds to a node's time.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/orchestrate/orchestrate/test/demo"
	"github.com/orchestrate/orchestrate/test/sandbox/machine"
)

func main() {
	os.Exit(machine.Main(machine.Options{Images: images}, func(m *machine.Machine) int {
		demo.Main("test/demo/runners/testdata", needs(), func(ctx context.Context, s *demo.Session) error {
			world, stop, err := setUp(ctx, s, m)
			if err != nil {
				return err
			}
			defer stop()
			show(ctx, s, world)
			measure(ctx, s)
			return nil
		})
		return 0
	}))
}

func show(ctx context.Context, s *demo.Session, world *ledger) {
	s.Say("A plan runs in Jobs too, and removes them.")
	s.Run(ctx, "orchestrate", "plan", ".")

	s.Say("The command is killed while b2 is being applied.")
	b2 := world.hold("b2")
	s.Disturb(ctx, b2.reached, func(command *os.Process) error { return command.Kill() }, "up", ".", "--yes")
	s.Run(ctx, "kubectl", "get", "jobs", "--namespace=orchestrate")

	s.Say("The next run attaches to that Job. Then the pod of c1 is deleted in its apply.")
	c1 := world.hold("c1")
	s.When("attaching to Job", func() { close(b2.release) })
	s.Disturb(ctx, c1.reached, func(*os.Process) error {
		const ofC1 = `--output=jsonpath={.items[?(@.metadata.annotations.orchestrate/node=="c1")].metadata.name}`
		pods := s.Output(ctx, "kubectl", "get", "pods", "--namespace=orchestrate", ofC1)
		s.Run(ctx, "kubectl", append([]string{"delete", "pods", "--namespace=orchestrate"}, strings.Fields(pods)...)...)
		return nil
	}, "up", ".", "--yes")

	s.Say("The third run finishes the job, with one of each resource.")
	s.Run(ctx, "orchestrate", "up", ".", "--yes")
	s.Check(func() error { return world.expect("a1 a2 b1 b2 b3 c1 c2") })
	s.Run(ctx, "orchestrate", "plan", ".", "--detailed-exitcode")

	s.Say("down leaves nothing, in the ledger or in the cluster.")
	s.Run(ctx, "orchestrate", "down", ".", "--yes")
	s.Check(func() error { return world.expect("") })
	left := s.Output(ctx, "kubectl", "get", "jobs,pods,secrets", "--namespace=orchestrate")
	s.Check(func() error {
		if left != "" {
			return errors.New("something is left in the cluster")
		}
		fmt.Println("No Job, pod or Secret is left.")
		return nil
	})
}
