package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// shelfLife is how long a plan, or a credential among its outputs, is reused.
// The shortest common tokens last a quarter of an hour.
const shelfLife = 5 * time.Minute

// freshOutputs remembers, by ID, the outputs that this command saw live.
type freshOutputs struct {
	// fetching lets one goroutine at a time follow wires upstream.
	fetching sync.Mutex
	seen     sync.Map
}

type sighting struct {
	outputs nodes.Values
	at      time.Time
	// problem says why the outputs are only the recorded ones.
	problem error
}

func (f *freshOutputs) get(id string) (sighting, bool) {
	entry, _ := f.seen.Load(id)
	seen, ok := entry.(sighting)
	return seen, ok && time.Since(seen.at) < shelfLife
}

// wires finds the inputs that are plain copies of a secret or a volatile output.
func (e *Engine) wires(m *member, inputs nodes.Values) []state.Wire {
	var wires []state.Wire
	connect := func(within nodes.Path, value any, from string, output nodes.Path) {
		if text, ok := value.(string); !ok || text == "" {
			return
		}
		if part, ok := inputs.Get(within...); ok {
			data.Leaves(within, part, func(input nodes.Path, leaf any) {
				if leaf == value && !slices.ContainsFunc(wires, func(w state.Wire) bool { return slices.Equal(w.Input, input) }) {
					wires = append(wires, state.Wire{Input: input, From: from, Output: output})
				}
			})
		}
	}
	for _, edge := range m.Needs {
		upstream := e.members[edge.From]
		outputs, _ := e.known().Outputs(edge.From)
		for _, mark := range slices.Concat(outputs.Volatile, outputs.Secret) {
			marked, _ := outputs.Get(mark...)
			data.Leaves(mark, marked, func(output nodes.Path, value any) {
				for _, flow := range edge.Flows {
					if upstream.id != "" {
						connect(flow.Field, value, upstream.id, output)
					}
				}
			})
		}
	}
	for _, mark := range inputs.Secret {
		for _, name := range sortedKeys(e.Secrets) {
			connect(mark, e.Secrets[name], "", nodes.Path{name})
		}
	}
	return wires
}

// renew returns the inputs with cluster credentials and volatile values that
// are still good, which those of a trusted or long-finished upstream are not.
func (e *Engine) renew(ctx context.Context, m *member, inputs nodes.Values) nodes.Values {
	wires := slices.DeleteFunc(e.wires(m, inputs), func(wire state.Wire) bool {
		upstream := e.ledger.get(wire.From)
		if _, good := e.fresh.get(wire.From); good || upstream == nil {
			return true
		}
		return wire.Input[0] != clusterField && !slices.ContainsFunc(upstream.Provided.Volatile, wire.Output.Overlaps)
	})
	return e.rewire(ctx, inputs, wires)
}

// rewire returns the inputs with each wire's present value.
func (e *Engine) rewire(ctx context.Context, inputs nodes.Values, wires []state.Wire) nodes.Values {
	if len(wires) == 0 {
		return inputs
	}
	e.fresh.fetching.Lock()
	defer e.fresh.fetching.Unlock()
	return e.follow(ctx, inputs, wires)
}

func (e *Engine) follow(ctx context.Context, inputs nodes.Values, wires []state.Wire) nodes.Values {
	for _, wire := range wires {
		var value any
		var found bool
		if wire.From == "" && len(wire.Output) == 1 {
			value, found = e.Secrets[wire.Output[0]]
		} else if upstream := e.ledger.get(wire.From); upstream != nil {
			value, found = e.sight(ctx, upstream).outputs.Get(wire.Output...)
		}
		if found {
			inputs.Data = data.With(inputs.Data, wire.Input, value)
		}
	}
	e.Masker.AddValues(inputs)
	return inputs
}

// present returns a recorded node's outputs as they are now, without a write.
func (e *Engine) present(ctx context.Context, record *state.Record) sighting {
	e.fresh.fetching.Lock()
	defer e.fresh.fetching.Unlock()
	return e.sight(ctx, record)
}

func (e *Engine) sight(ctx context.Context, record *state.Record) sighting {
	if seen, good := e.fresh.get(record.ID); good {
		return seen
	}
	// Stored first, this also ends a cycle of wires.
	seen := sighting{outputs: record.Provided, at: time.Now()}
	e.fresh.seen.Store(record.ID, seen)
	req := e.recordedRequest(record, e.follow(ctx, record.Inputs, record.Wires))
	defer e.log(record.ID).release()
	seen.problem = within(ctx, max(timeout(record), leastPlanTime), func(ctx context.Context) (err error) {
		seen.outputs, err = e.observe(ctx, record, req)
		return err
	})
	seen.outputs = e.learn(seen.outputs)
	e.fresh.seen.Store(record.ID, seen)
	return seen
}

// observe prefers a plan's outputs, because only planning renews a credential.
// With an error it returns the recorded outputs, and what it could renew.
func (e *Engine) observe(ctx context.Context, record *state.Record, req *nodes.Request) (nodes.Values, error) {
	driver, err := e.Kinds.driver(record.Kind)
	if err != nil {
		return record.Provided, err
	}
	req.Preview = true
	planned := unknown()
	if plan, err := driver.Plan(ctx, req); err == nil {
		defer (&decision{plan: plan}).discard()
		if planned = plan.Outputs; plan.Action == nodes.None && planned.IsKnown() {
			return planned, nil
		}
	}
	outputs, err := driver.Await(ctx, req, nil)
	if err != nil {
		outputs = record.Provided
	}
	for _, mark := range planned.Volatile {
		if value, found := planned.Get(mark...); found && planned.IsKnown(mark...) {
			outputs.Data = data.With(outputs.Data, mark, value)
		}
	}
	return outputs, err
}

// connections returns the inputs with which a recorded node may be reached, best
// first: with the cluster that the file names now, and as they were recorded.
func (e *Engine) connections(ctx context.Context, record *state.Record, m *member) []nodes.Values {
	recorded := e.rewire(ctx, record.Inputs, record.Wires)
	old, connects := recorded.Get(clusterField)
	if m == nil || !connects {
		return []nodes.Values{recorded}
	}
	hosts := e.hosts(m)
	inputs, err := e.Env.Inputs(m.Name, graph.Known{Secrets: e.Secrets, Outputs: func(name string) (nodes.Values, bool) {
		upstream := e.members[name]
		if upstream == nil || upstream.recorded == nil {
			return nodes.Values{}, false
		}
		if seen, good := e.fresh.get(upstream.recorded.ID); good && slices.Contains(hosts, upstream) {
			return seen.outputs, true
		}
		return upstream.recorded.Provided, true
	}})
	cluster, found := inputs.Get(clusterField)
	if err != nil || !found || !inputs.IsKnown(clusterField) || data.Equal(cluster, old) {
		return []nodes.Values{recorded}
	}
	e.Masker.AddValues(inputs)
	declared := recorded
	declared.Data = data.With(recorded.Data, nodes.Path{clusterField}, cluster)
	return []nodes.Values{declared, recorded}
}

// reachRecorded runs work with each connection until the driver accepts one.
// Drivers refuse a cluster that is not the recorded one before they write.
func (e *Engine) reachRecorded(ctx context.Context, record *state.Record, m *member, work func(*nodes.Request) error) (err error) {
	for _, inputs := range e.connections(ctx, record, m) {
		if err = work(e.recordedRequest(record, inputs)); !refusesCluster(err) {
			break
		}
	}
	return err
}

func timeout(record *state.Record) time.Duration {
	if limit, err := time.ParseDuration(record.Timeout); err == nil && limit > 0 {
		return limit
	}
	return time.Hour
}
