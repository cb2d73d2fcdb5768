//go:build real && linux

// Package real_test is "make test-real". It has bin/orchestrate install KUDO, the
// example's ZooKeeper and Patroni on a machine whose containers are real, and
// believes the servers rather than what orchestrate says about them.
package real_test

import (
	"flag"
	"os"
	"testing"

	"github.com/orchestrate/orchestrate/test/sandbox/machine"
)

var (
	operator = flag.String("operator", "examples/kafka/operators/zookeeper", "the ZooKeeper operator's `directory`, absolute or in the checkout")
	from     = flag.String("from", "", "create the ensemble with the operator in this `directory`, and upgrade it under writes")
	leader   = flag.Int("leader", -1, "the `ordinal` that leads before 5 → 3; modulo 3, it leads before 3 → 5 (default: another in each run)")
	security = flag.String("security", "restricted", "the Pod Security `level` that every namespace enforces")
	logs     = flag.String("logs", "", "keep the machine's logs in this absolute `directory`")
)

// node is shared by every test and every run of -count, one after another.
var node *machine.Machine

func TestMain(m *testing.M) {
	flag.Parse()
	os.Exit(machine.Main(machine.Options{Images: images, Logs: *logs}, func(started *machine.Machine) int {
		node = started
		return m.Run()
	}))
}
