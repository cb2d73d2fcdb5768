// Package exports implements the kind "export": values that are published for other
// environments. Package exchange has the files.
//
// The memo holds only the export's name. Everything else is compared with what is published.
package exports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	memoVersion = 1
	valuesField = "values"
)

// New returns the driver.
func New() nodes.Driver { return &driver{} }

type driver struct{ client exchange.Client }

type memo struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
}

func claim(name string) string { return "export " + name }

// A node is a request, with the place of its export.
type node struct {
	req   *nodes.Request
	memo  memo
	place exchange.Place
}

// open finds the recorded export if the request is for the record, and otherwise the file's.
func (d *driver) open(ctx context.Context, req *nodes.Request) (n *node, err error) {
	n = &node{req: req}
	if err := data.ReadMemo(req, memoVersion, &n.memo); err != nil {
		return nil, err
	}
	name := exchange.NameOf(req.Node, req.Inputs)
	if req.Recorded {
		name = cmp.Or(n.memo.Name, name)
	}
	n.place, err = d.client.Open(ctx, req.Dir, exchange.Address{Environment: req.Environment, Export: name, State: req.StateURL})
	return n, err
}

// valuesOf returns the input "values", with its marks.
func valuesOf(inputs nodes.Values) nodes.Values {
	within := func(marks []nodes.Path) (inner []nodes.Path) {
		for _, mark := range marks {
			if mark.Overlaps(nodes.Path{valuesField}) {
				inner = append(inner, mark[min(1, len(mark)):])
			}
		}
		return inner
	}
	fields, _ := inputs.Data[valuesField].(map[string]any)
	return nodes.Values{Data: fields, Unknown: within(inputs.Unknown), Secret: within(inputs.Secret), Volatile: within(inputs.Volatile)}
}

// Validate refuses what must not be published.
func (*driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{Outputs: []string{"name"}, Publishes: true}
	var problems []error
	if req.Inputs.IsKnown("name") {
		declaration.Claims = []string{claim(exchange.NameOf(req.Node, req.Inputs))}
	}
	if req.Inputs.IsSecret("name") {
		problems = append(problems, nodes.Refuse(nodes.Path{"name"}, "an export's name cannot be secret"))
	}
	values := valuesOf(req.Inputs)
	if allowed, _ := req.Inputs.Data["allowSecrets"].(bool); !allowed && req.Inputs.IsKnown("allowSecrets") {
		for _, path := range values.Secret {
			field := data.Below(nodes.Path{valuesField}, path...)
			problems = append(problems, nodes.Refuse(field, "%s is secret, and whoever may read the export could read it; "+
				"leave it out, or set `allowSecrets: true`", field))
		}
	}
	for _, path := range values.Volatile {
		if field := data.Below(nodes.Path{valuesField}, path...); !values.IsSecret(path...) {
			problems = append(problems, nodes.Refuse(field, "%s holds only on this machine or for now, so no reader could use it; "+
				"export what stays, such as a cluster's address", field))
		}
	}
	return declaration, errors.Join(problems...)
}

// Await has nothing to wait for. A probe compares what is published with the record.
func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan != nil {
		return plan.Outputs, nil
	}
	n, err := d.open(ctx, req)
	if err != nil {
		return nodes.Values{}, err
	}
	switch published, err := n.place.Read(ctx); {
	case err != nil:
		return nodes.Values{}, err
	case published == nil:
		return nodes.Values{}, fmt.Errorf("%s is missing; run up", n.place.Location())
	case !data.Equal(published.Values, valuesOf(req.Inputs).Data):
		return nodes.Values{}, fmt.Errorf("%s holds other values than were published; run up", n.place.Location())
	}
	return n.outputs(), nil
}

func (n *node) outputs() nodes.Values {
	return nodes.Values{Data: map[string]any{"name": n.place.Export}}
}

// PlanDelete names every registered reader, since each import fails without the export.
func (d *driver) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if req.OnDelete == nodes.Keep {
		return &nodes.Plan{}, nil
	}
	n, err := d.open(ctx, req)
	if err != nil {
		return nil, err
	}
	live, err := n.look(ctx)
	switch {
	case err != nil:
		return nil, err
	case live.missing:
		return &nodes.Plan{Action: nodes.None}, nil
	}
	change := nodes.Change{Path: claim(n.place.Export), Op: nodes.Remove, Destructive: true}
	change = usedBy(change, live.readers, func(exchange.Reader) bool { return true })
	return &nodes.Plan{Action: nodes.Delete, Changes: []nodes.Change{change}, Warnings: live.warnings()}, nil
}

// Delete removes the export.
func (d *driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := d.open(ctx, req)
	if err != nil {
		return err
	}
	return n.place.Remove(ctx)
}

// usedBy adds to a change the environments of the readers that it reaches.
func usedBy(change nodes.Change, readers []exchange.Reader, reaches func(exchange.Reader) bool) nodes.Change {
	for _, reader := range slices.DeleteFunc(slices.Clone(readers), func(r exchange.Reader) bool { return !reaches(r) }) {
		change.UsedBy = data.Union(change.UsedBy, []string{reader.Environment})
	}
	return change
}
