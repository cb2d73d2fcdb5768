package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/internal/ui"
)

// A job says how a command wants its engine.
type job struct {
	env     *graph.Env
	options engine.Options
	// lock names the command that holds the state's lock. Empty means only reading.
	lock string
	// fromState is set for a command that works from the records, and so needs
	// neither the nodes' files nor every secret.
	fromState bool
}

// withEngine runs work, and then releases the engine and the state.
func (a *app) withEngine(ctx context.Context, j job, work func(*engine.Engine) error) (err error) {
	if j.options.Parallel < 1 {
		return fmt.Errorf("--parallel is %d, and must be at least 1", j.options.Parallel)
	}
	config := engine.Config{Env: j.env, Kinds: kinds.New(), Masker: a.masker, Options: j.options}
	// Drivers hold only connections and temporary files.
	defer func() { _ = config.Kinds.Close() }()
	config.Emit = func(event engine.Event) { a.reporter.Load().Event(event) }

	var stop func()
	config.Planning, stop = a.watchPlanning()
	defer stop()

	config.Secrets, err = a.readSecrets(j.env)
	if !j.fromState {
		var invalid error
		config.Checked, invalid = engine.Check(ctx, j.env, config.Kinds, config.Secrets)
		if err = engine.InFileOrder(errors.Join(err, invalid)); err != nil {
			return err
		}
	}
	if config.CacheDir, err = cacheDir(); err != nil {
		return err
	}
	if config.Store, err = storeOf(ctx, j.env); err != nil {
		return err
	}
	if j.lock == "" {
		config.State, err = config.Store.Read(ctx)
	} else {
		var session *state.Session
		if session, err = config.Store.Lock(ctx, j.lock); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, session.Close(ctx)) }()
		config.State, config.Recorder = session.State(), session
	}
	if err != nil {
		return err
	}
	if len(config.State.Records) == 0 {
		a.mentionNeighbours(ctx, config.Store, j.env.Name)
	}
	e, err := engine.New(config)
	if err != nil {
		return err
	}
	defer e.Close()
	return work(e)
}

// mentionNeighbours points out the states beside an empty one, since a changed
// name leaves the old state behind and would make everything again.
func (a *app) mentionNeighbours(ctx context.Context, store *state.Store, name string) {
	if others := store.Neighbours(ctx); len(others) > 0 {
		a.say("Note: nothing is recorded under the name %q, but .orchestrate has state for %s. "+
			"If `name` was changed, change it back: state does not follow it.", name, strings.Join(others, ", "))
	}
}

// show runs work with its events on display.
func (a *app) show(asJSON bool, again []string, work func() error) error {
	reporter := ui.NewReporter(a.stdout, a.stderr, ui.Options{JSON: asJSON, Continue: a.masker.Mask(proc.ShellLine(again...))})
	a.reporter.Store(reporter)
	defer func() {
		a.reporter.Store(nil)
		reporter.Close()
	}()
	return work()
}

// repeat returns the words of a command that does the same again.
func (a *app) repeat(command string, args []string, selection engine.Selection, more ...string) []string {
	words := append([]string{"orchestrate", command}, args...)
	for _, tag := range a.tags {
		words = append(words, "-t", tag)
	}
	for _, target := range selection.Targets {
		words = append(words, "--target", target)
	}
	if selection.Dependents {
		words = append(words, "--dependents")
	}
	if selection.Only != "" {
		words = append(words, "--only", selection.Only)
	}
	return append(words, more...)
}
