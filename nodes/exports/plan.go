package exports

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/nodes"
)

// live is what the store holds.
type live struct {
	// export has the recorded values if the published ones are missing or damaged, since
	// readers still count on those.
	export  *exchange.Export
	missing bool
	damage  error
	readers []exchange.Reader
}

func (n *node) look(ctx context.Context) (l live, err error) {
	l.export, err = n.place.Read(ctx)
	switch unreadable, is := errors.AsType[*exchange.UnreadableError](err); {
	case is && unreadable.Newer > 0:
		return l, nodes.Refuse(nil, "%v", err)
	case is:
		l.damage = err
	case err != nil:
		return l, err
	}
	if l.missing = err == nil && l.export == nil; l.export == nil {
		l.export = &exchange.Export{}
		if n.req.Prior != nil {
			recorded := valuesOf(n.req.Prior.Inputs)
			l.export.Values, l.export.Secret = recorded.Data, recorded.Secret
		}
	}
	l.readers, err = n.place.Readers(ctx)
	return l, err
}

func (l live) warnings() (warnings []string) {
	for _, reader := range l.readers {
		if reader.Unreadable != nil {
			warnings = append(warnings, fmt.Sprintf("%s is taken to use every value, since %v", reader.Environment, reader.Unreadable))
		}
	}
	return warnings
}

func (n *node) encryption() graph.ServerSideEncryption {
	return graph.ServerSideEncryption{Algorithm: n.req.Storage.Encryption, KMSKeyID: n.req.Storage.KMSKeyID}
}

// Plan compares the values with the published ones, and says whom each change reaches.
func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := d.open(ctx, req)
	if err != nil {
		return nil, err
	}
	name := n.place.Export
	if n.memo.Name != "" && n.memo.Name != name {
		return &nodes.Plan{Action: nodes.Replace, Changes: []nodes.Change{{
			Path: "name", Op: nodes.Modify, From: n.memo.Name, To: name, Detail: fmt.Sprintf("to keep it, set `name: %q`", n.memo.Name),
		}}}, nil
	}
	found, err := n.look(ctx)
	if err != nil {
		return nil, err
	}
	plan := &nodes.Plan{
		Action: nodes.None, Changes: n.compare(found), Outputs: n.outputs(), Claims: []string{claim(name)},
		Warnings: found.warnings(), Memo: []byte(data.Text(memo{memoVersion, name})), Private: found,
	}
	if again := n.whyAgain(found); again != "" {
		plan.Changes = append(plan.Changes, nodes.Change{Path: claim(name), Op: nodes.Run, Detail: "published, since " + again})
	}
	switch {
	case found.missing:
		plan.Action = nodes.Create
	case len(plan.Changes) > 0:
		plan.Action = nodes.Update
	}
	return plan, nil
}

// whyAgain gives a reason to publish that no value shows, or "".
func (n *node) whyAgain(found live) string {
	switch {
	case found.missing && n.req.Prior == nil:
		return ""
	case found.missing:
		return "it is missing"
	case found.damage != nil:
		return found.damage.Error()
	case n.req.Prior == nil:
		return "state has no record of it"
	case found.export.Encryption != n.encryption():
		return "state.serverSideEncryption has changed"
	case data.Text(found.export.Secret) != data.Text(valuesOf(n.req.Inputs).Secret) && n.req.Inputs.IsKnown():
		return "other values are secret now"
	}
	return ""
}

// Forecast names the readers, and the values that are sure to go, before all are known.
func (d *driver) Forecast(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if !req.Inputs.IsKnown("name") {
		return nil, nil
	}
	return d.Plan(ctx, req)
}

func (n *node) compare(found live) (changes []nodes.Change) {
	from, to := found.export.Marked(), valuesOf(n.req.Inputs)
	if len(from.Data)+len(to.Data)+len(to.Unknown) == 0 {
		return nil
	}
	data.EachDiff(from, to, func(path nodes.Path, change nodes.Change) {
		field := data.Below(nodes.Path{valuesField}, path...)
		change.Path, change.Drift = field.String(), !change.Unknown && n.isUnedited(field)
		loses := func(r exchange.Reader) bool {
			return slices.ContainsFunc(r.Uses, func(use nodes.Path) bool {
				return use.Overlaps(path) && (change.Op == nodes.Remove || vanishes(use, from, to))
			})
		}
		if change.Destructive = slices.ContainsFunc(found.readers, loses); change.Destructive {
			change = usedBy(change, found.readers, loses)
		} else {
			change = usedBy(change, found.readers, func(r exchange.Reader) bool { return slices.ContainsFunc(r.Uses, path.Overlaps) })
		}
		changes = append(changes, change)
	})
	return changes
}

func vanishes(path nodes.Path, from, to nodes.Values) bool {
	_, had := from.Get(path...)
	_, has := to.Get(path...)
	return had && !has && to.IsKnown(path...)
}

// isUnedited reports whether a field is as it was when the node was last written.
func (n *node) isUnedited(field nodes.Path) bool {
	if n.req.Prior == nil || n.req.Prior.Unfinished {
		return false
	}
	was, _ := n.req.Prior.Inputs.Get(field...)
	is, _ := n.req.Inputs.Get(field...)
	return data.Equal(was, is)
}
