package checks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	keptBytes   = 64 << 10
	quotedLines = 5
)

type execCheck struct {
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
}

func (c *execCheck) String() string { return "exec " + strings.Join(c.Command, " ") }

func (c *execCheck) validate() error {
	if len(c.Command) == 0 || c.Command[0] == "" {
		return refuse("an exec check needs a command such as [\"./smoke\", \"--quick\"]")
	}
	return nil
}

// try does not use proc.Run, which never kills: a check holds nothing that it
// must save, and one that ignores an interrupt must not hold up the run.
func (c *execCheck) try(ctx context.Context, req *nodes.Request) error {
	var output tail
	command := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	command.Dir, command.Env = req.Dir, proc.Environ(c.Env)
	command.Stdout, command.Stderr = &output, &output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	err := command.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return refuse("the check cannot run %s: %v", c.Command[0], err)
	case len(output) == 0:
		return err
	}
	if req.Log != nil {
		_, _ = req.Log.Write(output) // The error below carries what matters.
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return fmt.Errorf("%w: %s", err, excerpt(strings.Join(lines[max(0, len(lines)-quotedLines):], "\n")))
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-keptBytes):]
	return len(text), nil
}
