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

	"github.com/orchestrate/orchestrate/internal/localfs"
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
	watch       func(line string)
	err         error
}

// Main demonstrates a directory of the checkout with the given tools, and exits. show must stop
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
		dir:         filepath.Join(scratch, filepath.Base(name)),
		orchestrate: filepath.Join(checkout, "bin", "orchestrate"),
		tools:       set,
	}
	for _, variable := range []string{"TERM", "NO_COLOR", "LANG", "CI"} {
		if value, ok := os.LookupEnv(variable); ok {
			s.Env = append(s.Env, variable+"="+value)
		}
	}
	if err := tools.CopySources(filepath.Join(checkout, name), s.dir); err != nil {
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
		cmd := s.announce(program, args)
		cmd.Stdout = stdout
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s %s: %w", program, args[0], err)
		}
		return nil
	})
}

func (s *Session) announce(program string, args []string) *exec.Cmd {
	fmt.Println("\n$", program, strings.Join(args, " "))
	cmd := s.command(program, args)
	cmd.Stderr = os.Stderr
	return cmd
}

// command is not tied to a context: the terminal sends Ctrl-C to the command itself.
func (s *Session) command(program string, args []string) *exec.Cmd {
	cmd := exec.Command(s.Tool(program), args...)
	cmd.Dir, cmd.Env = s.dir, s.Env
	return cmd
}

// Tool returns the path of orchestrate or of one of the tools.
func (s *Session) Tool(program string) string {
	if program == "orchestrate" {
		return s.orchestrate
	}
	return s.tools.Path(program)
}

// Quietly runs orchestrate, and shows what it printed only if it fails.
func (s *Session) Quietly(ctx context.Context, args ...string) {
	s.Check(ctx.Err)
	s.Check(func() error {
		out, err := s.command("orchestrate", args).CombinedOutput()
		if err != nil {
			return fmt.Errorf("orchestrate %s: %w\n%s", args[0], err, out)
		}
		return nil
	})
}

// Write puts a file in the copy.
func (s *Session) Write(file, text string) {
	s.Check(func() error { return localfs.Write(filepath.Join(s.dir, file), []byte(text)) })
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
