package kops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Await implements nodes.Driver.
func (driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	s, err := open(req)
	if err != nil {
		return nodes.Values{}, err
	}
	defer s.close()
	if plan == nil {
		return s.probe(ctx)
	}
	w, ok := plan.Private.(*work)
	if !ok {
		return nodes.Values{}, errors.New("the plan was not made by the kops driver")
	}
	s.memo = w.latest
	if err := s.awaitValid(ctx, nil); err != nil {
		return nodes.Values{}, err
	}
	if s.memo.IDs == nil {
		if s.memo.IDs, err = s.readIDs(ctx, w.desired); err != nil {
			return nodes.Values{}, err
		}
		if err := s.save(); err != nil {
			return nodes.Values{}, err
		}
	}
	return s.outputs(w.desired, w.extra)
}

func (s *session) probe(ctx context.Context) (nodes.Values, error) {
	m, err := s.real().mustRead(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	if m.keys, err = s.real().readKeys(ctx); err != nil {
		return nodes.Values{}, err
	}
	if _, err := s.writeKubeconfig(ctx); err != nil {
		return nodes.Values{}, err
	}
	if err := s.validate(ctx, nil); err != nil {
		return nodes.Values{}, err
	}
	stale, _, err := s.staleGroups(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	if groups := rollOrder(m, slices.Collect(maps.Keys(stale))); len(groups) > 0 {
		return nodes.Values{}, fmt.Errorf("still to be rolled: %s", strings.Join(groups, ", "))
	}
	var recorded nodes.Values
	if s.req.Prior != nil {
		recorded = s.req.Prior.Outputs
	}
	return s.outputs(m, pick(recorded, func(name string) bool { return !slices.Contains(outputNames(), name) }))
}

// awaitValid returns once validation has passed often enough in a row. Problems
// of the ignored groups do not count.
func (s *session) awaitValid(ctx context.Context, ignored []string) error {
	needed, passes := s.in.Validation.Count, 0
	pending := "no result yet"
	for {
		var unhealthy *failure
		switch err := s.validate(ctx, ignored); {
		case err == nil:
			passes++
			pending = fmt.Sprintf("passed %d of %d times in a row", passes, needed)
		case errors.As(err, &unhealthy):
			passes, pending = 0, unhealthy.reason
		case ctx.Err() == nil:
			return err
		}
		s.progress("validating: %s", pending)
		if passes >= needed {
			return nil
		}
		if err := s.pause(ctx); err != nil {
			return fmt.Errorf("validating the cluster (%s): %w", pending, err)
		}
	}
}

// validate looks once. The error is a *failure if the cluster is unhealthy or
// out of reach, either of which may pass.
func (s *session) validate(ctx context.Context, ignored []string) error {
	out, err := s.real().run(ctx, "validate cluster", s.apiFlags("--output=json")...)
	if err != nil && !failedWith(err, "cluster not yet healthy") {
		return err
	}
	problems, parseErr := parseValidation(out)
	if parseErr == nil && (err == nil) != (len(problems) == 0) {
		parseErr = errors.New("it disagrees with the exit status")
	}
	if parseErr != nil {
		return unrecognised("validate cluster", parseErr)
	}
	var messages []string
	for _, p := range problems {
		if !slices.Contains(ignored, p.InstanceGroup.Metadata.Name) {
			messages = append(messages, strings.Join(strings.Fields(p.Message), " "))
		}
	}
	if len(messages) == 0 {
		return nil
	}
	const shown = 3
	if messages = data.Union(messages); len(messages) > shown {
		messages = append(messages[:shown], fmt.Sprintf("and %d more", len(messages)-shown))
	}
	return &failure{"validate cluster", strings.Join(messages, "; "), err}
}
