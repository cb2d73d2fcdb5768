// Package run puts a command together: Plan, Up, Down, Status and the rest are
// all that a command line, or any other caller, needs.
//
// A run is one such call. It previews, which is to ask each driver what it would
// do, given its upstream's planned outputs, and has package plan turn the answers
// into steps. Once the User has approved those, package schedule gives each its
// turn. A node is then planned again if anything may have changed, its steps are
// checked against the approval, and package execute carries them out.
package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/evaluate"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/execute"
	"github.com/orchestrate/orchestrate/internal/history"
	"github.com/orchestrate/orchestrate/internal/job"
	"github.com/orchestrate/orchestrate/internal/placement"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/secret"
	"github.com/orchestrate/orchestrate/internal/state"
)

// A User is whoever a run shows things to, and asks. Its methods are called from
// many goroutines.
type User interface {
	// Note is advice that stops nothing.
	Note(text string)
	// Planning follows each node through the preview.
	Planning(node, step string, done bool)
	// Review shows a plan. With ask, it returns an error unless the user approves.
	Review(ctx context.Context, report *plan.Report, ask bool) error
	// Reconsider shows steps that destroy what the plan did not show, or that need an
	// approval, and reports whether the user approves them. Nobody to ask is a no.
	Reconsider(ctx context.Context, report *plan.Report) bool
	// Event receives the events of `up` and `down`, one at a time.
	Event(event.Event)
}

// Config is what a run works with.
type Config struct {
	Env *graph.Env
	// Kinds returns the drivers for one run, which closes them.
	Kinds  func() runner.Kinds
	Masker *redact.Masker
	User   User
	// Release is this program's version, which a runner's image must have too.
	Release string
	Options
	// Restored is set if Env is that of an earlier run.
	Restored *Restored

	// openState, if set, is used in place of the environment's store.
	openState func() (*state.State, state.Recorder)
}

// Options are the user's choices for one command.
type Options struct {
	plan.Options
	Parallel int
	// TrustState skips planning a node whose inputs and files are as recorded.
	TrustState bool
	// Yes approves every change inside a node without asking.
	Yes bool
	// LockTimeout is how long to wait for the state's lock, and for a tool's own.
	LockTimeout time.Duration
	// LocalSecrets leaves unknown the secrets that a program or a service would be asked for.
	LocalSecrets bool
}

// A purpose says how much of the environment a run opens.
type purpose struct {
	// lock names the command that holds the state's lock. Empty means only reading.
	lock string
	// fromState is set for a run that works from the records, and so needs neither
	// the nodes' files nor every secret.
	fromState bool
}

// parts are what a run is made of. They hold no progress of their own.
type parts struct {
	Config
	values       *evaluate.Evaluator
	declarations evaluate.Declarations
	store        *state.Store
	// session is nil unless the run holds the lock, and history unless it is recorded.
	session *state.Session
	history *history.Recorder
	// state is as the run found it, and records is that matched with the file.
	state       *state.State
	records     *plan.Records
	executor    execute.Executor
	jobs        *job.Runner
	credentials *placement.Credentials
	logs        *runner.Logs
	events      *event.Emitter
	// reruns are what is to be done again, by node.
	reruns map[string][]string
	// completerOf is Planner.Completer.
	completerOf func(node string) string
}

// with assembles a run, does the work, and releases the drivers and the state.
func (c Config) with(ctx context.Context, why purpose, work func(*parts) error) (err error) {
	if c.Parallel < 1 {
		return fmt.Errorf("--parallel is %d, and must be at least 1", c.Parallel)
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	p := &parts{Config: c}
	p.events = &event.Emitter{Mask: c.Masker.Mask, Deliver: func(e event.Event) {
		p.history.Event(e)
		c.User.Event(e)
	}}
	p.values = c.evaluator()
	p.values.Secrets, p.values.CacheDir = secret.NewReader(c.Env, c.Masker.Add, !c.LocalSecrets), cache
	// Drivers hold only connections and temporary files.
	defer func() { _ = p.values.Kinds.Close() }()
	if !why.fromState {
		var missing error
		if !c.Narrowed() && len(c.Exclude) == 0 {
			missing = p.values.Secrets.CheckLocal(neededSecrets(c.Env.Nodes, func(node *graph.Node) bool { return node.Paused })...)
		}
		p.declarations, err = p.values.ValidateAll(ctx)
		if err = problem.InFileOrder(missing, err); err != nil {
			return err
		}
	}
	if p.store, err = c.openStore(ctx); err != nil {
		return err
	}
	var found *state.State
	var recorder state.Recorder
	p.logs = &runner.Logs{Dir: runner.WorkDirs(cache, c.Env), Masker: c.Masker}
	switch {
	case c.openState != nil:
		found, recorder = c.openState()
	case why.lock == "":
		found, err = p.store.Read(ctx)
	default:
		if p.session, err = p.store.Lock(ctx, why.lock); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.session.Close(ctx)) }()
		found, recorder, p.logs.Dir = p.session.State(), p.session, p.store.LogDir()
	}
	if err != nil {
		return err
	}
	defer p.logs.Close()
	p.connect(ctx, found)
	defer func() {
		if err := p.jobs.Close(ctx); err != nil {
			p.User.Note("warning: " + err.Error())
		}
	}()
	if err := p.match(found, recorder); err != nil {
		return err
	}
	return work(p)
}

// connect makes the way to the drivers.
func (p *parts) connect(ctx context.Context, found *state.State) {
	if len(found.Records) == 0 {
		// A changed name leaves the old state behind, and would make everything again.
		if others := p.store.Neighbours(ctx); len(others) > 0 {
			p.User.Note(fmt.Sprintf("Note: nothing is recorded under the name %q, but .orchestrate has state for %s. "+
				"If `name` was changed, change it back: state does not follow it.", p.Env.Name, strings.Join(others, ", ")))
		}
	}
	LearnSecrets(p.Masker, found)
	p.Restored.carryOver(found)
	p.jobs = job.NewRunner(&runner.Local{
		Env: p.Env, Kinds: p.values.Kinds, Source: p.store.Source, Storage: p.store.Storage, Masker: p.Masker, Logs: p.logs,
		CacheDir: p.values.CacheDir, LockTimeout: p.LockTimeout,
	}, p.Release, found, p.session != nil)
}

// match makes a state the one that the run starts from.
func (p *parts) match(found *state.State, recorder state.Recorder) (err error) {
	if p.records, err = plan.Match(p.Env, found); err != nil {
		return err
	}
	p.state, p.executor = found, execute.Executor{State: state.NewCurrent(found, recorder), Runner: p.jobs}
	p.credentials = &placement.Credentials{
		Records: p.records, State: p.executor.State, Runner: p.executor.Runner, Values: p.values,
	}
	return nil
}
