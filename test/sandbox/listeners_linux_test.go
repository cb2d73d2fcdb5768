package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestListensOnlyOnLoopbackAndLeavesNoProcess(t *testing.T) {
	dir := t.TempDir()
	cluster := harness.StartCluster(t, sandbox.Options{Dir: dir})
	harness.InstallKUDO(t, cluster)

	running := processesIn(t, dir)
	if len(running) != 6 {
		t.Errorf("running: %v, want etcd, three Kubernetes programs, kwok and KUDO's manager", running)
	}
	listeners, found := listeningSockets(t), 0
	for process, program := range running {
		descriptors, _ := filepath.Glob(process + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor) // Connections come and go.
			if address, ok := listeners[target]; ok {
				found++
				if !strings.HasPrefix(address, "0100007F:") {
					t.Errorf("%s listens on %s, which is not 127.0.0.1", program, address)
				}
			}
		}
	}
	if found < 4 {
		t.Errorf("found %d listeners, want at least etcd's two, the API server's and the webhook's", found)
	}

	cluster.Stop()
	if left := processesIn(t, dir); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
}

// processesIn maps the /proc directory of each child that works in dir to its program.
func processesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	lists, err := filepath.Glob("/proc/self/task/*/children")
	if err != nil {
		t.Fatal(err)
	}
	processes := map[string]string{}
	for _, list := range lists {
		children, _ := os.ReadFile(list) // Threads come and go.
		for pid := range strings.FieldsSeq(string(children)) {
			if cwd, _ := os.Readlink("/proc/" + pid + "/cwd"); cwd == dir {
				processes["/proc/"+pid], _ = os.Readlink("/proc/" + pid + "/exe")
			}
		}
	}
	return processes
}

// listeningSockets maps the link text of each listening TCP socket to its address in hex.
func listeningSockets(t *testing.T) map[string]string {
	t.Helper()
	const address, state, inode, listening = 1, 3, 9, "0A"
	sockets := map[string]string{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, err := os.ReadFile(table)
		if err != nil && !os.IsNotExist(err) {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[state] == listening {
				sockets[fmt.Sprintf("socket:[%s]", fields[inode])] = fields[address]
			}
		}
	}
	return sockets
}
