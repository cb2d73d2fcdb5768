//go:build real && linux

package real_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

// runs counts those of -count, so that each has another leader.
var runs int

// TestMembership takes ZooKeeper from three servers to five and back, under
// writes and under a consumer of its URI.
func TestMembership(t *testing.T) {
	// The first run is the hardest: a leader that is retired.
	ordinal := 4 - runs%5
	runs++
	if *leader >= 0 {
		ordinal = *leader % 5
	}

	w := newWorld(t, true)
	w.useOperator(t, cmp.Or(*from, *operator))
	w.up(t)
	writes, rows := newLedger(t, w), &database{world: w}
	rows.add(t)

	if *from != "" {
		step(t, "upgrade", func(t *testing.T) {
			w.useOperator(t, *operator)
			writes.during(t, func() { w.up(t) })
		})
	}
	for _, servers := range []int{5, 3} {
		leader := ordinal % w.servers
		step(t, fmt.Sprintf("from %d to %d led by %d", w.servers, servers, leader), func(t *testing.T) {
			w.elect(t, leader)
			writes.during(t, func() {
				w.servers = servers
				w.up(t)
			})
			rows.add(t)
		})
	}
	w.orchestrate(t, "plan", "--detailed-exitcode")
}

// step runs a subtest that the later ones depend on.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// A database is Patroni's pair of servers, and the rows that they should have.
type database struct {
	world *world
	rows  int
}

// add requires both servers to run with the ensemble's present URI, exactly one
// of them to take a new row, and both to have every row so far.
func (d *database) add(t *testing.T) {
	t.Helper()
	pods := []string{"postgres-0", "postgres-1"}
	for _, pod := range pods {
		config, err := d.world.kubectl("exec", pod, "--", "printenv", "PATRONI_CONFIGURATION")
		check(t, err)
		if want := "[" + strings.ReplaceAll(d.world.uri(), ",", ", ") + "]"; !strings.Contains(config, want) {
			t.Errorf("%s runs without the hosts %s:\n%s", pod, want, config)
		}
	}

	d.rows++
	eventually(t, func() error {
		insert := fmt.Sprintf("CREATE TABLE IF NOT EXISTS kept (n int UNIQUE); INSERT INTO kept VALUES (%d) ON CONFLICT DO NOTHING", d.rows)
		_, first := d.query(pods[0], insert)
		_, second := d.query(pods[1], insert)
		if (first == nil) == (second == nil) {
			return fmt.Errorf("want one primary; the servers said %w and %w", first, second)
		}
		return nil
	})
	for _, pod := range pods {
		eventually(t, func() error {
			count, err := d.query(pod, "SELECT count(*) FROM kept")
			if err == nil && count != fmt.Sprint(d.rows) {
				return fmt.Errorf("%s has %s rows, want %d", pod, count, d.rows)
			}
			return err
		})
	}
}

func (d *database) query(pod, sql string) (string, error) {
	return d.world.kubectl("exec", pod, "--", "psql", "--host=127.0.0.1", "--tuples-only", "--no-align", "--command="+sql)
}
