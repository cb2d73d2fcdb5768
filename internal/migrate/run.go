package migrate

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// An Invocation is a program to run.
type Invocation struct {
	Dir     string
	Command []string
	Env     map[string]string
	Input   string
}

type outcome struct {
	output string
	err    error
}

// Run returns what a program prints. It runs once, however often the files are read. An
// error quotes nothing that the program said, since it may end up in the env.cue.
func (d *Draft) Run(ctx context.Context, i Invocation) (string, error) {
	key := data.Text(i)
	if _, ran := d.choices.ran[key]; !ran {
		command := exec.CommandContext(ctx, i.Command[0], i.Command[1:]...)
		command.Dir, command.Env, command.WaitDelay = i.Dir, proc.Environ(i.Env), time.Second
		command.Stdin = strings.NewReader(i.Input)
		output, err := command.Output()
		if err != nil {
			err = fmt.Errorf("%s failed: %w", i.Command[0], err)
		}
		d.choices.ran[key] = outcome{string(output), err}
	}
	return d.choices.ran[key].output, d.choices.ran[key].err
}
