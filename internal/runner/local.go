package runner

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// Local runs drivers in this process.
type Local struct {
	Env      *graph.Env
	Kinds    Kinds
	Masker   Masker
	Logs     LogSet
	CacheDir string
	// Root is nodes.Request's.
	Root string
	// Storage gives a node's area, by its ID, and Source an archive, by its key.
	Storage     func(id string) nodes.Storage
	Source      func(ctx context.Context, key string) ([]byte, error)
	LockTimeout time.Duration
}

// A Masker is told of the secrets that drivers meet, as a redact.Masker is.
type Masker interface {
	Add(secrets ...string)
	Learn(outputs nodes.Values) nodes.Values
}

// WorkDir is the work directory of the node with an ID.
func (l *Local) WorkDir(id string) string { return filepath.Join(WorkDirs(l.CacheDir, l.Env), id) }

// WorkDirs is the directory that holds the work directory of each node.
func WorkDirs(cacheDir string, env *graph.Env) string {
	return filepath.Join(cacheDir, "work", data.Slug(env.Name)+"-"+data.Digest([]string{env.Dir, env.State.URL})[:12])
}

// Validate runs a driver's offline check, which needs no Runner. The cache may lie
// among the node's files, and is then no part of them.
func (k Kinds) Validate(
	ctx context.Context, env *graph.Env, node *graph.Node, inputs nodes.Values, rerun []string, cacheDir string,
) (nodes.Declaration, error) {
	var declaration nodes.Declaration
	driver, err := k.driver(node.Kind)
	if err != nil {
		return declaration, err
	}
	req := offlineRequest(env, Call{ID: data.Slug(node.Name), Node: node.Name, Inputs: inputs, Rerun: rerun})
	req.Wanted, req.Optional, req.CacheDir = node.Wanted, node.Optional, cacheDir
	err = Safely(func() error {
		if declaration, err = driver.Validate(ctx, req); k.ValidateRunner != nil {
			err = errors.Join(err, k.ValidateRunner(req))
		}
		return err
	})
	return declaration, err
}

// Validate is the driver's check of a call, where the call is to be carried out.
func (l *Local) Validate(ctx context.Context, call Call) (declaration nodes.Declaration, err error) {
	err = l.drive(call, func(driver nodes.Driver) (err error) {
		declaration, err = driver.Validate(ctx, l.request(call, Host{}))
		return err
	})
	return declaration, err
}

// Preflight implements Runner.
func (l *Local) Preflight(ctx context.Context, call Call) error {
	preflighter, ok := l.Kinds.Drivers[call.Kind].(nodes.Preflighter)
	if !ok {
		return nil
	}
	return l.drive(call, func(nodes.Driver) error { return preflighter.Preflight(ctx, l.request(call, Host{})) })
}

// Forecast implements Runner.
func (l *Local) Forecast(ctx context.Context, call Call) (plan *nodes.Plan, err error) {
	if forecaster, ok := l.Kinds.Drivers[call.Kind].(nodes.Forecaster); ok {
		err = l.drive(call, func(nodes.Driver) (err error) {
			plan, err = forecaster.Forecast(ctx, l.request(call, Host{}))
			return err
		})
	}
	return plan, err
}

// Release implements Runner.
func (l *Local) Release(ctx context.Context, planned *Planned, host Host) error {
	releaser, ok := l.Kinds.Drivers[planned.Call.Kind].(nodes.Releaser)
	if !ok {
		return nil
	}
	attach(planned.request, host)
	return l.drive(planned.Call, func(nodes.Driver) error { return releaser.Release(ctx, planned.request, planned.Plan) })
}

// Exec calls a nodes.Execer. It is no part of Runner, since the command is the user's
// and runs here.
func (l *Local) Exec(ctx context.Context, call Call, host Host, run func(nodes.Shell) error) error {
	return l.drive(call, func(driver nodes.Driver) error {
		execer, ok := driver.(nodes.Execer)
		if !ok {
			return nodes.Refuse(nil, "a %s node has no context to run a command in", call.Kind)
		}
		return execer.Exec(ctx, l.request(call, host), run)
	})
}

// Plan implements Runner.
func (l *Local) Plan(ctx context.Context, call Call, host Host) (*Planned, error) {
	planned := &Planned{Call: call, Made: time.Now(), request: l.request(call, host)}
	err := l.drive(call, func(driver nodes.Driver) (err error) {
		if planned.Plan, err = driver.Plan(ctx, planned.request); err == nil {
			planned.Plan.Outputs = l.Masker.Learn(planned.Plan.Outputs)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return planned, nil
}

// Apply implements Runner.
func (l *Local) Apply(ctx context.Context, planned *Planned, host Host) error {
	planned.resume(host)
	planned.request.Because, planned.request.Run = planned.Call.Because, planned.Call.Run
	return l.drive(planned.Call, func(driver nodes.Driver) error { return driver.Apply(ctx, planned.request, planned.Plan) })
}

// Await implements Runner.
func (l *Local) Await(ctx context.Context, planned *Planned, host Host) (nodes.Values, error) {
	if planned.Plan.Action == nodes.None {
		planned.resume(host)
	}
	planned.request.Partial = planned.Call.Partial
	return l.await(ctx, planned.Call, planned.request, planned.Plan)
}

// resume readies a request for writing, once its plan's memo has been recorded.
func (p *Planned) resume(host Host) {
	if p.request.Prior != nil && p.Plan.Memo != nil {
		p.request.Prior.Memo = p.Plan.Memo
	}
	attach(p.request, host)
}

// Probe implements Runner.
func (l *Local) Probe(ctx context.Context, call Call) (nodes.Values, error) {
	return l.await(ctx, call, l.request(call, Host{}), nil)
}

func (l *Local) await(ctx context.Context, call Call, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	var outputs nodes.Values
	err := l.drive(call, func(driver nodes.Driver) (err error) {
		outputs, err = driver.Await(ctx, req, plan)
		return err
	})
	return l.Masker.Learn(outputs), err
}

// Check implements Runner.
func (l *Local) Check(ctx context.Context, call Call, check map[string]any) error {
	return l.drive(call, func(nodes.Driver) error { return l.Kinds.Check(ctx, l.request(call, Host{}), check) })
}

// PlanDelete implements Runner.
func (l *Local) PlanDelete(ctx context.Context, call Call) (plan *nodes.Plan, err error) {
	if _, known := l.Kinds.Drivers[call.Kind]; !known && call.OnDelete == nodes.Keep {
		return nil, nil
	}
	err = l.drive(call, func(driver nodes.Driver) (err error) {
		if planner, ok := driver.(nodes.DeletePlanner); ok {
			plan, err = planner.PlanDelete(ctx, l.request(call, Host{}))
		}
		return err
	})
	return plan, err
}

// Delete implements Runner.
func (l *Local) Delete(ctx context.Context, call Call, host Host) error {
	req := l.request(call, host)
	err := l.drive(call, func(driver nodes.Driver) error { return driver.Delete(ctx, req) })
	if err == nil {
		// Nothing that the directory describes exists now, so failing to remove it loses nothing.
		_ = os.RemoveAll(req.WorkDir)
	}
	return err
}

func (l *Local) drive(call Call, work func(nodes.Driver) error) error {
	driver, err := l.Kinds.driver(call.Kind)
	if err != nil {
		return err
	}
	defer l.Logs.Of(call.ID).Release()
	return Safely(func() error { return work(driver) })
}

func offlineRequest(env *graph.Env, call Call) *nodes.Request {
	copied := ""
	if env.SourceDir != env.Dir {
		copied = env.SourceDir
	}
	return &nodes.Request{
		Environment: env.Name, Dir: env.Dir, SourceDir: copied, StateURL: env.State.URL,
		Node: call.Node, ID: call.ID, Inputs: call.Inputs,
		Wanted: call.Wanted, Optional: call.Optional, Rewritten: call.Rewritten,
		Preview: call.Preview, Recorded: call.Recorded, OnDelete: call.OnDelete, Reviewed: call.Reviewed,
		Rerun:    call.Rerun,
		Save:     func(json.RawMessage) error { return errors.New("state cannot be saved while only reading") },
		Progress: func(string) {},
		Warn:     func(string) {},
		Conceal:  func(...string) {},
		Log:      io.Discard,
	}
}

func (l *Local) request(call Call, host Host) *nodes.Request {
	req := offlineRequest(l.Env, call)
	req.WorkDir, req.CacheDir = l.WorkDir(call.ID), l.CacheDir
	req.Storage, req.Conceal, req.Log = l.Storage(call.ID), l.Masker.Add, l.Logs.Of(call.ID)
	req.LockTimeout, req.Root = l.LockTimeout, l.Root
	if prior := call.Prior; prior != nil {
		req.Prior = &nodes.Prior{
			Inputs: prior.Inputs, Outputs: prior.Provided, Memo: prior.Memo,
			Unfinished: prior.Phase == state.Applying || prior.Phase == state.Deleting,
			Source: func(ctx context.Context) ([]byte, error) {
				if prior.Source == "" {
					return nil, nil
				}
				return l.Source(ctx, prior.Source)
			},
		}
	}
	attach(req, host)
	return req
}

func attach(req *nodes.Request, host Host) {
	if host.Progress != nil {
		req.Progress = host.Progress
	}
	if host.Warn != nil {
		req.Warn = host.Warn
	}
	if host.Save == nil {
		return
	}
	req.Save = func(memo json.RawMessage) error {
		memo = slices.Clone(memo)
		if req.Prior != nil {
			req.Prior.Memo = memo
		}
		return host.Save(memo)
	}
}
