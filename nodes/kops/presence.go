package kops

import (
	"context"

	"github.com/orchestrate/orchestrate/nodes"
)

// lastManifest returns the manifest of a cluster that must be in the cloud: it was
// healthy, and no deletion has begun since. For any other it returns "".
func (s *session) lastManifest() string {
	if s.req.Prior == nil || s.memo.Stage != running || s.memo.Deleting {
		return ""
	}
	return text(s.req.Prior.Outputs.Data, "manifest")
}

// inCloud reports whether the cloud has anything of the store's cluster. It asks
// for the preview of a deletion, which kops can give for every cloud.
func (st store) inCloud(ctx context.Context) (bool, error) {
	out, err := st.run(ctx, "delete cluster", "--interval="+st.in.Validation.Interval)
	if err != nil {
		return false, err
	}
	found, err := parseDeletion(out)
	return found, unrecognised("delete cluster", err)
}

// checkAccount refuses credentials that lead to a cloud without the cluster. Accounts
// often share a state store, and kops would build the cluster again in the wrong
// one, or delete its keys and leave its machines.
func (s *session) checkAccount(ctx context.Context) error {
	if s.lastManifest() == "" {
		return nil
	}
	if found, err := s.real().inCloud(ctx); found || err != nil {
		return err
	}
	return nodes.Refuse(nil, "the cloud has nothing of %s, which was running: check that the credentials are those of its account, "+
		"or, if its resources are gone for good, run `orchestrate state forget %s`", s.in.Name, s.req.Node)
}

// checkNothingLeft refuses to take a cluster for deleted when only its state is gone.
func (s *session) checkNothingLeft(ctx context.Context) error {
	if s.lastManifest() == "" {
		return nil
	}
	last, err := parseManifest(s.lastManifest())
	if err != nil {
		return err
	}
	standIn, err := s.seed(last)
	if err != nil {
		return err
	}
	if found, err := standIn.inCloud(ctx); !found {
		return err
	}
	return nodes.Refuse(nodes.Path{"stateStore"}, "%s is gone from its state store, but the cloud still has its resources; "+
		"restore the store, or delete them yourself and run this again", s.in.Name)
}
