package chaos_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A child is a descendant of a process that the test started.
type child struct {
	pid  int
	args []string
	dir  string
}

// readStat returns a process's state and parent, or "" if it is gone.
func readStat(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The program's name comes first, in parentheses, and may hold anything.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return state, parent
}

// awaitState waits until a process is in one of some states, or is gone.
func awaitState(pid int, states string) {
	for state, _ := readStat(pid); !strings.Contains(states, state); state, _ = readStat(pid) {
		time.Sleep(time.Millisecond)
	}
}

func childrenOf(parent int) []child {
	entries, _ := os.ReadDir("/proc")
	var children []child
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if _, its := readStat(pid); its == parent {
			args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
			children = append(children, child{pid, strings.Split(string(args), "\x00"), dir})
		}
	}
	return children
}

// killTree ends a process and all its descendants as a power cut would, and
// returns the descendants. Each is stopped before its children are listed, so that
// it starts no more, reaps none, and does not react to their end.
func killTree(root *os.Process) []child {
	if root.Signal(syscall.SIGSTOP) != nil {
		return nil
	}
	tree := []child{{pid: root.Pid}}
	for i := 0; i < len(tree); i++ {
		// D is a parent that waits for a child, stopped or not, to call exec.
		awaitState(tree[i].pid, "TZXD")
		for _, c := range childrenOf(tree[i].pid) {
			_ = syscall.Kill(c.pid, syscall.SIGSTOP)
			tree = append(tree, c)
		}
	}
	for _, c := range slices.Backward(tree[1:]) {
		_ = syscall.Kill(c.pid, syscall.SIGKILL)
		awaitState(c.pid, "ZX")
	}
	_ = root.Kill()
	return tree[1:]
}
