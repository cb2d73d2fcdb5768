package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A turn takes one node from its upstream being healthy to being healthy itself.
type turn struct {
	*Engine
	m        *member
	approval Approval

	d *decision
	// record is the node's record as it will next be stored.
	record state.Record
}

func (t *turn) logID() string { return cmp.Or(t.record.ID, t.m.id, t.ledger.freeID(t.m.Name)) }

func (t *turn) say(event EventType, action nodes.Action) {
	t.emit(Event{Node: t.m.Name, Kind: t.m.Kind, Event: event, Action: action})
}

func (t *turn) take(ctx context.Context) error {
	t.say(Checking, "")
	t.inherit(t.m)
	defer func() { t.d.discard() }()
	if err := t.plan(ctx); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("interrupted before any write")
	}
	action := t.d.action()
	if action != nodes.None {
		t.say(Started, action)
	}
	if err := t.giveWay(ctx); err != nil {
		return err
	}
	// A change that an earlier run left short of healthy is still a change.
	changed := action != nodes.None || t.d.prior != nil && t.d.prior.Phase != state.Healthy
	if err := t.intend(ctx); err != nil {
		return err
	}
	var checks nodes.Values
	err := within(ctx, t.m.Timeout, func(ctx context.Context) (err error) {
		checks, err = t.converge(ctx, action)
		return err
	})
	if err != nil {
		if t.record.Phase == state.Healthy && ctx.Err() == nil {
			// No later run may trust the node without looking at it.
			t.record.Phase = state.Applied
			err = errors.Join(err, t.ledger.put(ctx, t.record))
		}
		return err
	}
	if changed {
		if err := t.soak(ctx, checks); err != nil {
			return err
		}
	}
	if err := t.settle(ctx); err != nil {
		return err
	}
	if changed {
		t.say(Healthy, action)
	} else {
		t.say(Unchanged, action)
	}
	return nil
}

// plan decides on the node against its real inputs, and gets that approved.
func (t *turn) plan(ctx context.Context) error {
	p := t.m.preview
	if p.err != nil {
		return p.err
	}
	inputs := p.inputs
	if !t.inputsHold() {
		var err error
		if inputs, err = t.Env.Inputs(t.m.Name, t.known()); err != nil {
			return err
		}
	}
	if !inputs.IsKnown() {
		return nodes.Refuse(inputs.Unknown[0], "%s is still unknown although its upstream is healthy; check the outputs that it refers to", inputs.Unknown[0])
	}
	var err error
	t.d, p.decision = p.decision, nil
	if t.reusable(inputs) {
		err = t.guard.claim(t.m, t.d)
	} else if err = t.guard.twin(t.m, inputs); err == nil {
		t.d.discard()
		t.d, err = t.decide(ctx, t.m, inputs, t.approval.Reviewed != nil)
	}
	if err != nil {
		return err
	}
	for _, warning := range t.d.plan.Warnings {
		if !slices.Contains(p.report.Warnings, t.Masker.Mask(warning)) {
			t.emit(Event{Node: t.m.Name, Kind: t.m.Kind, Event: Warning, Message: warning})
		}
	}
	return t.approve(ctx, t.m, t.d, t.approval)
}

// inputsHold reports whether every ancestor gave exactly the outputs that were
// planned, so that the previewed inputs need no second evaluation.
func (t *turn) inputsHold() bool {
	t.m.asPlanned = t.m.preview.inputs.IsKnown() && !slices.ContainsFunc(t.upstream(t.m.Name), func(name string) bool {
		upstream := t.members[name]
		return upstream.selected && !upstream.asPlanned
	})
	return t.m.asPlanned
}

// reusable reports whether nothing has happened that could outdate the preview.
func (t *turn) reusable(inputs nodes.Values) bool {
	return t.d != nil && !t.approval.Stale && !t.m.stirred && time.Since(t.d.made) < shelfLife &&
		data.Text(inputs) == data.Text(t.m.preview.inputs)
}

// giveWay deals with the object that the node replaces.
func (t *turn) giveWay(ctx context.Context) (err error) {
	old := t.d.replaced
	if old == nil {
		return nil
	}
	retired := *t.ledger.get(old.ID)
	retired.Retired = true
	if !t.d.deleteFirst {
		return t.ledger.put(ctx, outlasting(retired, dependentsOf(t.ledger.all())))
	}
	about := Event{Node: t.m.Name, Kind: old.Kind, Retired: true, Event: Queued, Action: nodes.Delete}
	t.emit(about)
	if !t.remove(ctx, t.ledger.get(old.ID), nil, about) {
		return errors.New("the object that it replaces could not be deleted")
	}
	t.m.id = ""
	if t.d, err = t.decide(ctx, t.m, t.d.req.Inputs, t.approval.Reviewed != nil); err != nil {
		return err
	}
	return t.approve(ctx, t.m, t.d, t.approval)
}

// intend prepares the node's record, and stores it if a write will follow.
func (t *turn) intend(ctx context.Context) error {
	m, d, record := t.m, t.d, &t.record
	if d.prior != nil {
		*record = *t.ledger.get(d.prior.ID)
	} else {
		*record = state.Record{ID: d.req.ID, Kind: m.Kind, Phase: state.Applied}
	}
	record.Adopted = record.Adopted || d.plan.Adopt
	writes := d.plan.Action != nodes.None
	if d.plan.Source != nil && (writes || record.Source == "" || record.Digest != d.digest || !data.Equal(record.Inputs.Data, d.req.Inputs.Data)) {
		if err := t.keepSource(ctx); err != nil {
			return fmt.Errorf("recording its source: %w", err)
		}
	}
	if d.plan.Memo != nil {
		record.Memo = d.plan.Memo
	}
	record.Name, record.Retired, record.Outlasts = m.Name, false, nil
	record.Inputs, record.Digest = d.req.Inputs, d.digest
	record.Wires = t.wires(m, d.req.Inputs)
	record.Protect, record.OnDelete, record.Timeout = m.Protect, m.OnDelete, m.Timeout.String()
	// Until the node is healthy it may still use, and own, what it did before.
	record.Needs = data.Union(record.Needs, t.needs())
	record.Claims = data.Union(record.Claims, d.plan.Claims)
	// A node stays in its cluster even when the file stops saying who made it.
	record.Hosts = slices.DeleteFunc(data.Union(record.Hosts, ids(t.hosts(m))), func(id string) bool { return t.ledger.get(id) == nil })
	m.id = record.ID
	t.arm(ctx, d.req, record)
	if writes {
		record.Phase, record.Written = state.Applying, t.ledger.tick()
	}
	if writes || d.prior == nil || d.prior.Retired {
		return t.ledger.put(ctx, *record)
	}
	return nil
}

func (t *turn) keepSource(ctx context.Context) error {
	archive, err := t.d.plan.Source()
	if err != nil {
		return err
	}
	t.record.Source, err = t.Recorder.PutSource(ctx, archive)
	return err
}

func (t *turn) needs() []string {
	upstream := make([]*member, len(t.m.Needs))
	for i, edge := range t.m.Needs {
		upstream[i] = t.members[edge.From]
	}
	return ids(upstream)
}

func ids(members []*member) []string {
	var ids []string
	for _, m := range members {
		ids = append(ids, m.id)
	}
	return data.Union(ids)
}

// converge writes the node if need be, and waits for it and for its checks,
// which it returns.
func (t *turn) converge(ctx context.Context, action nodes.Action) (checks nodes.Values, err error) {
	d := t.d
	if d.plan.Action != nodes.None {
		if err := d.driver.Apply(ctx, d.req, d.plan); err != nil {
			return checks, err
		}
		t.record.Phase = state.Applied
		if err := t.ledger.put(ctx, t.record); err != nil {
			return checks, err
		}
		t.say(Applied, action)
	}
	outputs := d.plan.Outputs
	if !d.trusted {
		if outputs, err = d.driver.Await(ctx, d.req, d.plan); err != nil {
			return checks, err
		}
		outputs = t.learn(outputs)
		t.fresh.seen.Store(t.record.ID, sighting{outputs: outputs, at: d.made})
	}
	t.m.asPlanned = t.m.asPlanned && data.Text(outputs) == t.m.preview.outputs
	t.setOutputs(t.m, &outputs)
	result, err := evaluate(t.Env, t.Kinds, t.m.Name, t.known())
	t.Masker.AddValues(result.Derived)
	t.Masker.AddValues(result.Checks)
	t.record.Provided, t.record.Derived = outputs, result.Derived
	if t.record.Phase != state.Healthy {
		t.record.Phase = state.Applied
	}
	if err != nil || len(result.Checks.Data) > 0 || t.m.Soak > 0 {
		// The outputs are real whatever comes of the rest.
		err = errors.Join(err, t.ledger.put(ctx, t.record))
	}
	if err != nil {
		return checks, err
	}
	return result.Checks, t.awaitChecks(ctx, d.req, result.Checks)
}

// settle records that the node is healthy, which releases its dependents.
func (t *turn) settle(ctx context.Context) error {
	m, record := t.m, &t.record
	record.Phase, record.Needs, record.Claims = state.Healthy, t.needs(), data.Union(t.d.plan.Claims)
	if !t.d.trusted {
		record.Confirmed = m.written
	}
	if err := t.ledger.put(ctx, *record); err != nil {
		return err
	}
	m.written = max(m.written, record.Written)
	m.stirred = m.stirred || t.d.plan.Action != nodes.None || t.d.replaced != nil
	m.settled = true
	return nil
}
