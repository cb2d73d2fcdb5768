package kops

import (
	"context"
	"errors"
	"os"

	"github.com/orchestrate/orchestrate/nodes"
)

// Delete implements nodes.Driver. It needs none of the user's files: the spec
// is in the state store, and the overlay in the record.
func (driver) Delete(ctx context.Context, req *nodes.Request) error {
	s, err := openToWrite(ctx, req)
	if err != nil {
		return err
	}
	defer s.close()
	if s.memo.recorded() {
		s.in.Name, s.in.StateStore, s.in.Target = s.memo.Name, s.memo.Store, s.memo.Target
	}
	stored, err := s.real().read(ctx)
	if err != nil {
		return err
	}
	switch {
	case stored != nil:
		err = s.deleteStored(ctx)
	case s.hasTerraformResources():
		err = errors.New("the cluster is gone from its state store, without which what Terraform made for it cannot be destroyed; " +
			"restore the store, or delete those resources yourself and run `orchestrate state forget`")
	default:
		err = s.checkNothingLeft(ctx)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(s.accessDir())
}

func (s *session) hasTerraformResources() bool {
	return s.memo.Terraform != nil && s.memo.Stage != destroyed
}

func (s *session) deleteStored(ctx context.Context) error {
	if err := s.checkNotNamesake(ctx); err != nil {
		return err
	}
	if err := s.checkAccount(ctx); err != nil {
		return err
	}
	s.memo.Deleting = true
	if err := s.save(); err != nil {
		return err
	}
	if s.hasTerraformResources() {
		if err := s.destroyTerraform(ctx); err != nil {
			return err
		}
	}
	s.progress("deleting the cluster")
	_, err := s.real().run(ctx, "delete cluster", "--yes", "--interval="+s.in.Validation.Interval)
	return err
}

// checkNotNamesake refuses to delete a cluster that has taken the recorded one's
// place. A half-deleted one may give no kubeconfig, and must stay deletable.
func (s *session) checkNotNamesake(ctx context.Context) error {
	if s.memo.Authority == "" {
		return nil
	}
	authority, err := s.writeKubeconfig(ctx)
	if err == nil && authority != s.memo.Authority {
		return nodes.Refuse(nodes.Path{"name"}, "the store's %s has another CA than the recorded cluster; "+
			"if its CA was rotated, run up first, and if it is another cluster, run `orchestrate state forget`", s.in.Name)
	}
	return nil
}
