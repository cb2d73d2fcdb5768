package objects

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// Changes lists what applying would do, in the order in which it does it.
func (p *Plan) Changes() []nodes.Change {
	var changes []nodes.Change
	for _, name := range p.namespaces {
		changes = append(changes, NamespaceChange(name))
	}
	for _, st := range p.steps {
		if st.op != "" {
			changes = append(changes, p.set.stepChange(st))
		}
	}
	ours := slices.DeleteFunc(slices.Clone(p.prune.removals), func(r *removal) bool { return !r.ours })
	return append(changes, p.prune.changes(ours)...)
}

// Warnings name what is doubtful, and what could not be looked at.
func (p *Plan) Warnings() []string { return slices.Concat(p.warnings, p.prune.Warnings()) }

// NamespaceChange is the line of a plan for a namespace that is only missing.
func NamespaceChange(name string) nodes.Change {
	return nodes.Change{Path: kube.Claim("Namespace", "", name), Op: nodes.Add, Detail: "missing; it is never deleted"}
}

func (s *Set) stepChange(st *step) nodes.Change {
	change := s.Change(st.ref, st.op, st.wanted.Secret)
	change.Drift = st.asRecorded()
	if st.wanted.HasRandomName() {
		change.Path, change.Address = st.ref.Kind+" with a generated name", ""
	}
	secret := union(st.wanted.Secret, st.entry.Secret)
	switch {
	case st.implied && st.entry.Name == "":
		// It reads as an addition, since another node may make it after the plan was reviewed.
		change.Op, change.Detail = nodes.Add, "made when it was missing, and now this node's"
		change.Fields = fieldChanges(nil, st.wanted.Unstructured, secret, st.wanted.Random)
	case st.rerun:
		change.Drift, change.Detail = false, "runs again, as --rerun asks"
		if st.live != nil && !st.asRecorded() {
			change.Fields = fieldChanges(st.live, s.expected(st), secret, st.wanted.Random)
		}
	case st.op == nodes.Add && change.Drift && st.entry.Expires:
		change.Drift, change.Detail = false, st.run.unfinished()+", so it runs again"
	case st.op == nodes.Add && change.Drift:
		change.Detail = "deleted outside orchestrate"
	case st.op == nodes.Add && st.ref.IsCRD(): // Its schema would fill pages.
	case st.op == nodes.Add:
		change.Fields = fieldChanges(nil, st.wanted.Unstructured, secret, st.wanted.Random)
	case st.result == nil:
		change.Fields = fieldChanges(st.live, s.expected(st), secret, st.wanted.Random)
	case sameContent(st.live, st.result):
		change.Detail = "only its record of what was applied changes"
	default:
		if change.Fields = fieldChanges(st.live, st.result, secret, st.wanted.Random); len(change.Fields) == 0 {
			change.Detail = "the order of a list changes"
		}
	}
	switch {
	case st.rerun && st.live != nil && !HasFinished(st.live):
		change.Destructive, change.Detail = true, "has not finished, and is deleted as --rerun asks"
	case st.rerun:
	case st.op == nodes.Recreate:
		change.Destructive, change.Detail = true, "an immutable field changes"
	case st.unowned:
		change.Detail = "exists already, and is adopted"
	}
	return change
}

// HasRandomName reports whether the object will get another name than it has now.
func (o *Object) HasRandomName() bool {
	return slices.ContainsFunc(o.Random, nodes.Path{"metadata", "name"}.Overlaps)
}

// Adopts reports whether the plan takes over an object that the node has not made.
func (p *Plan) Adopts() bool { return slices.ContainsFunc(p.steps, (*step).adopts) }

// Notes says how many objects the server could not try yet.
func (p *Plan) Notes() []string {
	untried := 0
	for _, st := range p.steps {
		if st.rejection != nil && (!p.set.Mendable || !isMalformed(st.rejection)) {
			untried++
		}
	}
	if untried == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the cluster cannot check %d of the objects until those that they need exist", untried)}
}

// Claims names the wanted objects.
func (p *Plan) Claims(cluster kube.Identity) []string {
	var claims []string
	for _, st := range p.steps {
		if !st.wanted.HasRandomName() {
			claims = append(claims, cluster.Claim(st.ref.GVK().GroupKind().String(), st.ref.Namespace, st.ref.Name))
		}
	}
	return claims
}

// Before is the inventory to store before applying. It covers all that may exist
// at any moment of it.
func (p *Plan) Before() []Entry {
	entries := p.After()
	for i, st := range p.steps {
		if st.op != "" {
			entries[i].Digest, entries[i].Secret = "", union(st.wanted.Secret, st.entry.Secret)
			entries[i].Keep, entries[i].Run = entries[i].Keep || st.entry.Keep, nil
		}
	}
	return append(entries, p.Leaving()...)
}

// Leaving is the part of the inventory that is to be pruned.
func (p *Plan) Leaving() []Entry { return p.prune.inventory() }

// After is the inventory to store once the plan is applied.
func (p *Plan) After() []Entry {
	entries := make([]Entry, len(p.steps))
	for i, st := range p.steps {
		entries[i] = st.wanted.Entry()
		if entries[i].Patched = st.entry.Patched; entries[i].Expires {
			entries[i].Run = st.run
		}
		if p.set.Adopts != nil && p.set.Adopts(st.ref) {
			entries[i].Adopted = st.adopts() || st.entry.Adopted && st.op != nodes.Add
		}
	}
	return entries
}

// Existing is the part of After that was live when the plan was made.
func (p *Plan) Existing() []Entry {
	var entries []Entry
	for i, entry := range p.After() {
		if p.steps[i].live != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Entry is the record of an object that has been applied.
func (o *Object) Entry() Entry {
	ref := kube.RefOf(o.Unstructured)
	_, expires, _ := unstructured.NestedInt64(o.Object, "spec", "ttlSecondsAfterFinished")
	return Entry{
		Ref: ref, Digest: data.Digest(o.Object), Secret: union(o.Secret, nil),
		Expires: expires && isJob(ref), Keep: kube.MarkedKeep(o),
	}
}
