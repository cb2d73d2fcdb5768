//go:build real && linux

package real_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// parent holds a znode for each write.
	parent = "/writes"
	// mostServers bounds the ordinals that are written through.
	mostServers = 5
)

// A ledger is every write that an ensemble has acknowledged.
type ledger struct {
	world *world

	mu     sync.Mutex
	writes []write
}

type write struct {
	name    string
	through int
	at      time.Time
}

func newLedger(t *testing.T, w *world) *ledger {
	t.Helper()
	check(t, w.server(0).session(func(conn *zk.Conn) error { return create(conn, parent, 0) }))
	return &ledger{world: w}
}

// during runs change while a client writes through each server, present or
// future. It then requires the world's ensemble to have all that was ever
// acknowledged.
func (l *ledger) during(t *testing.T, change func()) {
	t.Helper()
	first, before := len(l.writes), l.world.ensemble()
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	started := map[server]bool{}
	startClients := func() {
		for ordinal := range mostServers {
			if s := l.world.server(ordinal); !started[s] {
				started[s] = true
				clients.Go(func() { l.writeThrough(ctx, s) })
			}
		}
	}

	startClients()
	l.awaitWrites(t, before)
	change()
	// From the moment that up returns, not some time later.
	l.world.wantVoters(t)
	startClients() // The port may be another.
	l.awaitWrites(t, l.world.ensemble())
	cancel()
	clients.Wait()

	t.Logf("%d writes acknowledged; the longest wait for one was %s", len(l.writes)-first, longestGap(l.writes[first:]))
	l.audit(t)
}

func (l *ledger) writeThrough(ctx context.Context, s server) {
	for pause(ctx, 500*time.Millisecond) {
		// Servers come and go. A write that failed may or may not have happened.
		_ = s.session(func(conn *zk.Conn) error {
			for pause(ctx, 150*time.Millisecond) {
				name := rand.Text()[:12]
				if err := create(conn, parent+"/"+name, 0); err != nil {
					return err
				}
				l.mu.Lock()
				l.writes = append(l.writes, write{name, s.ordinal, time.Now()})
				l.mu.Unlock()
			}
			return nil
		})
	}
}

// awaitWrites waits for a new write through each of the servers.
func (l *ledger) awaitWrites(t *testing.T, servers []server) {
	t.Helper()
	since := time.Now()
	eventually(t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, s := range servers {
			if !slices.ContainsFunc(l.writes, func(w write) bool { return w.through == s.ordinal && w.at.After(since) }) {
				return fmt.Errorf("%s acknowledges no write", s)
			}
		}
		return nil
	})
}

func longestGap(writes []write) (gap time.Duration) {
	for i := 1; i < len(writes); i++ {
		gap = max(gap, writes[i].at.Sub(writes[i-1].at))
	}
	return gap.Round(100 * time.Millisecond)
}

// A replica is what one server has under parent.
type replica struct {
	names map[string]bool
	stat  zk.Stat
}

func (s server) replica() (r replica, err error) {
	err = s.session(func(conn *zk.Conn) error {
		if _, err := conn.Sync(parent); err != nil {
			return err
		}
		names, stat, err := conn.Children(parent)
		if err != nil {
			return err
		}
		r = replica{names: map[string]bool{}, stat: *stat}
		for _, name := range names {
			r.names[name] = true
		}
		return nil
	})
	return r, err
}

// audit requires every replica to have every write, and all to be the same.
func (l *ledger) audit(t *testing.T) {
	t.Helper()
	replicas := make([]replica, l.world.servers)
	for i, s := range l.world.ensemble() {
		eventually(t, func() (err error) {
			replicas[i], err = s.replica()
			return err
		})
		lost := slices.DeleteFunc(slices.Clone(l.writes), func(w write) bool { return replicas[i].names[w.name] })
		if len(lost) > 0 {
			t.Errorf("%s has lost %d of %d acknowledged writes, from %s to %s", s, len(lost), len(l.writes),
				lost[0].at.Format(time.TimeOnly), lost[len(lost)-1].at.Format(time.TimeOnly))
		}
		if r, first := replicas[i], replicas[0]; !maps.Equal(r.names, first.names) || r.stat != first.stat {
			t.Errorf("%s differs from the first server:\n%+v\n%+v", s, r.stat, first.stat)
		}
	}
}

// wantVoters requires every server to serve, and to know that all of them vote and nobody else.
func (w *world) wantVoters(t *testing.T) {
	t.Helper()
	var want []int
	for i := range w.servers {
		want = append(want, i)
	}
	for _, s := range w.ensemble() {
		if got, err := s.voters(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has the voters %v (%v), want %v", s, got, err, want)
		}
	}
}
