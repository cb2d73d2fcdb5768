package secret

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// run returns what a program prints. The program keeps our terminal, where it may ask
// for a passphrase. An error quotes its stderr, and never its stdout.
func run(ctx context.Context, dir string, program graph.ExecSecret) (string, error) {
	command := exec.CommandContext(ctx, program.Command[0], program.Command[1:]...)
	command.Dir, command.Env, command.WaitDelay = dir, proc.Environ(program.Env), time.Second
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	// An agent that the program starts may keep the pipes open.
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		said := strings.TrimSpace(stderr.String())
		if printed := strings.TrimSpace(stdout.String()); printed != "" {
			said = strings.ReplaceAll(said, printed, "…")
		}
		return "", errors.Join(fmt.Errorf("%s failed: %w", program.Command[0], err), quoted(said))
	}
	return stdout.String(), nil
}

func quoted(text string) error {
	const mostLines = 20
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	return errors.New("  " + strings.Join(lines[max(0, len(lines)-mostLines):], "\n  "))
}

// sopsCommand asks for the whole file, so that one run serves every key in it.
func sopsCommand(dir string, s graph.SOPSSecret) graph.ExecSecret {
	words := []string{"sops", "--decrypt"}
	if len(s.Key) > 0 {
		words = append(words, "--output-type", "json")
	}
	return graph.ExecSecret{Command: append(words, localfs.Resolve(dir, s.File))}
}

func runSOPS(ctx context.Context, dir string, decrypt graph.ExecSecret) (string, error) {
	text, err := run(ctx, dir, decrypt)
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("the program sops is not on PATH; install it from https://getsops.io")
	}
	return text, err
}
