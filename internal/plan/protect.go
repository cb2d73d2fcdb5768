package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/dag"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// protection enforces protect. A record is protected if state or the file says so.
type protection struct {
	protected map[string]bool
	// hosted maps the ID of a host to the name of a protected node in its cluster.
	hosted map[string]string
}

func newProtection(r *Records) protection {
	p := protection{protected: map[string]bool{}, hosted: map[string]string{}}
	for _, record := range slices.Backward(r.all) {
		if node := r.Declared(record.ID); !record.Protect && (node == nil || !node.Protect) {
			continue
		}
		p.protected[record.ID] = true
		for _, host := range r.hostsOf(record) {
			p.hosted[host.ID] = r.nameOf(record)
		}
	}
	return p
}

// hostsOf returns the records that a record's cluster comes from, at any remove.
func (r *Records) hostsOf(record *state.Record) []*state.Record {
	ids := dag.Reach(record.Hosts, func(id string) []string {
		if host := r.Get(id); host != nil {
			return host.Hosts
		}
		return nil
	})
	var hosts []*state.Record
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if host := r.Get(id); host != nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// permitRemoval refuses to destroy a whole node that is, or hosts, a protected one.
// Forgetting a protected node would end its protection, so that counts too.
func (p protection) permitRemoval(step Step) error {
	if p.protected[step.Record] {
		return nodes.Refuse(nodes.Path{"protect"}, "it is protected and cannot be deleted or replaced; "+
			"declare it as it was, with `protect: false`, and run `up` first")
	}
	if guest, hosts := p.hosted[step.Record]; hosts && step.Destructive() {
		return nodes.Refuse(nil, "it provides the cluster of protected node %q and cannot be deleted or replaced; "+
			"set `protect: false` on that node and run `up` first", guest)
	}
	return nil
}

// permitWrite refuses to destroy something inside a node that is, or hosts, a
// protected one. allowed says that --allow-destroy names the node.
func (p protection) permitWrite(step Step, allowed bool) error {
	losses := step.losses()
	if len(losses) == 0 {
		return nil
	}
	switch guest, hosts := p.hosted[step.Record]; {
	case step.Protect:
		return nodes.Refuse(nodes.Path{"protect"}, "it is protected, and the plan destroys %s; "+
			"undo the change, or set `protect: false` and run `up` before making it", losses[0].Path)
	case p.protected[step.Record] && !allowed:
		return nodes.Refuse(nil, "state records it as protected, and the plan destroys %s; "+
			"run `up` once with only `protect` removed, or pass `--allow-destroy %s`", losses[0].Path, step.Node)
	case hosts && !allowed:
		return nodes.Refuse(nil, "it provides the cluster of protected node %q, and the plan destroys %s; "+
			"if the cluster survives that, pass `--allow-destroy %s`", guest, losses[0].Path, step.Node)
	}
	return nil
}

// permitLossToOthers refuses to destroy what another environment uses. allowed says
// that --allow-destroy names the node.
func permitLossToOthers(step Step, allowed bool) error {
	var lost, users []string
	for _, change := range step.losses() {
		if len(change.UsedBy) > 0 {
			lost, users = append(lost, change.Path), data.Union(users, change.UsedBy)
		}
	}
	if len(lost) == 0 || allowed {
		return nil
	}
	return nodes.Refuse(nil, "the plan removes %s, in use by %s; run `up` there without it first, or pass `--allow-destroy %s`",
		problem.Few(lost), strings.Join(users, ", "), step.Node)
}
