// Package conformance_test holds every kind to the contract of nodes.Driver.
//
// A fixture is one node of a kind, in two editions, with a way to see what really
// exists. A gateway stands between the driver and the real server, to list its
// writes and to cut it off. A process is a fresh set of drivers, which shares
// only the record and the disk with the one before. A case is one promise.
//
// To add a kind, add testdata/KIND/env.cue and a line to fixtures.
package conformance_test

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
)

// An object is one thing that really exists.
type object struct {
	// ID changes when the object is made again.
	ID, Value string
	// Implied means that it goes with another object, so a plan need not list it.
	Implied bool
	// Parts are the paths or addresses of what it stands for, if that is several things.
	Parts []string
}

// objects are keyed by the path under which a plan lists them.
type objects map[string]object

// A fixture is what a kind supplies.
type fixture struct {
	// tags are for testdata/KIND/env.cue, whose one node is called subject. The
	// suite adds the tag edition, which is 1 or 2.
	tags    []string
	gateway *gateway
	// look returns what exists of the node, without help from its driver.
	look func(ctx context.Context) (objects, error)
	// want returns the value of each object of an edition.
	want func(edition int) map[string]string
	// costly has all crashes hit one creation, one update and one deletion in turn.
	costly bool
	// offline names the methods that contact nothing, and so succeed in an outage.
	offline []string
}

func fixtures() map[string]func(*testing.T, *servers) fixture {
	return map[string]func(*testing.T, *servers) fixture{
		"command":         commandFixture,
		"export":          exportFixture,
		"import":          importFixture,
		"helm":            helmFixture,
		"kops":            kopsFixture,
		"kubernetes":      kubernetesFixture,
		"kudo":            kudoFixture,
		"kudo-controller": kudoControllerFixture,
		"terraform":       terraformFixture,
	}
}

// servers are shared by the fixtures of one test, and start when first needed.
type servers struct {
	cluster func() (*sandbox.Cluster, error)
	// kudo is held by whoever installs KUDO, of which a cluster can have only one.
	kudo sync.Mutex
}

func newServers(t *testing.T) *servers {
	harness.SkipIfShort(t)
	options := sandbox.Options{Dir: t.TempDir()}
	return &servers{cluster: sync.OnceValues(func() (*sandbox.Cluster, error) {
		cluster, err := sandbox.Start(t.Context(), options)
		if err == nil {
			t.Cleanup(cluster.Stop)
		}
		return cluster, err
	})}
}

// TestMain drops the user's settings, since drivers hand ours to their programs.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		prefix, _, _ := strings.Cut(name, "_")
		if slices.Contains([]string{"AWS", "HELM", "KOPS", "KUBECONFIG", "S3", "TF"}, prefix) {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func TestEveryKindHasAFixture(t *testing.T) {
	for kind := range kinds.New().Drivers {
		if fixtures()[kind] == nil {
			t.Errorf("the kind %s has no fixture: add testdata/%[1]s/env.cue and a line to fixtures", kind)
		}
	}
}

// The cases of a kind take turns on one node, which saves making it for each.
func TestKinds(t *testing.T) {
	shared := newServers(t)
	for _, kind := range slices.Sorted(maps.Keys(fixtures())) {
		t.Run(kind, func(t *testing.T) {
			if kind != "export" && kind != "import" { // Those find their store by our own variables.
				t.Parallel()
			}
			n := newNode(t, kind, fixtures()[kind](t, shared))
			for _, c := range cases() {
				t.Run(c.name, func(t *testing.T) {
					if err := c.check(t.Context(), n); err != nil {
						t.Fatalf("%v\n\nthe node's log ends:\n%s", err, n.log.tail())
					}
				})
			}
		})
	}
	t.Run("broken_drivers_fail", func(t *testing.T) { brokenDriversFail(t, shared) })
}
