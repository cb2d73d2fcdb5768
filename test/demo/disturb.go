package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/orchestrate/orchestrate/internal/proc"
)

// When has the next Disturb call react once, at the first line of progress with some text.
func (s *Session) When(text string, react func()) {
	react = sync.OnceFunc(react)
	s.watch = func(line string) {
		if strings.Contains(line, text) {
			react()
		}
	}
}

// Disturb runs orchestrate, does something at a moment of that run, and requires it to fail.
func (s *Session) Disturb(ctx context.Context, moment <-chan struct{}, do func(*os.Process) error, args ...string) {
	s.Check(func() error {
		cmd := s.announce("orchestrate", args)
		if cmd.Stdout = os.Stdout; s.watch != nil {
			cmd.Stderr = io.MultiWriter(os.Stderr, proc.Lines(s.watch))
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), <-ended)
		case err := <-ended:
			return errors.Join(errors.New("the run ended before it could be disturbed"), err)
		case <-moment:
		}
		if err := do(cmd.Process); err != nil {
			return err
		}
		failure := <-ended
		if failure == nil {
			return errors.New("the run succeeded although it was disturbed")
		}
		fmt.Printf("(%v)\n", failure)
		return s.err
	})
}
