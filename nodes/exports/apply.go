package exports

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/nodes"
)

// Apply publishes, unless a value that goes has found a reader since the plan.
func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, err := d.open(ctx, req)
	if err != nil {
		return err
	}
	found, _ := plan.Private.(live)
	if err := n.checkReaders(ctx, found, plan); err != nil {
		return fmt.Errorf("%w; plan again", err)
	}
	if err := n.place.Publish(ctx, n.next(found.export)); err != nil {
		return err
	}
	// No lock spans two environments, so one may have registered just now.
	if err := n.checkReaders(ctx, found, plan); err != nil {
		req.Warn(err.Error())
	}
	return nil
}

func (n *node) checkReaders(ctx context.Context, found live, plan *nodes.Plan) (err error) {
	if found.readers, err = n.place.Readers(ctx); err != nil {
		return err
	}
	for _, change := range n.compare(found) {
		if change.Destructive && !slices.ContainsFunc(plan.Changes, func(planned nodes.Change) bool {
			return planned.Destructive && planned.Path == change.Path
		}) {
			return fmt.Errorf("%s has just begun to use %s, which is removed", strings.Join(change.UsedBy, ", "), change.Path)
		}
	}
	return nil
}

// next returns the export to publish. A value that is as before keeps its edition.
func (n *node) next(before *exchange.Export) *exchange.Export {
	values, now := valuesOf(n.req.Inputs), time.Now().UTC()
	export := &exchange.Export{
		Values: values.Data, Secret: values.Secret, Editions: map[string]exchange.Edition{}, Encryption: n.encryption(),
	}
	for name, value := range values.Data {
		edition, known := before.Editions[name]
		if !known || !data.Equal(before.Values[name], value) {
			edition = exchange.Edition{Time: now, Run: n.req.Run, Because: n.causeOf(name)}
		}
		export.Editions[name] = edition
	}
	return export
}

// causeOf picks a value's trail from the plan's causes, which begin with their fields:
//
//	values.vpc_id ← vpc.outputs.id ← vpc: cidr changed    gives all after the first arrow
//	values.port 80 → 443                                  gives "shared: port 80 → 443"
func (n *node) causeOf(name string) string {
	field := nodes.Path{valuesField, name}.String()
	for _, line := range n.req.Because {
		if !strings.HasPrefix(line, field+" ") && !strings.HasPrefix(line, field+".") {
			continue
		}
		if path, trail, traced := strings.Cut(line, " ← "); traced && !strings.Contains(path, " ") {
			return trail
		}
		return n.req.Node + ": " + strings.TrimPrefix(line, valuesField+".")
	}
	return n.req.Node + ": published"
}
