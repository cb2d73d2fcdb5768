// Package imports implements the kind "import": values that something else owns.
//
// A source is where they are read: another environment's export, a Terraform state or a
// Kubernetes object. A reading is what a source gave. A value is in use if the environment
// refers to it, and only a change to one of those is a change to the node.
//
// The memo says which values are in use, and where the node is registered as their reader.
// A registration is listed before it is written and until it is withdrawn, so that none is
// lost to a crash.
package imports

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	memoVersion = 1
	fromField   = "from"
)

// New returns the driver, which reaches clusters through the pool.
func New(pool *kube.Pool) nodes.Driver {
	return &driver{clusters: kind.Base[memo]{Pool: pool, Version: memoVersion}}
}

type driver struct {
	clusters kind.Base[memo]
	exchange exchange.Client
	shared   tf.Shared
}

type inputs struct {
	From struct {
		exchange.Address
		Terraform  *tf.Settings `json:"terraform"`
		Kubernetes *kube.Ref    `json:"kubernetes"`
	} `json:"from"`
	Register *bool `json:"register"`
}

type memo struct {
	// Header has no cluster unless an object is read.
	kind.Header
	Uses []nodes.Path `json:"uses,omitempty"`
	// Key names the node's registration at each of Registered.
	Key        string             `json:"key,omitempty"`
	Registered []exchange.Address `json:"registered,omitempty"`
}

// A node is a request, decoded.
type node struct {
	*driver
	inputs
	req  *nodes.Request
	memo memo
}

func (d *driver) newNode(req *nodes.Request) (n *node, err error) {
	n = &node{driver: d, req: req}
	if n.memo, err = d.clusters.Read(req); err != nil {
		return nil, err
	}
	if err := req.Inputs.Decode(&n.inputs); err != nil {
		return nil, fmt.Errorf("reading the inputs: %w", err)
	}
	n.From.State = cmp.Or(n.From.State, req.StateURL, ".")
	return n, nil
}

// A reading is what a source gave.
type reading struct {
	values nodes.Values
	// name is the source's, in words.
	name string
	// edition differs whenever a value does, and reveals nothing of it.
	edition func(value string) string
	// provenance is as in nodes.Plan.
	provenance map[string]string

	// export and place are set for an export, and cluster for an object.
	export  *exchange.Export
	place   exchange.Place
	cluster kube.Identity
}

func (n *node) read(ctx context.Context) (*reading, error) {
	switch {
	case n.From.Terraform != nil:
		return n.readState(ctx)
	case n.From.Kubernetes != nil:
		return n.readObject(ctx)
	}
	return n.readExport(ctx)
}

// absent refuses a source that is not there. An upstream node may be about to make it.
func absent(format string, args ...any) error {
	return &nodes.Refusal{Field: nodes.Path{fromField}, Message: fmt.Sprintf(format, args...), Provisional: true}
}

// Await gives what the plan read. A probe gives the recorded values, so that nothing new
// flows from a node that is not run, but secret ones afresh, since they may be credentials.
func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan != nil {
		return plan.Outputs, nil
	}
	n, err := d.newNode(req)
	if err != nil {
		return nodes.Values{}, err
	}
	if req.Prior == nil {
		return nodes.Values{}, errors.New("it has not been read yet")
	}
	found, err := n.read(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	return withFreshSecrets(req.Prior.Outputs, found.values), nil
}

// PlanDelete contacts nothing, since nothing can be destroyed.
func (d *driver) PlanDelete(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := d.newNode(req)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{Action: nodes.None}
	for _, address := range n.memo.Registered {
		if req.OnDelete == nodes.Keep {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("it stays registered as a reader of %s", address))
		} else {
			plan.Notes = append(plan.Notes, fmt.Sprintf("it withdraws as a reader of %s", address))
		}
	}
	return plan, nil
}

// Delete withdraws the node's registrations.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := d.newNode(req)
	if err != nil {
		return err
	}
	return n.withdraw(ctx, "")
}

// Close drops the connections to clusters.
func (d *driver) Close() error { return d.clusters.Close() }
