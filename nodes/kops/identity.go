package kops

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/nodes"
)

// An entry is what a store holds under a cluster's name.
type entry struct {
	// manifest is nil if there is no such cluster. It lacks the SSH keys.
	manifest *manifest
	// ca is a digest of the cluster's CA, or empty if the store has none.
	ca string
}

func (e entry) created() string {
	if e.manifest == nil {
		return ""
	}
	return text(e.manifest.cluster, "metadata", "creationTimestamp")
}

// A lookup finds out what has become of a node's recorded cluster.
type lookup struct {
	*node
	// deleting is set if the answer decides a deletion.
	deleting bool
}

// identify reads the node's store, writes the kubeconfig, and says whether the
// cluster there is the recorded one. Without an error it is the Same, or Gone.
//
// A cluster's address is its store and its name, and its ID is its CA. Another CA
// under the same creationTimestamp passes for a rotation, except before a deletion.
func (l lookup) identify(ctx context.Context) (entry, identity.Verdict, error) {
	found, answer := l.askStore(ctx)
	evidence := identity.Evidence{Recorded: l.memo.CA, Named: answer}
	if l.storeChanged() {
		// Whatever the old store would say, a node follows only a copy of its state.
		evidence.AskRecorded = func() identity.Answer {
			return identity.Failed(nodes.Refuse(nodes.Path{"stateStore"},
				"the cluster is recorded in %s and is not in %s; copy its state there, or restore stateStore",
				l.memo.Store, l.in.StateStore))
		}
	}
	verdict, err := identity.Judge(evidence)
	if errors.Is(err, identity.ErrSwapped) {
		err = l.refuseOtherCA(found)
	}
	return found, verdict, err
}

func (l lookup) storeChanged() bool { return l.memo.recorded() && l.memo.Store != l.in.StateStore }

func (l lookup) mayBeRotated(found entry) bool {
	return found.ca != "" && l.memo.Created != "" && l.memo.Created == found.created() && !l.storeChanged()
}

func (l lookup) askStore(ctx context.Context) (found entry, answer identity.Answer) {
	var err error
	switch found.manifest, err = l.store().read(ctx); {
	case err != nil:
		return found, identity.Failed(err)
	case found.manifest == nil && l.storeChanged():
		return found, identity.Absent()
	case found.manifest == nil:
		return found, l.askCloud(ctx)
	}
	found.ca, err = l.kubeconfig().write(ctx)
	noCA := failedWith(err, "cannot find CA certificate")
	switch {
	case l.deleting && l.memo.Deleting && errors.As(err, new(*failure)), noCA && l.memo.Stage == destroyed:
		// A deletion identified the cluster when it began, and may have left too little
		// for a kubeconfig.
		return found, identity.Found(l.memo.CA)
	case err != nil && !noCA:
		return found, identity.Failed(err)
	case !l.deleting && l.mayBeRotated(found):
		return found, identity.Found(l.memo.CA)
	}
	return found, identity.Found(found.ca)
}

// askCloud answers for a cluster that its store lacks. That alone says nothing of
// the machines, so kops looks for them with the last manifest.
func (l lookup) askCloud(ctx context.Context) identity.Answer {
	if !l.mustBeInCloud() {
		return identity.Absent()
	}
	last, err := parseManifest(l.lastManifest())
	if err != nil {
		return identity.Failed(fmt.Errorf("reading the recorded manifest: %w", err))
	}
	scratch, err := l.scratchStore(last)
	if err != nil {
		return identity.Failed(err)
	}
	switch left, err := scratch.previewDeletion(ctx); {
	case err != nil:
		return identity.Failed(err)
	case len(left) > 0:
		return identity.Failed(nodes.Refuse(nodes.Path{"stateStore"},
			"%s is gone from its state store, but the cloud still has its resources; "+
				"restore the store, or delete them yourself and run this again", l.in.Name))
	}
	return identity.Absent()
}

func (l lookup) refuseOtherCA(found entry) error {
	forget := "`orchestrate state forget " + l.req.Node + "`"
	switch {
	case found.ca == "":
		return nodes.Refuse(nodes.Path{"stateStore"},
			"the store has the cluster's spec but not its keys, and new keys would cut off every machine; "+
				"restore them from a backup, or run %s to abandon the cluster", forget)
	case l.mayBeRotated(found):
		return nodes.Refuse(nodes.Path{"name"}, "the store's %s has another CA than the recorded cluster; "+
			"if its CA was rotated, run up first, and if it is another cluster, run %s", l.in.Name, forget)
	}
	return nodes.Refuse(nodes.Path{"name"}, "the store's %s has another CA than the recorded cluster, "+
		"and may be another cluster; restore the recorded one's state, or run %s, after which up adopts this one",
		l.in.Name, forget)
}

func (n *node) lastManifest() string {
	if n.req.Prior == nil {
		return ""
	}
	return text(n.req.Prior.Outputs.Data, "manifest")
}

// mustBeInCloud is true of a cluster that was healthy, if no deletion has begun since.
func (n *node) mustBeInCloud() bool {
	return n.memo.Stage == running && !n.memo.Deleting && n.lastManifest() != ""
}

// cloudResources lists what the cloud has of the stored cluster, and refuses if that
// is nothing although it was running. Accounts often share a state store, and kops
// would build the cluster again in the wrong one, or delete its keys and leave its
// machines.
func (n *node) cloudResources(ctx context.Context) ([]cloudResource, error) {
	found, err := n.store().previewDeletion(ctx)
	if err == nil && len(found) == 0 && n.mustBeInCloud() {
		err = nodes.Refuse(nil,
			"the cloud has nothing of %s, which was running: check that the credentials are those of its account, "+
				"or, if its resources are gone for good, run `orchestrate state forget %s`", n.in.Name, n.req.Node)
	}
	return found, err
}
