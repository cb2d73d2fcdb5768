package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// watchSignals returns a context that the first interrupt ends. The second one
// ends the process.
func (a *app) watchSignals() context.Context {
	// With a handler, a write to a closed stdout fails instead of killing us.
	// Ignoring the signal would do that too, but children would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		a.awaitSignal(signals)
		cancel()
		go a.aside(func() {
			a.say("Interrupted: starting nothing new, and waiting for running work to stop. Interrupt again to abandon it.")
		})
		a.awaitSignal(signals)
		a.abandon()
	}()
	return ctx
}

// awaitSignal returns at the next signal that is meant for us.
func (a *app) awaitSignal(signals <-chan os.Signal) {
	for received := range signals {
		diverted := a.diverted.Load()
		if diverted == nil {
			return
		}
		select {
		case *diverted <- received:
		default: // The command has yet to get the last one.
		}
	}
}

// aside runs f while no progress is being drawn.
func (a *app) aside(f func()) {
	if reporter := a.reporter.Load(); reporter != nil {
		reporter.Pause(f)
	} else {
		f()
	}
}

func (a *app) abandon() {
	var running []string
	if reporter := a.reporter.Load(); reporter != nil {
		running = reporter.Running()
	}
	a.aside(func() {
		if len(running) > 0 {
			a.say("Abandoning %s. Child processes are left to stop by themselves; the next `up` or `down` waits for them and finishes the job.",
				strings.Join(running, ", "))
		} else {
			a.say("Abandoning the command; no node was being changed.")
		}
		os.Exit(exitInterrupted)
	})
}
