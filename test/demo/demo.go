// Package demo runs an example in front of the user, in a copy of its directory
// and with the orchestrate that "make build" made.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/orchestrate/orchestrate/test/tools"
)

// A Session is one demonstration. After a step has failed or the user has
// interrupted, later steps do nothing, so a demonstration reads as a script.
type Session struct {
	// Scratch is a directory for servers, which is removed at the end.
	Scratch string
	// Env is the whole environment of the commands. It starts with the tools and
	// a private home, and holds none of the user's credentials.
	Env []string

	dir         string
	orchestrate string
	tools       *tools.Set
	err         error
}

// Main demonstrates examples/NAME with the given tools, and exits. show must stop
// what it starts.
func Main(name string, needs []tools.Tool, show func(context.Context, *Session) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, name, needs, show)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, name string, needs []tools.Tool, show func(context.Context, *Session) error) error {
	checkout, err := tools.Checkout()
	if err != nil {
		return err
	}
	set, err := tools.Ensure(ctx, os.Stderr, needs...)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "orchestrate-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	s := &Session{
		Scratch:     scratch,
		Env:         append(set.Env(), "HOME="+scratch, "ORCHESTRATE_CACHE_DIR="+filepath.Join(scratch, "cache")),
		dir:         filepath.Join(scratch, name),
		orchestrate: filepath.Join(checkout, "bin", "orchestrate"),
		tools:       set,
	}
	for _, variable := range []string{"TERM", "NO_COLOR", "LANG", "CI"} {
		if value, ok := os.LookupEnv(variable); ok {
			s.Env = append(s.Env, variable+"="+value)
		}
	}
	if err := tools.CopySources(filepath.Join(checkout, "examples", name), s.dir); err != nil {
		return err
	}
	if err := show(ctx, s); err != nil {
		return err
	}
	return s.err
}

// Say introduces the next step.
func (s *Session) Say(format string, args ...any) {
	if s.err == nil {
		fmt.Printf("\n### "+format+"\n", args...)
	}
}

// Run shows a command and runs it on the user's terminal. The program is
// orchestrate or one of the tools.
func (s *Session) Run(ctx context.Context, program string, args ...string) {
	s.run(ctx, os.Stdout, program, args)
}

// Output is Run, and also returns what the command printed.
func (s *Session) Output(ctx context.Context, program string, args ...string) string {
	var out strings.Builder
	s.run(ctx, io.MultiWriter(os.Stdout, &out), program, args)
	if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
		fmt.Println()
	}
	return strings.TrimSpace(out.String())
}

func (s *Session) run(ctx context.Context, stdout io.Writer, program string, args []string) {
	s.Check(ctx.Err)
	s.Check(func() error {
		line := strings.Join(append([]string{program}, args...), " ")
		fmt.Println("\n$", line)
		path := s.tools.Path(program)
		if program == "orchestrate" {
			path = s.orchestrate
		}
		// Not tied to ctx: the terminal sends Ctrl-C to the command itself.
		cmd := exec.Command(path, args...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.Env, stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
		return nil
	})
}

// Edit replaces text in a file of the example's copy, and shows the change.
func (s *Session) Edit(file, from, to string) {
	s.Check(func() error {
		path := filepath.Join(s.dir, file)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !strings.Contains(string(text), from) {
			return fmt.Errorf("%s does not contain %q", file, from)
		}
		fmt.Printf("\n%s:\n- %s\n+ %s\n", file, from, to)
		return os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o644)
	})
}

// Check runs a step of the caller's, whose error ends the demonstration.
func (s *Session) Check(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}
