// Package proc runs child programs that must not be cut short.
//
// A Command runs in a session of its own and writes to files, so nothing that
// happens to this process or its terminal reaches it: not Ctrl-C, a hang-up, a
// closed pipe or kill -9. A Lock that it inherits tells a later run that it is
// still at work.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// followInterval is how often a running child's output is passed on. Its exit
// is noticed at once.
const followInterval = 100 * time.Millisecond

// A Command is one run of a program.
type Command struct {
	// Path is the program. A name without a slash is looked up on PATH.
	Path string
	Args []string
	// Dir is the working directory, and ours if empty.
	Dir string
	// Env is the whole environment, and ours if nil. The last of duplicates wins.
	Env []string
	// Stdout and Stderr may be nil. They are written only by the goroutine that
	// called Run, and their errors are ignored. One made by Lines is flushed.
	Stdout, Stderr io.Writer
	// Lock, if set, stays held for as long as the child lives, even if we die.
	Lock *Lock
}

// Environ returns our environment with extra laid over it.
func Environ(extra map[string]string) []string {
	env := os.Environ()
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		env = append(env, name+"="+extra[name])
	}
	return env
}

// Run starts the command and waits for it. When ctx ends, the child's process
// group is interrupted once, as by Ctrl-C, and is never killed.
//
// The error wraps an *exec.ExitError if the child failed, and the context's
// error too if it had been interrupted. A child that succeeds although it was
// interrupted is a success.
func Run(ctx context.Context, c Command) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s was not started: %w", filepath.Base(c.Path), err)
	}
	stdout, err := newSpool(c.Stdout)
	if err != nil {
		return err
	}
	defer stdout.close()
	stderr, err := newSpool(c.Stderr)
	if err != nil {
		return err
	}
	defer stderr.close()

	cmd := exec.Command(c.Path, c.Args...) // CommandContext would kill the child.
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdout, cmd.Stderr = stdout.file, stderr.file
	// Without a controlling terminal, a password prompt fails instead of
	// stopping the child for good.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.Lock != nil {
		cmd.ExtraFiles = []*os.File{c.Lock.file}
		c.Lock.note(0)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if c.Lock != nil {
		c.Lock.note(cmd.Process.Pid)
	}
	return wait(ctx, cmd, stdout, stderr)
}

func wait(ctx context.Context, cmd *exec.Cmd, spools ...*spool) error {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	tick := time.NewTicker(followInterval)
	defer tick.Stop()

	interrupt := ctx.Done()
	for {
		select {
		case <-interrupt:
			interrupt = nil
			// This fails only if the child has just exited.
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		case <-tick.C:
			for _, s := range spools {
				s.follow()
			}
		case err := <-exited:
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("%s was interrupted: %w (%w)", filepath.Base(cmd.Path), ctx.Err(), err)
			}
			return err
		}
	}
}

// ExitCode returns the status with which a child exited, given Run's error. It
// is -1 if the child did not start, or was ended by a signal.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}
