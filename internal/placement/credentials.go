// Package placement finds the way to a node: where it lives, and the credentials
// that are good there now.
//
// A node's host is the upstream node that its `cluster` comes from. An origin says
// where an input that holds a credential came from. State records both, so that a
// node can be reached long after its token expired, and after it has left the file:
//
//	recorded:  cluster.token = "monday's"   origin: node eks, output token
//	now:       cluster.token = "tuesday's"  from planning eks again, which writes nothing
//
// Whether what answers there is the recorded cluster is for package identity to say.
package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/evaluate"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// MaxAge is how long a plan, or a credential among its outputs, is reused. The
// shortest common tokens last a quarter of an hour.
const MaxAge = 5 * time.Minute

// Credentials refreshes the inputs that expire. It is safe for concurrent use, and
// a caller waits only for the upstream nodes that its own inputs come from.
type Credentials struct {
	Records *plan.Records
	State   *state.Current
	Runner  runner.Runner
	Values  *evaluate.Evaluator

	// observed holds an Observation, and locks a chan of capacity one, by record ID.
	observed, locks sync.Map

	// secrets are the sources in those top-level secrets that had been read, whose
	// number is secretsRead.
	secretsMu   sync.Mutex
	secrets     []source
	secretsRead int
}

// An Observation is a node's outputs as they were at some time in this run.
type Observation struct {
	Outputs nodes.Values
	// Unhealthy says why the outputs are only the recorded ones, and Stale why the
	// credentials among them could not be renewed.
	Unhealthy, Stale error

	at time.Time
}

// Saw notes the outputs of a node that was planned or awaited at some time.
func (c *Credentials) Saw(id string, outputs nodes.Values, at time.Time) {
	c.observed.Store(id, Observation{Outputs: outputs, at: at})
}

// Reset drops all observations. Those of a preview are only planned outputs.
func (c *Credentials) Reset() { c.observed.Clear() }

func (c *Credentials) recent(id string) (Observation, bool) {
	entry, _ := c.observed.Load(id)
	seen, found := entry.(Observation)
	return seen, found && time.Since(seen.at) < MaxAge
}

// Observe returns a recorded node's outputs as they are now, without a write.
func (c *Credentials) Observe(ctx context.Context, record *state.Record) Observation {
	return c.observe(ctx, record, nil)
}

// observe is given the IDs that are waiting for it, to end a cycle of origins.
func (c *Credentials) observe(ctx context.Context, record *state.Record, waiting []string) Observation {
	if seen, good := c.recent(record.ID); good {
		return seen
	}
	if slices.Contains(waiting, record.ID) {
		return Observation{Outputs: record.Provided}
	}
	// The upstream comes first, so that no lock is held while waiting for another.
	route := c.route(ctx, record, append(slices.Clone(waiting), record.ID))
	lock, _ := c.locks.LoadOrStore(record.ID, make(chan struct{}, 1))
	select {
	case lock.(chan struct{}) <- struct{}{}:
		defer func() { <-lock.(chan struct{}) }()
	case <-ctx.Done():
		return Observation{Outputs: record.Provided, Unhealthy: ctx.Err(), Stale: ctx.Err()}
	}
	if seen, good := c.recent(record.ID); good {
		return seen
	}
	var seen Observation
	unhealthy := runner.Within(ctx, max(runner.Timeout(record), runner.LeastPlanTime), func(ctx context.Context) error {
		return route.Try(func(call runner.Call) error {
			seen = c.look(ctx, call)
			return seen.Unhealthy
		})
	})
	seen.Unhealthy, seen.Stale = unhealthy, route.Explain(seen.Stale)
	if newer, good := c.recent(record.ID); good {
		return newer
	}
	c.observed.Store(record.ID, seen)
	return seen
}

// look prefers a plan's outputs, because only planning renews a credential.
func (c *Credentials) look(ctx context.Context, call runner.Call) Observation {
	seen := Observation{at: time.Now()}
	call.Preview = true
	var planned nodes.Values
	if made, err := c.Runner.Plan(ctx, call, runner.Host{}); err != nil {
		seen.Stale = err
	} else {
		defer made.Discard()
		if planned = made.Plan.Outputs; made.Plan.Action == nodes.None && planned.IsKnown() {
			seen.Outputs = planned
			return seen
		}
	}
	if seen.Outputs, seen.Unhealthy = c.Runner.Probe(ctx, call); seen.Unhealthy != nil {
		seen.Outputs = call.Prior.Provided
	}
	for _, mark := range planned.Volatile {
		if value, found := planned.Get(mark...); found && planned.IsKnown(mark...) {
			seen.Outputs.Data = data.With(seen.Outputs.Data, mark, value)
		}
	}
	return seen
}

// Renew returns a node's inputs with cluster credentials and volatile values that
// are still good, which those of a trusted or long-finished upstream are not. It
// brings the origins up to date in place. The error says which values could not be
// renewed; those are left as they were.
func (c *Credentials) Renew(ctx context.Context, inputs nodes.Values, origins []state.Origin) (nodes.Values, error) {
	var stale []error
	for _, candidates := range byText(origins) {
		if !slices.ContainsFunc(candidates, c.expires) {
			continue
		}
		value, err := c.agreed(ctx, candidates, nil)
		inputs, stale = withValue(inputs, *candidates[0], value), append(stale, err)
		for _, origin := range candidates {
			if part, isText := value.(string); isText && origin.Part != "" {
				origin.Part = part
			}
		}
	}
	c.Values.Masker.AddValues(inputs)
	return inputs, problem.InFileOrder(stale...)
}

func (c *Credentials) expires(origin *state.Origin) bool {
	upstream := c.State.Get(origin.From)
	return upstream != nil && (connects(*origin) || slices.ContainsFunc(upstream.Provided.Volatile, origin.Output.Overlaps))
}

// FormerCluster returns a record whose cluster credentials are fresh, where they
// come from somewhere that the node no longer uses. A driver needs them to tell
// whether the cluster that the node is leaving still stands.
func (c *Credentials) FormerCluster(ctx context.Context, record *state.Record, now []state.Origin) *state.Record {
	former := slices.DeleteFunc(slices.Clone(record.Origins), func(was state.Origin) bool {
		return !connects(was) || slices.ContainsFunc(now, func(is state.Origin) bool {
			return is.From == was.From && slices.Equal(is.Output, was.Output)
		})
	})
	refreshed := *record
	// Without them the driver cannot tell, and says so.
	refreshed.Inputs, _ = c.refresh(ctx, record.Inputs, nil, former)
	return &refreshed
}

func connects(origin state.Origin) bool { return nodes.Path{plan.ClusterField}.Covers(origin.Input) }

// refresh returns the inputs with each origin's present value.
func (c *Credentials) refresh(ctx context.Context, inputs nodes.Values, waiting []string, origins []state.Origin) (nodes.Values, error) {
	var stale []error
	for _, candidates := range byText(origins) {
		value, err := c.agreed(ctx, candidates, waiting)
		inputs, stale = withValue(inputs, *candidates[0], value), append(stale, err)
	}
	c.Values.Masker.AddValues(inputs)
	return inputs, problem.InFileOrder(stale...)
}

// agreed is fetch for the candidates for one text. If they differ now it gives nil,
// since a guess could send one account's credential to another.
func (c *Credentials) agreed(ctx context.Context, candidates []*state.Origin, waiting []string) (any, error) {
	value, stale := c.fetch(ctx, *candidates[0], waiting)
	for _, origin := range candidates[1:] {
		if other, _ := c.fetch(ctx, *origin, waiting); !data.Equal(value, other) {
			return nil, fmt.Errorf("%s may have come from %s or from %s, which were equal and no longer are",
				origin.Input, c.nameOf(*candidates[0]), c.nameOf(*origin))
		}
	}
	return value, stale
}

// nameOf leaves out the keys inside a secret, which are secret too.
func (c *Credentials) nameOf(origin state.Origin) string {
	name := origin.Output[:min(1, len(origin.Output))].String()
	if origin.From == "" {
		return "secrets." + name
	}
	if upstream := c.State.Get(origin.From); upstream != nil {
		return upstream.Name + ".outputs." + name
	}
	return "a node that is gone"
}

// fetch returns an origin's present value, or nil. With an error it is the best to be had.
func (c *Credentials) fetch(ctx context.Context, origin state.Origin, waiting []string) (any, error) {
	if origin.From == "" {
		unread := c.Values.Secrets.Need(ctx, origin.Output[:min(1, len(origin.Output))]...)
		for _, secret := range c.secretSources() {
			if slices.Equal(secret.output, origin.Output) {
				return secret.text, nil
			}
		}
		if unread != nil {
			return nil, fmt.Errorf("secrets.%s could not be read: %s", origin.Output, unread.Error())
		}
		return nil, fmt.Errorf("secrets.%s could not be read", origin.Output)
	}
	upstream := c.State.Get(origin.From)
	if upstream == nil {
		return nil, nil
	}
	seen := c.observe(ctx, upstream, waiting)
	value, _ := seen.Outputs.Get(origin.Output...)
	return value, seen.staleIn(upstream)
}

// staleIn names the node in Stale. The cause is not wrapped, since it is another
// node's and refuses nothing in the one that reads it.
func (o Observation) staleIn(record *state.Record) error {
	if o.Stale == nil {
		return nil
	}
	return errors.New(record.Name + " could not be planned: " + o.Stale.Error())
}
