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
			changes = append(changes, st.change())
		}
	}
	for _, st := range slices.Backward(p.stale) {
		change := nodes.Change{Path: st.ref.String(), Op: nodes.Remove, Destructive: st.op == nodes.Remove}
		switch {
		case !change.Destructive:
			change.Detail = "leaves the node, and is kept in the cluster"
		case st.ref.isNamespace():
			change.Detail = "with everything in it"
		case st.ref.isCRD():
			change.Detail = "with every object of its kind"
		}
		changes = append(changes, change)
	}
	return changes
}

// NamespaceChange is the line of a plan for a namespace that is only missing.
func NamespaceChange(name string) nodes.Change {
	return nodes.Change{Path: kube.Claim("Namespace", "", name), Op: nodes.Add, Detail: "missing; it is never deleted"}
}

func (st *step) change() nodes.Change {
	change := nodes.Change{Path: st.ref.String(), Op: st.op, Drift: st.asRecorded()}
	if st.wanted.HasRandomName() {
		change.Path = st.ref.Kind + " with a generated name"
	}
	secret := union(st.wanted.Secret, st.record.Secret)
	switch {
	case st.implied && st.record.Name == "":
		// It reads as an addition, since another node may make it after the plan was reviewed.
		change.Op, change.Detail = nodes.Add, "made when it was missing, and now this node's"
		change.Fields = fieldChanges(nil, st.wanted.Unstructured, secret, st.wanted.Random)
	case st.op == nodes.Add && change.Drift:
		change.Detail = "deleted outside orchestrate"
	case st.op == nodes.Add && st.ref.isCRD(): // Its schema would fill pages.
	case st.op == nodes.Add:
		change.Fields = fieldChanges(nil, st.wanted.Unstructured, secret, st.wanted.Random)
	case st.result == nil:
		// Without a dry run, what we removed looks the same as what others added.
		change.Fields = slices.DeleteFunc(fieldChanges(st.live, st.wanted.Unstructured, secret, st.wanted.Random),
			func(field nodes.Change) bool { return field.Op == nodes.Remove })
	default:
		if change.Fields = fieldChanges(st.live, st.result, secret, st.wanted.Random); len(change.Fields) == 0 {
			change.Detail = "the order of a list changes"
		}
	}
	if st.op == nodes.Recreate {
		change.Destructive, change.Detail = true, "an immutable field changes"
	} else if st.adopt {
		change.Detail = "exists already, and is adopted"
	}
	return change
}

// HasRandomName reports whether the object will get another name than it has now.
func (o *Object) HasRandomName() bool {
	return slices.ContainsFunc(o.Random, nodes.Path{"metadata", "name"}.Overlaps)
}

// Adopts reports whether an object exists that the record does not list.
func (p *Plan) Adopts() bool {
	return slices.ContainsFunc(p.steps, func(st *step) bool {
		return st.live != nil && st.op != nodes.Add && st.record.Name == "" && !st.implied
	})
}

// Notes says how many objects the server could not try yet.
func (p *Plan) Notes() []string {
	untried := 0
	for _, st := range p.steps {
		if st.rejection != nil {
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
			claims = append(claims, cluster.Claim(st.ref.gvk().GroupKind().String(), st.ref.Namespace, st.ref.Name))
		}
	}
	return claims
}

// Before is the record to store before applying. It covers all that may exist
// at any moment of it.
func (p *Plan) Before() []Entry {
	entries := p.After()
	for i, st := range p.steps {
		if st.op != "" {
			entries[i].Digest, entries[i].Secret = "", union(st.wanted.Secret, st.record.Secret)
		}
	}
	for _, st := range p.stale {
		entries = append(entries, st.record)
	}
	return entries
}

// After is the record to store once the plan is applied.
func (p *Plan) After() []Entry {
	entries := make([]Entry, len(p.steps))
	for i, st := range p.steps {
		entries[i] = st.wanted.Entry()
	}
	return entries
}

// Entry is the record of an object that has been applied.
func (o *Object) Entry() Entry {
	ref := RefOf(o.Unstructured)
	_, expires, _ := unstructured.NestedInt64(o.Object, "spec", "ttlSecondsAfterFinished")
	return Entry{Ref: ref, Digest: data.Digest(o.Object), Secret: union(o.Secret, nil), Expires: expires && ref.is("batch", "Job")}
}
