package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/job/wire"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// driving turns orders into calls of a runner.Local. It is for one order at a time.
type driving struct {
	dir   string
	kinds runner.Kinds
	link  *link
	leave func(wire.Outcome) bool

	// These are set by the first order.
	local *runner.Local
	host  *host
	// planned is what Apply and Await go on from.
	planned   *runner.Planned
	recipient string
}

func (d *driving) carryOut(ctx context.Context, order *wire.Order, files []byte) (result *wire.Result, blob []byte) {
	result, reword := &wire.Result{}, func(text string) string { return text }
	d.recipient = order.Recipient
	err := runner.Safely(func() (err error) {
		if order.Setting != nil {
			if err := d.settle(order, files); err != nil {
				return fmt.Errorf("unpacking its files in the pod: %w", err)
			}
		}
		if d.local == nil || d.planned == nil && (order.Op == wire.Apply || order.Op == wire.Await) {
			return errors.New("its pod has been started again, and no longer has the plan; run the command again")
		}
		reword = d.host.reword
		blob, err = d.call(ctx, order, result)
		return err
	})
	if d.local != nil {
		result.Recollection = d.kinds.Recollect(order.Call.Kind, order.Call.ID)
	}
	if d.local != nil && order.Op.Writes() {
		var unread error
		result.Kept, unread = wire.ReadKept(d.local.WorkDir(order.Call.ID))
		result.Memo, err = d.link.memo(), errors.Join(err, unread)
	}
	result.Error = wire.Problems(err, reword)
	return result, blob
}

// settle makes the pod look like the command's machine.
func (d *driving) settle(order *wire.Order, files []byte) error {
	setting, root := order.Setting, filepath.Join(d.dir, "files")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	base, err := filetree.Extract(files, root)
	if err != nil {
		return err
	}
	d.host = &host{link: d.link, leave: d.leave}
	storage, err := d.host.storage(setting.Store, filepath.Join(d.dir, "authorities.pem"))
	d.local = &runner.Local{
		Env:   &graph.Env{Name: setting.Environment, Dir: base, SourceDir: base, State: graph.State{URL: setting.StateURL}},
		Kinds: d.kinds, Root: root, CacheDir: filepath.Join(d.dir, "cache"), LockTimeout: setting.LockTimeout,
		Masker: d.host, Logs: d.host, Source: d.host.source, Storage: func(string) nodes.Storage { return storage },
	}
	workDir := d.local.WorkDir(order.Call.ID)
	inJSON := func(path string) string { return strings.Trim(data.Text(path), `"`) }
	d.host.inText = strings.NewReplacer(workDir, setting.WorkDir, root, "")
	d.host.inMemo = strings.NewReplacer(inJSON(workDir), inJSON(setting.WorkDir))
	d.kinds.Remind(order.Call.Kind, setting.Recollection)
	return errors.Join(err, setting.Kept.Write(workDir))
}

func (d *driving) call(ctx context.Context, order *wire.Order, result *wire.Result) (blob []byte, err error) {
	call, host := order.Call, runner.Host{Progress: d.host.progress, Warn: d.host.warn}
	if order.Op.Writes() || order.Op == wire.Await {
		host.Save = d.host.save
	}
	switch order.Op {
	case wire.Plan:
		return d.plan(ctx, call, host, result)
	case wire.Apply:
		d.planned.Call.Because, d.planned.Call.Run = call.Because, call.Run
		err = d.local.Apply(ctx, d.planned, host)
		if result.Claims = d.planned.Plan.Claims; err == nil && d.planned.Plan.Instant {
			err = d.await(context.WithoutCancel(ctx), host, result)
		}
	case wire.Await:
		err = d.await(ctx, host, result)
	case wire.Probe:
		result.Outputs = &nodes.Values{}
		*result.Outputs, err = d.local.Probe(ctx, call)
	case wire.PlanDelete:
		var plan *nodes.Plan
		if plan, err = d.local.PlanDelete(ctx, call); plan != nil && err == nil {
			result.Plan, err = d.describe(plan)
		}
	case wire.Delete:
		err = d.local.Delete(ctx, call, host)
	}
	return nil, err
}

func (d *driving) plan(ctx context.Context, call runner.Call, host runner.Host, result *wire.Result) (source []byte, err error) {
	if !call.Recorded {
		switch declared, err := d.local.Validate(ctx, call); {
		case err != nil:
			return nil, err
		case declared.Digest != call.Digest:
			return nil, errors.New("its files have changed since the command began; run it again")
		}
	}
	if d.planned, err = d.local.Plan(ctx, call, host); err != nil {
		return nil, err
	}
	plan := d.planned.Plan
	if result.Plan, err = d.describe(plan); err == nil && plan.Action == nodes.None && plan.Instant {
		err = d.await(ctx, host, result)
	}
	if err == nil && plan.Source != nil && (call.Proceeds || plan.Action == nodes.None && call.IsEdited()) {
		return plan.Source()
	}
	return nil, err
}

func (d *driving) describe(plan *nodes.Plan) (*wire.PlanResult, error) {
	described, err := wire.FromPlan(plan)
	for _, texts := range [][]string{described.Notes, described.Warnings} {
		for i, text := range texts {
			texts[i] = d.host.reword(text)
		}
	}
	return described, err
}

func (d *driving) await(ctx context.Context, host runner.Host, result *wire.Result) error {
	outputs, err := d.local.Await(ctx, d.planned, host)
	result.Outputs = &outputs
	return err
}
