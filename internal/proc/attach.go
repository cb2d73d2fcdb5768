package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// These are a shell's exit codes for a command that did not start, and the base of
// those for one that a signal ended.
const exitCannotRun, exitNotFound, exitSignalled = 126, 127, 128

// Attached is a command of the user's, which gets our standard input and output.
type Attached struct {
	Words []string
	// Dir and Env are as in Command. The program is looked for by them too.
	Dir string
	Env []string
	// Inherit may be nil.
	Inherit *os.File
}

// Attach runs a command, passes on the signals that we get, and returns the exit
// code that a shell would.
//
// The command gets each signal once, since Terraform takes a second interrupt as an
// order to drop everything. In a terminal's foreground it has to share our process
// group to read its input, and so gets Ctrl-C without us. Elsewhere it has its own.
func Attach(c Attached, signals <-chan os.Signal) (code int, err error) {
	program, found := Find(c.Words[0], c.Dir, c.Env)
	if !found {
		return exitNotFound, fmt.Errorf("the program %q was not found", c.Words[0])
	}
	foreground := inForeground()
	cmd := &exec.Cmd{
		Path: program, Args: c.Words, Dir: c.Dir, Env: c.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: !foreground},
	}
	if c.Inherit != nil {
		cmd.ExtraFiles = []*os.File{c.Inherit}
	}
	if err := cmd.Start(); err != nil {
		return exitCannotRun, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case signal := <-signals:
			// Sending fails only if the command has just exited.
			if number, _ := signal.(syscall.Signal); !foreground {
				_ = syscall.Kill(-cmd.Process.Pid, number)
			} else if number != syscall.SIGINT {
				_ = cmd.Process.Signal(signal)
			}
		case err := <-exited:
			exit, failed := errors.AsType[*exec.ExitError](err)
			if !failed {
				return 0, err
			}
			if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitSignalled + int(status.Signal()), nil
			}
			return exit.ExitCode(), nil
		}
	}
}

// Find returns the program that a name stands for in a directory and an environment.
func Find(name, dir string, env []string) (program string, found bool) {
	dir, _ = filepath.Abs(dir) // Without a working directory, a relative name is not found.
	if strings.Contains(name, "/") {
		program = localfs.Resolve(dir, name)
		return program, localfs.Exists(program)
	}
	for _, variable := range slices.Backward(env) {
		if list, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			for _, each := range filepath.SplitList(list) {
				if program, err := exec.LookPath(filepath.Join(localfs.Resolve(dir, each), name)); err == nil {
					return program, true
				}
			}
			break
		}
	}
	return "", false
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}
