package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// leastPlanTime keeps a short timeout, meant for the wait, from failing a plan.
const leastPlanTime = time.Minute

// A decision is what to do with a node whose inputs are all known.
type decision struct {
	driver nodes.Driver
	req    *nodes.Request
	plan   *nodes.Plan
	digest string
	made   time.Time
	// trusted is set when state was believed and no driver was asked.
	trusted bool

	// prior is the record that the plan builds on, or nil.
	prior *state.Record
	// replaced is the record of an object that gives way to a new one, and
	// identity says how the two differ.
	replaced *state.Record
	identity []nodes.Change
	// deleteFirst is set when the two cannot exist together. The plan is then
	// only an outline, to be made again after the deletion.
	deleteFirst bool
}

func (d *decision) action() nodes.Action {
	if d.replaced != nil {
		return nodes.Replace
	}
	return d.plan.Action
}

func (d *decision) changes() []nodes.Change { return slices.Concat(d.identity, d.plan.Changes) }

// destroysInside reports whether a resource in the node is destroyed.
func (d *decision) destroysInside() bool {
	return slices.ContainsFunc(d.plan.Changes, func(change nodes.Change) bool { return change.Destructive })
}

func (d *decision) discard() {
	if d != nil && d.plan != nil && d.plan.Discard != nil {
		d.plan.Discard()
		d.plan.Discard = nil
	}
}

// decide plans a node against its record. shown asks for values and outputs.
func (e *Engine) decide(ctx context.Context, m *member, inputs nodes.Values, shown bool) (d *decision, err error) {
	e.Masker.AddValues(inputs)
	declaration, err := declare(ctx, e.Kinds, m.Kind, offlineRequest(e.Env, m.Node, inputs))
	if err != nil {
		return nil, err
	}
	record := e.ledger.get(m.id)
	if e.trusts(m, record, inputs, declaration.Digest) {
		d = e.ask(m, record.ID, inputs, record)
		d.plan = &nodes.Plan{Action: nodes.None, Outputs: record.Provided, Claims: record.Claims}
		d.trusted = true
	} else {
		err = within(ctx, max(m.Timeout, leastPlanTime), func(ctx context.Context) error {
			d, err = e.compare(ctx, m, record, e.renew(ctx, m, inputs), shown)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	d.digest = declaration.Digest
	d.plan.Warnings = slices.Concat(declaration.Warnings, d.plan.Warnings)
	if err := e.guard.claim(m, d); err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

func (e *Engine) trusts(m *member, record *state.Record, inputs nodes.Values, digest string) bool {
	return e.TrustState && record != nil && record.Phase == state.Healthy && record.Kind == m.Kind &&
		record.Name == m.Name && record.Digest == digest && data.Equal(record.Inputs.Data, inputs.Data) &&
		!slices.Contains(e.rewritten(m, record), clusterField) && provides(record, m.Wanted)
}

// provides reports whether a record has every output that is referred to.
func provides(record *state.Record, wanted []nodes.Path) bool {
	outputs := Outputs(record)
	return !slices.ContainsFunc(wanted, func(path nodes.Path) bool {
		_, found := outputs.Get(path...)
		return !found
	})
}

func (e *Engine) ask(m *member, id string, inputs nodes.Values, prior *state.Record) *decision {
	d := &decision{driver: e.Kinds.Drivers[m.Kind], req: e.request(m.Node, id, inputs, prior), prior: prior, made: time.Now()}
	d.req.Progress = func(step string) { e.planStep(m, step, false) }
	d.req.Rewritten = e.rewritten(m, prior)
	return d
}

// compare asks the driver, more than once if the node's identity has changed.
func (e *Engine) compare(ctx context.Context, m *member, record *state.Record, inputs nodes.Values, shown bool) (*decision, error) {
	plan := func(id string, prior *state.Record) (d *decision, err error) {
		d = e.ask(m, id, inputs, prior)
		d.req.Preview = shown
		defer e.log(id).release()
		if d.plan, err = d.driver.Plan(ctx, d.req); err != nil {
			return nil, err
		}
		d.plan.Outputs = e.learn(d.plan.Outputs)
		return d, nil
	}
	if record != nil && record.Kind != m.Kind {
		return e.outline(m, record, inputs, kindChange(record.Kind, m.Kind)), nil
	}
	var identity []nodes.Change
	// A file that goes back to an object which was replaced, and not yet deleted,
	// takes that object up again.
	for _, candidate := range e.incarnations(m, record) {
		d, err := plan(candidate.ID, candidate)
		switch {
		case err != nil && candidate == record:
			return nil, err
		case err != nil:
			continue
		case d.plan.Action != nodes.Replace:
			if candidate != record {
				d.replaced, d.identity = record, identity
			}
			return d, nil
		case candidate == record:
			identity = d.plan.Changes
		}
		d.discard()
	}
	if record != nil {
		// Under the old ID, an object that the two share is not another node's.
		d, err := plan(record.ID, nil)
		if err != nil {
			return nil, err
		}
		d.discard()
		if slices.ContainsFunc(d.plan.Claims, func(claim string) bool { return slices.Contains(record.Claims, claim) }) {
			return e.outline(m, record, inputs, identity...), nil
		}
	}
	d, err := plan(e.ledger.freeID(m.Name), nil)
	if err != nil {
		return nil, err
	}
	if d.plan.Action == nodes.Replace {
		return nil, fmt.Errorf("internal error: the %s kind would replace what is not recorded; please report it", m.Kind)
	}
	d.replaced, d.identity = record, identity
	return d, nil
}

// outline is the decision to delete record and then to create the node.
func (e *Engine) outline(m *member, record *state.Record, inputs nodes.Values, identity ...nodes.Change) *decision {
	d := e.ask(m, record.ID, inputs, nil)
	d.plan = &nodes.Plan{Action: nodes.Create, Outputs: unknown(), Notes: []string{"the old object goes first, since the two cannot exist together"}}
	d.replaced, d.identity, d.deleteFirst = record, identity, true
	return d
}

// incarnations returns m's record, if any, and then its retired ones.
func (e *Engine) incarnations(m *member, record *state.Record) []*state.Record {
	var records []*state.Record
	if record != nil {
		records = append(records, record)
	}
	for _, orphan := range e.orphans {
		if orphan.Retired && orphan.Name == m.Name && orphan.Kind == m.Kind {
			records = append(records, orphan)
		}
	}
	return records
}

func unknown() nodes.Values { return nodes.Values{Unknown: []nodes.Path{{}}} }
