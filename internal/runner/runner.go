// Package runner calls drivers. It is the seam between deciding what to do with
// a node and doing it, so that the doing can happen somewhere else.
//
// A Call is one node as plain data, which survives a trip through JSON. A Host
// is what flows back while a driver works. A Runner turns the two into a
// nodes.Request and gives it to the node's driver; Local does so in this process.
// The graph, consent, the lock and the records stay with the caller.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Runner has the methods of nodes.Driver and nodes.DeletePlanner that touch the
// outside world. It is safe for concurrent use, and never panics.
type Runner interface {
	// Preflight does nothing for a kind that is no nodes.Preflighter.
	Preflight(ctx context.Context, call Call) error
	// Forecast returns no plan and no error for a kind that is no nodes.Forecaster.
	Forecast(ctx context.Context, call Call) (*nodes.Plan, error)
	Plan(ctx context.Context, call Call, host Host) (*Planned, error)
	Apply(ctx context.Context, planned *Planned, host Host) error
	Await(ctx context.Context, planned *Planned, host Host) (nodes.Values, error)
	// Release does nothing for a kind that is no nodes.Releaser.
	Release(ctx context.Context, planned *Planned, host Host) error
	// Probe is the driver's Await without a plan.
	Probe(ctx context.Context, call Call) (nodes.Values, error)
	// Check makes one attempt at one of a node's checks.
	Check(ctx context.Context, call Call, check map[string]any) error
	// PlanDelete returns no plan and no error if the kind cannot list a deletion.
	PlanDelete(ctx context.Context, call Call) (*nodes.Plan, error)
	// Delete destroys the node, and discards its work directory.
	Delete(ctx context.Context, call Call, host Host) error
}

// A Call is the data of a nodes.Request, which explains the fields.
type Call struct {
	Kind      string        `json:"kind"`
	ID        string        `json:"id"`
	Node      string        `json:"node"`
	Inputs    nodes.Values  `json:"inputs"`
	Prior     *state.Record `json:"prior,omitempty"`
	Wanted    []nodes.Path  `json:"wanted,omitempty"`
	Optional  []nodes.Path  `json:"optional,omitempty"`
	Rewritten []string      `json:"rewritten,omitempty"`
	Preview   bool          `json:"preview,omitempty"`
	Recorded  bool          `json:"recorded,omitempty"`
	OnDelete  string        `json:"onDelete,omitempty"`
	Reviewed  []byte        `json:"reviewed,omitempty"`
	Rerun     []string      `json:"rerun,omitempty"`
	Because   []string      `json:"because,omitempty"`
	Run       string        `json:"run,omitempty"`
	Partial   bool          `json:"partial,omitempty"`

	// Digest, Files and Consults are the node's Declaration's.
	Digest   string   `json:"digest,omitempty"`
	Files    []string `json:"files,omitempty"`
	Consults []string `json:"consults,omitempty"`
	// Proceeds is set for a Plan that Apply or Await will follow if it is approved.
	Proceeds bool `json:"proceeds,omitempty"`
}

// IsEdited reports whether the record lacks the source that the call's plan would have.
func (c Call) IsEdited() bool {
	return c.Prior == nil || c.Prior.Source == "" || c.Prior.Digest != c.Digest || !data.Equal(c.Prior.Inputs.Data, c.Inputs.Data)
}

// A Host receives what a driver has to say while it works. Without Save the
// driver may only read, and without the others what it says goes unseen.
type Host struct {
	Save     func(memo json.RawMessage) error
	Progress func(step string)
	Warn     func(text string)
	// Track comes with Save. It durably replaces the record's Job.
	Track func(job *state.Job) error
}

// Planned is a driver's plan, which only the Runner that made it can apply.
type Planned struct {
	Call Call
	Plan *nodes.Plan
	Made time.Time
	// OnlyShown is set if the node has to be planned again, with Call.Proceeds, to go on.
	OnlyShown bool

	// request is what the driver planned with. Its plan may refer to it.
	request *nodes.Request
}

// Discard releases what the driver holds for the plan. It may be repeated, and
// called on nil.
func (p *Planned) Discard() {
	if p != nil && p.Plan.Discard != nil {
		p.Plan.Discard()
		p.Plan.Discard = nil
	}
}

// Kinds is all that a run knows of the outside world.
type Kinds struct {
	Drivers map[string]nodes.Driver
	// Check makes one attempt at one of a node's checks.
	Check func(ctx context.Context, req *nodes.Request, check map[string]any) error
	// ValidateChecks examines a node's checks offline. Some of them may be unknown.
	ValidateChecks func(checks nodes.Values) error
	// ValidateRunner examines a node's `runner` offline. It may be nil.
	ValidateRunner func(req *nodes.Request) error
}

// A Recollector is a Driver that learns things during a command, which it would need to be told
// in another process.
type Recollector interface {
	// Recollect returns what bears on one node. Remind adds that to what the driver knows.
	Recollect(id string) json.RawMessage
	Remind(recollection json.RawMessage)
}

// Recollect returns nil for a kind that is no Recollector.
func (k Kinds) Recollect(kind, id string) json.RawMessage {
	if driver, ok := k.Drivers[kind].(Recollector); ok {
		return driver.Recollect(id)
	}
	return nil
}

// Remind does nothing for a kind that is no Recollector.
func (k Kinds) Remind(kind string, recollection json.RawMessage) {
	if driver, ok := k.Drivers[kind].(Recollector); ok && recollection != nil {
		driver.Remind(recollection)
	}
}

// Close releases what the drivers hold.
func (k Kinds) Close() error {
	var errs []error
	for _, driver := range k.Drivers {
		if closer, ok := driver.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

func (k Kinds) driver(kind string) (nodes.Driver, error) {
	if driver, ok := k.Drivers[kind]; ok {
		return driver, nil
	}
	return nil, nodes.Refuse(nodes.Path{"kind"}, "this release has no kind %q; use the release that made the node", kind)
}
