package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/term"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// canAsk reports whether someone can answer a question.
func (a *app) canAsk() bool { return term.IsTerminal(int(a.stdin.Fd())) }

// needYes refuses a command that would have to ask, when nobody can answer.
func (a *app) needYes(yes bool) error {
	if yes || a.canAsk() {
		return nil
	}
	return errors.New("there is no terminal to ask for approval; pass --yes")
}

// confirm asks a question, and returns an error unless the answer is yes.
func (a *app) confirm(ctx context.Context, question string) error {
	if err := a.needYes(false); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(a.stderr, "\n%s [yes/no]: ", ui.Line(question))
	answers := make(chan string, 1)
	go func() { answers <- a.readLine() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "yes" || answer == "y" {
			return nil
		}
		return errors.New("not approved; nothing was changed")
	}
}

// readLine reads no further than the line, so a later question gets its own answer.
func (a *app) readLine() string {
	var line []byte
	for letter := make([]byte, 1); ; {
		if n, _ := a.stdin.Read(letter); n == 0 || letter[0] == '\n' {
			return string(line)
		}
		line = append(line, letter[0])
	}
}
