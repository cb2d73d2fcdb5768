package conformance_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

// broken is a real driver with one fault.
type broken struct {
	nodes.Driver
	fault string
}

func (b broken) Plan(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if b.fault == "ignores-a-newer-memo" {
		req.Prior = nil
	}
	plan, err := b.Driver.Plan(ctx, req)
	switch {
	case err != nil:
	case b.fault == "never-settles" && plan.Action == nodes.None:
		plan.Action = nodes.Update
	case b.fault == "writes-in-plan":
		req.Save = func(json.RawMessage) error { return nil }
		err = b.Driver.Apply(ctx, req, plan)
	case b.fault == "records-late":
		plan.Memo = nil
	}
	return plan, err
}

func (b broken) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	switch {
	case b.fault == "never-resumes" && req.Prior != nil && req.Prior.Unfinished:
		return nil
	case b.fault == "ignores-a-failed-save":
		_ = req.Save(plan.Memo)
	}
	return b.Driver.Apply(ctx, req, plan)
}

func (b broken) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if b.fault == "never-resumes" {
		return nodes.Values{}, nil
	}
	return b.Driver.Await(ctx, req, plan)
}

func (b broken) PlanDelete(ctx context.Context, req *nodes.Request) (*nodes.Plan, error) {
	plan, err := b.Driver.(nodes.DeletePlanner).PlanDelete(ctx, req)
	if err == nil && b.fault == "lists-too-little" {
		plan.Changes = plan.Changes[1:]
	}
	return plan, err
}

func (b broken) Delete(ctx context.Context, req *nodes.Request) error {
	if _, err := os.Stat(filepath.Join(req.Dir, "env.cue")); err != nil && b.fault == "needs-the-files" {
		return nil
	}
	if err := b.Driver.Delete(ctx, req); b.fault != "reads-an-error-as-gone" {
		return err
	}
	return nil
}

func brokenDriversFail(t *testing.T, shared *servers) {
	t.Parallel()
	for _, c := range []struct{ fault, failingCase, complaint string }{
		{"writes-in-plan", "plans_write_nothing", "the plan to create wrote"},
		{"never-settles", "a_second_up_changes_nothing", "the plan after an up is update"},
		{"ignores-a-newer-memo", "a_newer_memo_is_refused", "Plan succeeded"},
		{"reads-an-error-as-gone", "a_gateways_404_is_not_gone", "Delete succeeded"},
		{"lists-too-little", "a_deletion_is_listed", "PlanDelete does not list"},
		{"needs-the-files", "the_record_alone_deletes", "what exists is not edition 0"},
		{"never-resumes", "crashes_converge", "with a crash before its first step"},
		{"ignores-a-failed-save", "crashes_converge", "went on writing after a Save failed"},
		{"records-late", "a_crashed_creation_is_deleted", "what exists is not edition 0"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			n := newNode(t, "kubernetes", objectsIn(t, shared, c.fault))
			n.wrap = func(driver nodes.Driver) nodes.Driver { return broken{driver, c.fault} }
			i := slices.IndexFunc(cases(), func(other testCase) bool { return other.name == c.failingCase })
			if err := cases()[i].check(t.Context(), n); err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("%s gave %v, want a complaint with %q", c.failingCase, err, c.complaint)
			}
		})
	}
}
