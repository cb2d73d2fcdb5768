package imports

import (
	"context"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/nodes"
)

// planned is a Plan's private part.
type planned struct {
	reading *reading
	// memo is the one that the plan records.
	memo         memo
	registration registration
}

// Plan reads the source, and compares the values in use with the recorded ones.
func (d *driver) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := d.newNode(req)
	if err != nil {
		return nil, err
	}
	found, err := n.read(ctx)
	if err != nil {
		return nil, err
	}
	p := &planned{reading: found, memo: n.memo}
	if p.memo.Version, p.memo.Cluster = memoVersion, found.cluster; !req.Recorded {
		p.memo.Uses = outermost(slices.Concat(inUse(req.Wanted, found.values), req.Optional))
	}
	stamps := found.stamps(p.memo.Uses, n.recorded())
	if err := checkReviewed(req.Reviewed, found.name, stamps); err != nil {
		return nil, err
	}
	plan := &nodes.Plan{
		Action: nodes.None, Outputs: found.values, Provenance: found.provenance, Private: p,
		Replay: func() ([]byte, error) { return []byte(data.Text(replay{memoVersion, stamps})), nil },
	}
	n.compare(plan, found, p.memo.Uses)
	if err := n.planRegistration(ctx, plan, p); err != nil {
		return nil, err
	}
	switch plan.Memo = []byte(data.Text(p.memo)); {
	case req.Prior == nil:
		plan.Action = nodes.Create
	case len(plan.Changes) > 0:
		plan.Action = nodes.Update
	}
	return plan, nil
}

// inUse returns those of the wanted paths that lead to a value.
func inUse(wanted []nodes.Path, values nodes.Values) (uses []nodes.Path) {
	for _, path := range wanted {
		if len(path) == 0 {
			for name := range values.Data {
				uses = append(uses, nodes.Path{name})
			}
		} else if _, found := values.Get(path...); found {
			uses = append(uses, path)
		}
	}
	return uses
}

// outermost returns paths sorted, and none below another.
func outermost(paths []nodes.Path) (kept []nodes.Path) {
	for _, path := range slices.SortedFunc(slices.Values(paths), slices.Compare[nodes.Path]) {
		if len(kept) == 0 || !kept[len(kept)-1].Covers(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

func (n *node) recorded() nodes.Values {
	if n.req.Prior == nil {
		return nodes.Values{}
	}
	return n.req.Prior.Outputs
}

// compare lists the changes to values in use, and to those that were in use and have gone.
func (n *node) compare(plan *nodes.Plan, found *reading, uses []nodes.Path) {
	recorded := n.recorded()
	for _, path := range outermost(slices.Concat(uses, stillWanted(n.memo.Uses, n.req.Wanted))) {
		from, had := recorded.Get(path...)
		to, has := found.values.Get(path...)
		if had == has && data.Equal(from, to) {
			continue
		}
		change := nodes.Change{
			Path: data.Below(nodes.Path{"outputs"}, path...).String(), Op: nodes.Modify, From: from, To: to,
			Secret: recorded.IsSecret(path...) || found.values.IsSecret(path...),
		}
		if !had {
			change.Op = nodes.Add
		} else if !has {
			change.Op = nodes.Remove
		}
		if plan.Changes = append(plan.Changes, change); n.req.Prior == nil {
			continue
		}
		cause := found.provenance[path[0]]
		if cause == "" || !has {
			cause = path.String() + " changed in " + found.name
		}
		plan.Because = append(plan.Because, cause)
	}
}

func stillWanted(uses, wanted []nodes.Path) []nodes.Path {
	return slices.DeleteFunc(slices.Clone(uses), func(use nodes.Path) bool { return !slices.ContainsFunc(wanted, use.Overlaps) })
}

// A replay binds a saved plan to what was read.
type replay struct {
	Version int               `json:"version"`
	Stamps  map[string]string `json:"stamps"`
}

// stamps gives, for each value in use, something that changes with it. A digest of a secret
// could be tested against guesses, so one that is not as recorded has its edition.
func (r *reading) stamps(uses []nodes.Path, recorded nodes.Values) map[string]string {
	stamps := map[string]string{}
	for _, path := range uses {
		value, _ := r.values.Get(path...)
		switch was, _ := recorded.Get(path...); {
		case data.Equal(was, value):
			stamps[path.String()] = "as recorded"
		case r.values.IsSecret(path...):
			stamps[path.String()] = r.edition(path[0])
		default:
			stamps[path.String()] = data.Digest(value)
		}
	}
	return stamps
}

func checkReviewed(reviewed []byte, source string, stamps map[string]string) error {
	if reviewed == nil {
		return nil
	}
	var then replay
	if data.Unmarshal(reviewed, &then) != nil || then.Version != memoVersion {
		return nodes.Refuse(nil, "the saved plan is damaged, or from a newer release; plan again")
	}
	names := data.Union(slices.Collect(maps.Keys(stamps)), slices.Collect(maps.Keys(then.Stamps)))
	if changed := slices.DeleteFunc(names, func(name string) bool { return stamps[name] == then.Stamps[name] }); len(changed) > 0 {
		return nodes.Refuse(nil, "%s changed in %s after the plan that was reviewed was made; plan again", problem.Few(changed), source)
	}
	return nil
}

func withFreshSecrets(recorded, fresh nodes.Values) nodes.Values {
	for _, path := range recorded.Secret {
		if value, found := fresh.Get(path...); found && len(path) > 0 {
			recorded.Data = data.With(recorded.Data, path, value)
		}
	}
	return recorded
}
