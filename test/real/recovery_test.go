//go:build real && linux

package real_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// TestRecovery takes one ensemble through the other ways in which a server can
// start or stop serving.
func TestRecovery(t *testing.T) {
	w := newWorld(t, false)
	w.servers = 5
	w.up(t)
	writes := newLedger(t, w)
	underWrites := func(name string, change func(*testing.T, *world)) {
		step(t, name, func(t *testing.T) { writes.during(t, func() { change(t, w) }) })
	}
	// These call freeze, which says why the clients must wait.
	thenWrites := func(name string, change func(*testing.T, *world)) {
		step(t, name, func(t *testing.T) {
			change(t, w)
			writes.during(t, func() {})
		})
	}
	underWrites("five become one", resize(1))
	underWrites("retired servers return with their old volumes", resize(3))
	thenWrites("a server without a quorum is not ready", loseQuorum)
	thenWrites("the first server founds nothing when it loses its volume", loseVolume)
	underWrites("every server restarts at once", restartAll)
	underWrites("a new port restarts each in turn", changePort)
}

func resize(servers int) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		w.servers = servers
		w.up(t)
	}
}

func loseQuorum(t *testing.T, w *world) {
	thaw := freeze(t, w.ensemble()[1:])
	eventually(t, w.server(0).wantReady(t.Context(), corev1.ConditionFalse))
	thaw()
	w.revive(t, w.ensemble()[1:])
}

// loseVolume is the worst case for a founder: it is empty, and hears from nobody.
func loseVolume(t *testing.T, w *world) {
	first := w.server(0)
	w.elect(t, 2)
	thaw := freeze(t, w.ensemble()[1:])
	_, err := w.kubectl("delete", "persistentvolumeclaim/data-"+first.String(), "pod/"+first.String())
	check(t, err)
	eventually(t, func() error {
		log, err := w.kubectl("logs", first.String())
		if err == nil && !strings.Contains(log, "waiting for a leader") {
			return errors.New("the new pod has not started")
		}
		return err
	})
	// This is the time in which a mistake would show: a founder serves within seconds.
	for end := time.Now().Add(15 * time.Second); time.Now().Before(end); pause(t.Context(), time.Second) {
		if first.serves() == nil {
			t.Fatalf("%s serves on its own", first)
		}
	}
	thaw()
	w.revive(t, w.ensemble()[1:])
}

func restartAll(t *testing.T, w *world) {
	_, err := w.kubectl("delete", "pods", "--selector=app=zook-zookeeper")
	check(t, err)
	w.settle(t)
}

func changePort(t *testing.T, w *world) {
	w.port++
	w.up(t)
}
