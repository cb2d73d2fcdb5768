package conformance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/nodes"
)

// A testCase returns the promise that a kind broke. It takes the node in any state.
type testCase struct {
	name  string
	check func(context.Context, *node) error
}

func cases() []testCase {
	return []testCase{
		{"plans_write_nothing", plansWriteNothing},
		{"a_second_up_changes_nothing", secondUpChangesNothing},
		{"a_newer_memo_is_refused", newerMemoIsRefused},
		{"a_closed_port_is_not_gone", unreachableIsNotGone(closedPort)},
		{"rejected_credentials_are_not_gone", unreachableIsNotGone(rejectedCredentials)},
		{"a_gateways_404_is_not_gone", unreachableIsNotGone(notFound)},
		{"keeping_contacts_nothing", keepingContactsNothing},
		{"a_deletion_is_listed", deletionIsListed},
		{"the_record_alone_deletes", recordAloneDeletes},
		{"crashes_converge", crashesConverge},
		{"a_crashed_creation_is_deleted", crashedCreationIsDeleted},
	}
}

// ensureUp leaves the node healthy at edition 1.
func (n *node) ensureUp(ctx context.Context) error {
	if r := n.record; r == nil || r.unfinished || !cmp.Equal(r.inputs, n.editions[1]) {
		if err := n.up(ctx, 1, nil); err != nil {
			return err
		}
	}
	_, err := n.expect(ctx, 1)
	return err
}

// expect requires exactly the objects of an edition, or none if that is 0.
func (n *node) expect(ctx context.Context, edition int) (objects, error) {
	found, err := n.look(ctx)
	if err != nil {
		return nil, err
	}
	want, got := map[string]string{}, map[string]string{}
	if edition != 0 {
		want = n.want(edition)
	}
	for name, o := range found {
		got[name] = o.Value
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return nil, fmt.Errorf("what exists is not edition %d (-want +got):\n%s", edition, diff)
	}
	return found, nil
}

func (n *node) expectNoChange(ctx context.Context, edition int) error {
	plan, err := n.plan(ctx, n.request(edition))
	if err == nil && (plan.Action != nodes.None || len(plan.Changes) > 0) {
		err = fmt.Errorf("the plan after an up is %s: %+v", plan.Action, plan.Changes)
	}
	return err
}

// A snapshot holds all that a driver could write, but for its cache.
type snapshot struct {
	Objects objects
	Files   map[string]string
	Writes  []string
}

func (n *node) snapshot(ctx context.Context) (s snapshot, err error) {
	s.Files, s.Writes = map[string]string{}, n.gateway.writes()
	for _, dir := range []string{n.dir, n.storage} {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			s.Files[path] = string(content)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
	}
	s.Objects, err = n.look(ctx)
	return s, err
}

// readOnly fails if a function does, or if it writes anything.
func (n *node) readOnly(ctx context.Context, what string, run func() error) error {
	before, err := n.snapshot(ctx)
	if err != nil {
		return err
	}
	if err := run(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	after, err := n.snapshot(ctx)
	if diff := cmp.Diff(before, after); err == nil && diff != "" {
		err = fmt.Errorf("%s wrote (-before +after):\n%s", what, diff)
	}
	return err
}

func plansWriteNothing(ctx context.Context, n *node) error {
	plans := func(edition int, want nodes.Action) error {
		return n.readOnly(ctx, fmt.Sprintf("the plan to %s", want), func() error {
			plan, err := n.plan(ctx, n.request(edition))
			if err == nil && (plan.Action != want || len(plan.Changes) == 0) {
				err = fmt.Errorf("it is %s, with %d changes", plan.Action, len(plan.Changes))
			}
			return err
		})
	}
	if err := n.down(ctx, nil); err != nil {
		return err
	}
	if err := plans(1, nodes.Create); err != nil {
		return err
	}
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	if len(n.gateway.writes()) == 0 {
		return errors.New("the fixture's gateway did not see the node being made")
	}
	return plans(2, nodes.Update)
}

func secondUpChangesNothing(ctx context.Context, n *node) error {
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	outputs := n.record.outputs
	return n.readOnly(ctx, "a second up", func() error {
		if err := n.expectNoChange(ctx, 1); err != nil {
			return err
		}
		if err := n.up(ctx, 1, nil); err != nil {
			return err
		}
		if diff := cmp.Diff(outputs.Data, n.record.outputs.Data); diff != "" {
			return fmt.Errorf("the outputs changed (-before +after):\n%s", diff)
		}
		return n.probe(ctx, n.request(0))
	})
}

// allFail requires an error that accept likes from each method that looks at the
// recorded object, and leaves the record as a failed Delete does.
func (n *node) allFail(ctx context.Context, accept func(error) bool, except ...string) error {
	// An upstream write makes a driver readier to believe that its cluster is gone.
	request := func(edition int) *nodes.Request {
		req := n.request(edition)
		req.Rewritten = []string{"cluster", "dependsOn"}
		return req
	}
	results := map[string]error{"the probe": n.probe(ctx, request(0))}
	_, results["Plan"] = n.plan(ctx, request(1))
	_, results["PlanDelete"] = n.planDelete(ctx, request(0))
	results["Delete"] = n.delete(ctx, request(0), nil)
	var errs []error
	for _, method := range slices.Sorted(maps.Keys(results)) {
		switch err := results[method]; {
		case err == nil && slices.Contains(except, method):
		case err == nil:
			errs = append(errs, fmt.Errorf("%s succeeded", method))
		case errors.Is(err, context.DeadlineExceeded) || !accept(err):
			errs = append(errs, fmt.Errorf("%s gave the wrong error: %w", method, err))
		}
	}
	return errors.Join(errs...)
}

func newerMemoIsRefused(ctx context.Context, n *node) error {
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	current := n.record
	defer func() { n.record = current }()
	n.record = new(*current)
	n.record.memo = json.RawMessage(`{"version": 1000, "cluster": ["a shape that no release knows"]}`)
	return n.readOnly(ctx, "with a newer memo", func() error {
		return n.allFail(ctx, func(err error) bool {
			return errors.As(err, new(*nodes.Refusal)) && strings.Contains(err.Error(), "newer")
		})
	})
}

func unreachableIsNotGone(o outage) func(context.Context, *node) error {
	return func(ctx context.Context, n *node) error {
		if err := n.ensureUp(ctx); err != nil {
			return err
		}
		current := n.record
		defer func() { n.record = current }()
		return n.readOnly(ctx, "in an outage", func() error {
			err := n.gateway.during(o, func() error { return n.allFail(ctx, func(error) bool { return true }, n.offline...) })
			if err == nil && string(n.record.memo) != string(current.memo) {
				err = fmt.Errorf("the memo %s became %s", current.memo, n.record.memo)
			}
			return err
		})
	}
}

func keepingContactsNothing(ctx context.Context, n *node) error {
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	req, before := n.request(0), n.gateway.requests()
	req.OnDelete = nodes.Keep
	plan, err := n.planDelete(ctx, req)
	switch {
	case err != nil:
		return err
	case n.gateway.requests() != before:
		return errors.New("PlanDelete contacted the server of a node that is kept")
	case len(destroyedBy(plan)) > 0:
		return fmt.Errorf("PlanDelete would destroy %v of a node that is kept", destroyedBy(plan))
	}
	return nil
}

func destroyedBy(plan *nodes.Plan) []string {
	var paths []string
	for _, change := range plan.Changes {
		if change.Destructive {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// deletionIsListed leaves it to recordAloneDeletes to show that all these objects go.
func deletionIsListed(ctx context.Context, n *node) error {
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	var first, second *nodes.Plan
	err := n.readOnly(ctx, "PlanDelete", func() (err error) {
		if first, err = n.planDelete(ctx, n.request(0)); err == nil {
			second, err = n.planDelete(ctx, n.request(0))
		}
		return err
	})
	if err != nil {
		return err
	}
	if diff := cmp.Diff(first.Changes, second.Changes); diff != "" {
		return fmt.Errorf("two calls of PlanDelete differ:\n%s", diff)
	}
	live, err := n.look(ctx)
	return errors.Join(err, compareListing(first.Changes, live))
}

func compareListing(changes []nodes.Change, live objects) error {
	implied := map[string]bool{}
	for path, o := range live {
		if o.Parts == nil {
			implied[path] = o.Implied
		}
		for _, part := range o.Parts {
			implied[part] = o.Implied
		}
	}
	var errs []error
	for _, change := range changes {
		if change.Op != nodes.Remove || !change.Destructive && change.Detail == "" {
			errs = append(errs, fmt.Errorf("PlanDelete lists %+v, which neither goes nor says why it stays", change))
		}
		if !change.Destructive {
			continue
		}
		before := len(implied)
		delete(implied, change.Path)
		if delete(implied, change.Address); len(implied) == before {
			errs = append(errs, fmt.Errorf("PlanDelete lists %s, which does not exist", change.Path))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(implied)) {
		if !implied[path] {
			errs = append(errs, fmt.Errorf("PlanDelete does not list %s", path))
		}
	}
	return errors.Join(errs...)
}

// recordAloneDeletes deletes twice with the record of the healthy node, as happens
// when an older state is put back.
func recordAloneDeletes(ctx context.Context, n *node) (err error) {
	if err := n.ensureUp(ctx); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(n.dir), os.RemoveAll(n.cache), os.Mkdir(n.dir, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.restoreFiles()) }()
	healthy := n.record
	for _, when := range []string{"without the user's files", "when all is gone already"} {
		n.record = healthy
		if _, err := n.planDelete(ctx, n.request(0)); err != nil {
			return fmt.Errorf("%s: PlanDelete: %w", when, err)
		}
		if err := n.down(ctx, nil); err != nil {
			return fmt.Errorf("%s: %w", when, err)
		}
		if _, err := n.expect(ctx, 0); err != nil {
			return fmt.Errorf("%s: %w", when, err)
		}
	}
	return nil
}
