//go:build real && linux

package real_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A server is one pod of the ensemble, which need not exist.
type server struct {
	namespace     string
	ordinal, port int
}

func (w *world) server(ordinal int) server { return server{w.namespace, ordinal, w.port} }

func (w *world) ensemble() []server {
	all := make([]server, w.servers)
	for i := range all {
		all[i] = w.server(i)
	}
	return all
}

func (s server) String() string { return fmt.Sprintf("zook-zookeeper-%d", s.ordinal) }

func (s server) address() string { return fmt.Sprintf("%s.zook-hs:%d", s, s.port) }

func (s server) dial() (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return node.Dial(ctx, s.namespace, s.address())
}

// mode returns "leader" or "follower", or an error if the server does not serve.
func (s server) mode() (string, error) {
	conn, err := s.dial()
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	_, sendErr := conn.Write([]byte("srvr"))
	deadlineErr := conn.SetDeadline(time.Now().Add(2 * time.Second))
	answer, err := io.ReadAll(conn)
	if match := regexp.MustCompile(`Mode: (\w+)`).FindSubmatch(answer); match != nil {
		return string(match[1]), nil
	}
	return "", errors.Join(fmt.Errorf("%s says %q", s, answer), sendErr, deadlineErr, err)
}

func (s server) serves() error {
	_, err := s.mode()
	return err
}

func (s server) leads() error {
	mode, err := s.mode()
	if err == nil && mode != "leader" {
		return fmt.Errorf("%s is a %s", s, mode)
	}
	return err
}

// session calls do with a new session on this server and no other.
func (s server) session(do func(*zk.Conn) error) error {
	if err := s.serves(); err != nil {
		return err
	}
	// The library resolves its servers with the host's DNS, so it is given a name that needs none.
	conn, _, err := zk.Connect([]string{"127.0.0.1"}, 6*time.Second,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return s.dial() }),
		zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(conn)
}

// create returns nil only if the ensemble acknowledged the znode.
func create(conn *zk.Conn, path string, flags int32) error {
	_, err := conn.Create(path, nil, flags, zk.WorldACL(zk.PermAll))
	return err
}

// voters returns the ordinals that vote, as this server has them.
func (s server) voters() (ordinals []int, err error) {
	err = s.session(func(conn *zk.Conn) error {
		config, _, err := conn.Get("/zookeeper/config")
		for _, match := range regexp.MustCompile(`server\.(\d+)=.*:participant`).FindAllSubmatch(config, -1) {
			id, _ := strconv.Atoi(string(match[1])) // They are digits.
			ordinals = append(ordinals, id-1)
		}
		return err
	})
	slices.Sort(ordinals)
	return ordinals, err
}

// wantReady returns a test of whether Kubernetes says so of the server's pod.
func (s server) wantReady(ctx context.Context, want corev1.ConditionStatus) func() error {
	return func() error {
		pod, err := node.Client.CoreV1().Pods(s.namespace).Get(ctx, s.String(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == want }) {
			return fmt.Errorf("%s is not Ready=%s", s, want)
		}
		return nil
	}
}

func (w *world) uri() string {
	var addresses []string
	for _, s := range w.ensemble() {
		addresses = append(addresses, s.address())
	}
	return strings.Join(addresses, ",")
}

// settle waits until every server serves and is ready.
func (w *world) settle(t *testing.T) {
	t.Helper()
	for _, s := range w.ensemble() {
		eventually(t, s.serves)
		eventually(t, s.wantReady(t.Context(), corev1.ConditionTrue))
	}
}

// freeze stalls servers until thaw is called, or the test ends.
//
// The ledger's clients must not be writing. A follower of ZooKeeper 3.8.0 that
// thawed with a backlog has been seen to damage its transaction log, and to lack
// writes after its next restart, which is no fault of an operator's.
func freeze(t *testing.T, servers []server) (thaw func()) {
	t.Helper()
	var frozen []server
	thaw = func() {
		for _, s := range frozen {
			check(t, node.Thaw(context.Background(), s.namespace, s.String()))
		}
		frozen = nil
	}
	t.Cleanup(thaw)
	for _, s := range servers {
		check(t, node.Freeze(t.Context(), s.namespace, s.String()))
		frozen = append(frozen, s)
	}
	return thaw
}

// elect makes one server the leader. An election goes to whoever has the latest
// write, so half of the others are made to miss one, and are then left alone
// with the candidate.
func (w *world) elect(t *testing.T, ordinal int) {
	t.Helper()
	// A leader gives up on a silent follower after syncLimit, which is 4 s.
	const dropped = 6 * time.Second
	candidate := w.server(ordinal)
	others := slices.Delete(w.ensemble(), ordinal, ordinal+1)
	behind, rivals := others[:len(others)/2], others[len(others)/2:]
	eventually(t, func() error {
		if candidate.leads() == nil {
			return nil
		}
		thawBehind := freeze(t, behind)
		pause(t.Context(), dropped)
		eventually(t, func() error {
			return candidate.session(func(conn *zk.Conn) error { return create(conn, "/ballot-", zk.FlagSequence) })
		})
		thawRivals := freeze(t, rivals)
		thawBehind()
		elected := within(t, wedged, candidate.leads)
		thawRivals()
		// Until it notices, a leader that was frozen still says that it leads.
		pause(t.Context(), dropped)
		w.revive(t, others)
		return errors.Join(elected, candidate.leads())
	})
}

// wedged is far longer than an election takes.
const wedged = 30 * time.Second

// revive settles the ensemble after a thaw. When a leader of ZooKeeper 3.8.0
// thaws into an election, the thread that receives votes can die, and then only
// a restart brings the server back.
func (w *world) revive(t *testing.T, thawed []server) {
	t.Helper()
	for _, s := range thawed {
		if err := within(t, wedged, s.serves); err != nil {
			t.Logf("restarting a server that has not got over its thaw: %v", err)
			_, err := w.kubectl("delete", "pod", s.String())
			check(t, err)
		}
	}
	w.settle(t)
}
