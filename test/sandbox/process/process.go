// Package process runs servers that cannot outlive the program that started
// them, and finds them loopback ports.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// guardScript kills its process group once its input ends. The starter holds
// the other end of that pipe, which closes however the starter dies. A group
// with a paused member is sent SIGHUP at that moment.
const guardScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

// A Process is a running server and its children.
type Process struct {
	cmd     *exec.Cmd
	log     string
	release io.Closer
	done    chan struct{}
}

// Start starts cmd, appending its output to the file log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Close() }()

	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	release, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	endGroup := func() {
		_ = release.Close()
		_ = guard.Wait() // It ends by its own signal.
	}

	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, release: release, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Await reports cmd.ProcessState.
		endGroup()
		close(p.done)
	}()
	return p, nil
}

// Stop kills the process and its children, and waits for it. It may be called
// again, and on nil.
func (p *Process) Stop() {
	if p != nil {
		_ = p.release.Close()
		<-p.done
	}
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Await calls ready until it succeeds. If the process or ctx ends first, the
// error has the end of the log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	name := filepath.Base(p.cmd.Path)
	for {
		attempt, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s):\n%s", name, p.cmd.ProcessState, Tail(p.log))
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w\n%s", name, errors.Join(ctx.Err(), err), Tail(p.log))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Tail returns the last lines of a log file.
func Tail(log string) string {
	text, err := os.ReadFile(log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}
