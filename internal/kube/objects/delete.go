package objects

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// obstacleGrace is how long an obstacle may stay unchanged before a deletion gives
// up. Nodes with no edge between them are deleted at the same time.
const obstacleGrace = 5 * time.Second

// A Deletion says what becomes of each live object in an inventory.
type Deletion struct {
	set *Set
	// removals are in the order of applying.
	removals []*removal
}

// A removal is one live object that leaves a node.
type removal struct {
	ref   kube.Ref
	entry Entry
	live  *unstructured.Unstructured
	// ours is false for an object that was handed over, which is not touched.
	ours bool
	// kept says why the object stays, if it is ours and does.
	kept     string
	contents contents
}

func (r *removal) destroys() bool { return r.ours && r.kept == "" }

// PlanDeletion looks at an inventory's objects and at their contents. It writes nothing.
func (s *Set) PlanDeletion(ctx context.Context, inventory []Entry) (*Deletion, error) {
	found := make([]*removal, len(inventory))
	err := each(inventory, func(i int, entry Entry) error {
		s.concealName(entry.Ref, entry.Secret)
		live, err := s.Cluster.Get(ctx, entry.Ref)
		if live != nil {
			ours, _ := s.Owns(live) // Another's is as little ours as nobody's.
			found[i] = &removal{
				ref: kube.RefOf(live), entry: entry, live: live, ours: ours, kept: s.whyKept(entry, live),
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(r *removal) bool { return r == nil })
	slices.SortStableFunc(found, func(a, b *removal) int { return inApplyOrder(a.ref, b.ref) })
	d := &Deletion{s, slices.CompactFunc(found, func(a, b *removal) bool { return a.ref.Claim() == b.ref.Claim() })}
	return d, d.examine(ctx)
}

func (s *Set) whyKept(entry Entry, live *unstructured.Unstructured) string {
	switch {
	case entry.Keep || kube.MarkedKeep(live):
		return "it is marked keep"
	case entry.Adopted && s.Request.OnDelete != nodes.Destroy:
		return `it was adopted; set onDelete: "destroy" to destroy it`
	}
	return ""
}

// examine reads the contents of the containers that would go, and keeps each that
// holds a kept object.
func (d *Deletion) examine(ctx context.Context) (err error) {
	for _, r := range d.removals {
		if !r.destroys() || r.ref.IsCRD() && d.set.SparesUsedCRDs {
			continue
		}
		if r.contents, err = d.contentsOf(ctx, r.live); err != nil {
			return err
		}
		if len(r.contents.kept) > 0 {
			r.kept = "it holds " + r.contents.kept[0].String() + ", which is kept"
		}
	}
	return nil
}

// obstacle says why the deletion may not run as things are.
func (d *Deletion) obstacle() error {
	for _, r := range d.removals {
		if err := r.contents.obstacle(r.ref); r.destroys() && err != nil {
			return err
		}
	}
	return nil
}

// PrepareDeletion is PlanDeletion for a deletion that is about to run. It waits for
// as long as others' objects are leaving its containers, and refuses if one stays.
func (s *Set) PrepareDeletion(ctx context.Context, inventory []Entry) (*Deletion, error) {
	d, err := s.PlanDeletion(ctx, inventory)
	if err != nil || d.obstacle() == nil {
		return d, err
	}
	count, since := 0, time.Now()
	return d, s.Cluster.Wait(ctx, s.Request, nil, func(ctx context.Context) (string, error) {
		if err := d.examine(ctx); err != nil || d.obstacle() == nil {
			return "", err
		}
		var foreign []*unstructured.Unstructured
		for _, r := range d.removals {
			foreign = append(foreign, r.contents.foreign...)
		}
		if slices.ContainsFunc(foreign, isTerminating) || len(foreign) != count {
			count, since = len(foreign), time.Now()
		} else if time.Since(since) > obstacleGrace {
			return "", d.obstacle()
		}
		if len(foreign) == 0 {
			return "every API of the cluster to answer", nil
		}
		return kube.RefOf(foreign[0]).String() + " to be deleted first", nil
	})
}

// Confirm prepares a deletion that was planned a while ago, without the given objects.
// The result destroys nothing that the plan did not.
func (d *Deletion) Confirm(ctx context.Context, except []Entry) (*Deletion, error) {
	var inventory []Entry
	for _, r := range d.removals {
		if entry := r.entry; r.ours {
			entry.Keep = !r.destroys()
			inventory = append(inventory, entry)
		}
	}
	return d.set.PrepareDeletion(ctx, Except(inventory, except))
}

// inventory returns the entries of the objects that are still the node's.
func (d *Deletion) inventory() []Entry {
	var entries []Entry
	for _, r := range d.removals {
		if r.ours {
			entries = append(entries, r.entry)
		}
	}
	return entries
}

// Destroyed names the objects that the deletion destroys.
func (d *Deletion) Destroyed() []kube.Ref {
	var refs []kube.Ref
	for _, r := range d.removals {
		if r.destroys() {
			refs = append(refs, r.ref)
		}
	}
	return refs
}

// Changes lists every object, with why it stays if it does.
func (d *Deletion) Changes() []nodes.Change { return d.changes(d.removals) }

// changes lists some of the removals. A container is followed by the objects that go
// with it, so that an approval covers those and no others.
func (d *Deletion) changes(removals []*removal) []nodes.Change {
	var changes []nodes.Change
	listed := map[string]bool{}
	for _, r := range slices.Backward(removals) {
		changes = append(changes, d.set.removalChange(r))
		for _, ref := range r.contents.loose {
			if r.destroys() && !listed[ref.Claim()] {
				change := d.set.Change(ref, nodes.Remove, nil)
				change.Destructive, change.Detail = true, "is nobody's, and goes with its "+r.ref.Kind
				changes, listed[ref.Claim()] = append(changes, change), true
			}
		}
	}
	return changes
}

func (s *Set) removalChange(r *removal) nodes.Change {
	change := s.Change(r.ref, nodes.Remove, r.entry.Secret)
	switch change.Destructive = r.destroys(); {
	case !r.ours:
		change.Detail = "is left alone: it is no longer this node's"
	case !change.Destructive:
		change.Detail = "is kept in the cluster: " + r.kept
	case r.ref.IsCRD() && s.SparesUsedCRDs:
		change.Detail = "unless objects of its kind remain"
	case r.ref.IsCRD():
		change.Detail = "with every object of its kind"
	case r.ref.IsNamespace():
		change.Detail = "with everything in it"
	}
	return change
}

// Warnings say what would stop the deletion unless other nodes go first, and what
// could not be looked at.
func (d *Deletion) Warnings() []string {
	var warnings []string
	for _, r := range d.removals {
		if r.destroys() {
			warnings = append(warnings, r.contents.warnings(r.ref)...)
		}
	}
	return warnings
}

// Run carries out a prepared deletion, and returns when its objects are gone.
func (d *Deletion) Run(ctx context.Context) error {
	if err := d.DisownKept(ctx); err != nil {
		return err
	}
	custom, builtIn, containers := d.stages()
	for _, stage := range [][]*unstructured.Unstructured{custom, builtIn} {
		if err := d.set.destroy(ctx, stage); err != nil {
			return err
		}
	}
	containers, err := d.set.disownUsedCRDs(ctx, containers)
	if err != nil {
		return err
	}
	return d.set.destroy(ctx, containers)
}

// DisownKept lets go of the objects that stay.
func (d *Deletion) DisownKept(ctx context.Context) error {
	return each(d.removals, func(_ int, r *removal) error {
		if !r.ours || r.destroys() {
			return nil
		}
		if len(r.contents.kept) > 0 {
			d.set.Request.Warn(r.ref.String() + " stays: " + r.kept)
		}
		return d.set.Cluster.Disown(ctx, d.set.Request, r.live)
	})
}

// stages orders what is destroyed. Custom resources go first, while the controllers
// that must run their finalizers are still there. The built-in kinds go together,
// since a volume claim's finalizer waits for its pods, and a volume's for its claim.
func (d *Deletion) stages() (custom, builtIn, containers []*unstructured.Unstructured) {
	for _, r := range slices.Backward(d.removals) {
		switch {
		case !r.destroys():
		case r.ref.IsNamespace() || r.ref.IsCRD():
			containers = append(containers, r.live)
		case d.set.Cluster.Client.Scheme().Recognizes(r.ref.GVK()):
			builtIn = append(builtIn, r.live)
		default:
			custom = append(custom, r.live)
		}
	}
	slices.Reverse(custom)
	return custom, builtIn, containers
}

// disownUsedCRDs applies SparesUsedCRDs, and returns the other containers.
func (s *Set) disownUsedCRDs(
	ctx context.Context, containers []*unstructured.Unstructured,
) (rest []*unstructured.Unstructured, err error) {
	for _, live := range containers {
		var users []*unstructured.Unstructured
		if kube.RefOf(live).IsCRD() && s.SparesUsedCRDs {
			users, err = s.Cluster.ListMetadata(ctx, servedKind(live), "", metav1.ListOptions{Limit: 1})
			if err != nil {
				return nil, err
			}
		}
		if len(users) == 0 {
			rest = append(rest, live)
			continue
		}
		s.Request.Progress(kube.RefOf(live).String() + " stays, as objects of its kind remain")
		if err := s.Cluster.Disown(ctx, s.Request, live); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// destroy deletes the very objects that were seen, and waits until they are gone.
func (s *Set) destroy(ctx context.Context, all []*unstructured.Unstructured) error {
	if err := s.requestDeletion(ctx, all); err != nil {
		return err
	}
	var entries []Entry
	for _, live := range all {
		entries = append(entries, Entry{Ref: kube.RefOf(live)})
	}
	return s.Cluster.AwaitGone(ctx, s.Request, s.watches(entries), all...)
}

func (s *Set) requestDeletion(ctx context.Context, all []*unstructured.Unstructured) error {
	for _, batch := range byKind(all, kube.RefOf) {
		first, policy := kube.RefOf(batch[0]), metav1.DeletePropagationBackground
		if s.AwaitsPods && first.Is("apps", "StatefulSet") {
			policy = metav1.DeletePropagationForeground
		}
		s.Request.Progress("deleting " + summarize(first, len(batch)))
		err := each(batch, func(_ int, live *unstructured.Unstructured) error {
			return kube.Retry(ctx, s.Request, func() error {
				return s.Cluster.Delete(ctx, kube.RefOf(live), live.GetUID(), policy)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isTerminating(live *unstructured.Unstructured) bool { return live.GetDeletionTimestamp() != nil }
