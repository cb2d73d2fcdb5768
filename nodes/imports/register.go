package imports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// A registration grows in Apply, before any dependent takes up a value. It shrinks in
// Release, once they have all let go. That is no change, since it may have to wait for a node
// that is paused. Each is nil if there is nothing to write then.
type registration struct {
	grown, shrunk *exchange.Reader
	// location is that of the export at which the node stays registered, if any.
	location string
}

const registrationPath = "registration"

func (n *node) planRegistration(ctx context.Context, plan *nodes.Plan, p *planned) error {
	if p.reading.export != nil && (n.Register == nil || *n.Register) {
		if err := n.planOwn(ctx, plan, p); err != nil {
			return err
		}
	}
	for _, former := range p.memo.Registered {
		if former != n.From.Address || p.registration.location == "" {
			plan.Releases = true
			plan.Notes = append(plan.Notes, fmt.Sprintf("it withdraws from %s in %s once its dependents have run", former, former.State))
		}
	}
	return nil
}

// planOwn compares the registration at the export that is read now.
func (n *node) planOwn(ctx context.Context, plan *nodes.Plan, p *planned) error {
	place, uses := p.reading.place, p.memo.Uses
	p.registration.location, p.memo.Key = place.Location(), cmp.Or(p.memo.Key, n.newKey())
	if !slices.Contains(p.memo.Registered, place.Address) {
		p.memo.Registered = append(slices.Clone(p.memo.Registered), place.Address)
	}
	live, err := place.Reader(ctx, p.memo.Key)
	if err != nil {
		return n.explainDenied(err)
	}
	change := nodes.Change{Path: registrationPath, Op: nodes.Add, To: names(uses), Detail: "as a reader of " + place.String()}
	var held []nodes.Path
	if live != nil {
		if newer, is := errors.AsType[*exchange.UnreadableError](live.Unreadable); is && newer.Newer > 0 {
			return nodes.Refuse(nil, "its registration %v", newer)
		} else if !is {
			held, change.Op, change.From = live.Uses, nodes.Modify, names(live.Uses)
		}
	}
	reader := func(uses []nodes.Path) *exchange.Reader {
		return &exchange.Reader{Environment: n.req.Environment, Node: n.req.Node, Uses: append([]nodes.Path{}, uses...)}
	}
	both := outermost(slices.Concat(held, uses))
	if change.Op == nodes.Add || live.Node != n.req.Node || !data.Equal(names(both), names(held)) {
		p.registration.grown = reader(both)
	}
	if !data.Equal(names(both), names(uses)) {
		p.registration.shrunk, plan.Releases = reader(uses), true
		plan.Notes = append(plan.Notes, "it withdraws from the values that are no longer in use once its dependents have run")
	}
	if p.registration.grown != nil {
		plan.Changes = append(plan.Changes, change)
		if n.req.Prior != nil && len(plan.Because) == 0 {
			plan.Because = []string{"its registration does not list all the values in use"}
		}
	}
	return nil
}

func names(paths []nodes.Path) any {
	list := make([]any, len(paths))
	for i, path := range paths {
		list[i] = path.String()
	}
	return list
}

// newKey is the same in every checkout, so a node whose record was lost finds its registration.
func (n *node) newKey() string {
	where := n.req.StateURL
	if where == "" && !n.From.IsRemote() {
		where, _ = filepath.Rel(localfs.Resolve(n.req.Dir, n.From.State), n.req.Dir) // Both are absolute.
	}
	return exchange.NewKey(n.req.Environment, cmp.Or(where, n.req.Dir), n.req.ID)
}

func (n *node) explainDenied(err error) error {
	return fmt.Errorf("registering as a reader of %s: %w; if you may only read the export, set `register: false`", n.From.Address, err)
}

// Apply registers, and then makes sure that the producer has not removed a value meanwhile.
func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, err := d.newNode(req)
	p, _ := plan.Private.(*planned)
	if err != nil || p.registration.grown == nil {
		return err
	}
	if err := p.reading.place.Register(ctx, p.memo.Key, *p.registration.grown, p.reading.export.Encryption); err != nil {
		return n.explainDenied(err)
	}
	now, err := n.readExport(ctx)
	if err != nil {
		return err
	}
	for _, path := range p.memo.Uses {
		_, had := p.reading.values.Get(path...)
		if _, has := now.values.Get(path...); had && !has {
			return fmt.Errorf("%s has just removed %s; plan again", n.From.Address, path)
		}
	}
	return nil
}

// Release withdraws from what the node's dependents no longer use.
func (d *driver) Release(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, err := d.newNode(req)
	if err != nil {
		return err
	}
	p, _ := plan.Private.(*planned)
	n.memo = p.memo
	if shrunk := p.registration.shrunk; shrunk != nil {
		if err := p.reading.place.Register(ctx, p.memo.Key, *shrunk, p.reading.export.Encryption); err != nil {
			return n.explainDenied(err)
		}
	}
	if err := n.withdraw(ctx, p.registration.location); err != nil {
		return err
	}
	if n.memo.Registered = nil; p.registration.location != "" {
		n.memo.Registered = []exchange.Address{n.From.Address}
	}
	return kind.Save(req, n.memo)
}

// withdraw deletes each recorded registration that is there, but for that of the export at
// spared, which a former address may lead to as well.
func (n *node) withdraw(ctx context.Context, spared string) error {
	for _, address := range n.memo.Registered {
		if !address.IsRemote() && !localfs.Exists(localfs.Resolve(n.req.Dir, address.State)) {
			n.req.Warn(fmt.Sprintf("there is no directory %s, so it stays registered wherever %s is now", address.State, address))
		}
		place, err := n.exchange.Open(ctx, n.req.Dir, address)
		if err == nil && place.Location() != spared {
			err = withdrawAt(ctx, place, n.memo.Key)
		}
		if err != nil {
			return fmt.Errorf("withdrawing as a reader of %s: %w; if that store is gone for good, run `orchestrate state forget %s`",
				address, err, n.req.Node)
		}
	}
	return nil
}

// withdrawAt looks first, so that a reader which was never let to register can give up.
func withdrawAt(ctx context.Context, place exchange.Place, key string) error {
	if live, err := place.Reader(ctx, key); err != nil || live == nil {
		return err
	}
	return place.Withdraw(ctx, key)
}
