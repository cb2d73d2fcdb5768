package kops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A promise is a roll that a plan has shown. It is kept in the memo until kops calls
// the group's machines stale, after which the cloud or the cluster remembers, or until
// they are gone.
type promise struct {
	// Machines are the IDs of those that the group had.
	Machines []string `json:"machines"`
	// Forced is set if kops is not expected to call them stale.
	Forced bool `json:"forced,omitempty"`
}

// left returns those of a group's machines that are still to go.
func (p promise) left(running []machine) []machine {
	return slices.DeleteFunc(slices.Clone(running), func(m machine) bool { return !slices.Contains(p.Machines, m.ID) })
}

// listMachines notes which machines the plan's rolls are to replace, and records the
// forced ones: nothing would show that those are due once their cause is stored.
func (a applier) listMachines(ctx context.Context) (err error) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(a.rolls)), func(e expectation) bool { return e.certainty >= promised }) {
		return nil
	}
	if a.outgoing, err = a.cluster().machines(ctx, a.stored); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(a.rolls)) {
		// A cloud may shorten a group's name beyond recognition.
		if unplaced := a.outgoing[""]; a.rolls[name].certainty == forced && len(a.outgoing[name]) == 0 && len(unplaced) > 0 {
			return fmt.Errorf("cannot tell whether the cloud's %s is instance group %s; roll it with "+
				"`orchestrate exec %s -- kops rolling-update cluster --instance-group=%[2]s --force --yes`",
				unplaced[0].InstanceGroup, name, a.req.Node)
		}
	}
	return a.promise(forced, anyRole)
}

// promise records some of the plan's rolls. One that depends on an update is recorded
// only after that, so that a change which failed and was undone leaves none.
func (a applier) promise(how certainty, chosen func(role) bool) error {
	all := map[string]promise{}
	maps.Copy(all, a.memo.Promised)
	for name, running := range a.outgoing {
		if a.rolls[name].certainty != how || !chosen(roleOf(a.desired.groups[name])) {
			continue
		}
		p := all[name]
		for _, m := range running {
			p.Machines = data.Union(p.Machines, []string{m.ID})
		}
		p.Forced = p.Forced || how == forced
		all[name] = p
		delete(a.outgoing, name)
	}
	a.memo.Promised = all
	return a.save()
}

// settle drops a group's promise.
func (r roller) settle(group string) error {
	if _, ok := r.memo.Promised[group]; !ok {
		return nil
	}
	r.memo.Promised = maps.Clone(r.memo.Promised)
	delete(r.memo.Promised, group)
	return r.save()
}

// openPromises returns the machines that are still to go in the chosen groups, and
// settles the groups that have none or are no longer rolled.
func (r roller) openPromises(ctx context.Context, forced bool) (map[string][]machine, error) {
	var running map[string][]machine
	open := map[string][]machine{}
	for _, name := range slices.Sorted(maps.Keys(r.memo.Promised)) {
		p := r.memo.Promised[name]
		if p.Forced != forced || !r.chosen(roleOf(r.desired.groups[name])) {
			continue
		}
		var err error
		if running == nil {
			if running, err = r.cluster().machines(ctx, r.desired); err != nil {
				return nil, err
			}
		}
		if left := p.left(running[name]); len(left) > 0 && len(rollOrder(r.desired, []string{name})) > 0 {
			open[name] = left
		} else if err := r.settle(name); err != nil {
			return nil, err
		}
	}
	return open, nil
}

// force marks the Nodes of the forced groups as stale, so that a roll which is cut short
// goes on where it was. It returns the groups for which that is not possible, with
// their sizes: those need kops's --force, which starts over each time.
func (r roller) force(ctx context.Context) (map[string]int, error) {
	open, err := r.openPromises(ctx, true)
	if err != nil {
		return nil, err
	}
	whole := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(open)) {
		if r.cloudOnly || slices.ContainsFunc(open[name], func(m machine) bool { return m.NodeName == "" }) {
			whole[name] = len(open[name])
			continue
		}
		if err := r.markStale(ctx, open[name]); err != nil {
			return nil, err
		}
		if err := r.settle(name); err != nil {
			return nil, err
		}
	}
	return whole, nil
}

func (r roller) markStale(ctx context.Context, machines []machine) error {
	client, err := r.kubeconfig().client()
	if err != nil {
		return err
	}
	const mark = `{"metadata": {"annotations": {"kops.k8s.io/needs-update": ""}}}`
	for _, m := range machines {
		if _, err := client.CoreV1().Nodes().Patch(ctx, m.NodeName, types.MergePatchType, []byte(mark), metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("marking %s to be replaced: %w", m.NodeName, err)
		}
	}
	return nil
}

// checkPromises fails if a group keeps the machines that the plan said it would replace.
func (r roller) checkPromises(ctx context.Context) error {
	open, err := r.openPromises(ctx, false)
	if err != nil || len(open) == 0 {
		return err
	}
	name := slices.Min(slices.Collect(maps.Keys(open)))
	return fmt.Errorf("instance group %s was to be rolled, but kops calls its old machines (%s) up to date; "+
		"something may have pinned the group to a version of its template, so undo that and run up again, "+
		"or replace them as they are with `up --rerun %s:%[1]s`", name, open[name][0].ID, r.req.Node)
}
