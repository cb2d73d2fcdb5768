package identity_test

import (
	"errors"
	"testing"

	"github.com/orchestrate/orchestrate/internal/identity"
)

func TestJudge(t *testing.T) {
	timeout := errors.New("timeout")
	var (
		ours, other    = identity.Found("u1"), identity.Found("u2")
		absent, failed = identity.Absent(), identity.Failed(timeout)
	)
	for name, c := range map[string]struct {
		named   identity.Answer
		old     *identity.Answer
		rebuilt bool
		want    identity.Verdict
		err     error
	}{
		"in place":                         {named: ours, want: identity.Same},
		"in place after a write":           {named: ours, rebuilt: true, want: identity.Same},
		"at a new address":                 {named: ours, old: &failed, want: identity.Same},
		"deleted":                          {named: absent, want: identity.Gone},
		"rebuilt":                          {named: other, rebuilt: true, want: identity.Gone},
		"swapped":                          {named: other, err: identity.ErrSwapped},
		"unreachable":                      {named: failed, err: timeout},
		"unreachable after a write":        {named: failed, rebuilt: true, err: timeout},
		"the new address is unreachable":   {named: failed, old: &ours, err: timeout},
		"left behind":                      {named: other, old: &ours, want: identity.Moved},
		"left behind after a write":        {named: other, old: &ours, rebuilt: true, want: identity.Moved},
		"left behind for an empty address": {named: absent, old: &ours, want: identity.Moved},
		"the old address is unreachable":   {named: other, old: &failed, rebuilt: true, err: timeout},
		"only the new address is empty":    {named: absent, old: &failed, err: timeout},
		"the old address is empty":         {named: other, old: &absent, want: identity.Gone},
		"the old address was rebuilt":      {named: other, old: &other, rebuilt: true, want: identity.Gone},
		"the old address was swapped":      {named: other, old: &other, err: identity.ErrSwapped},
	} {
		evidence := identity.Evidence{Recorded: "u1", Named: c.named, Rebuilt: c.rebuilt}
		if c.old != nil {
			evidence.AskRecorded = func() identity.Answer { return *c.old }
		}
		if got, err := identity.Judge(evidence); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %v, %v; want %v, %v", name, got, err, c.want, c.err)
		}
	}
}

func TestWithoutARecordedIDWhateverIsFoundIsTheSame(t *testing.T) {
	if got, err := identity.Judge(identity.Evidence{Named: identity.Found("any")}); got != identity.Same {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNoAnswerIsUnknown(t *testing.T) {
	for _, answer := range []identity.Answer{{}, identity.Failed(nil)} {
		got, err := identity.Judge(identity.Evidence{Recorded: "u1", Named: answer, Rebuilt: true})
		if got != identity.Unknown || err == nil {
			t.Errorf("got %v, %v", got, err)
		}
	}
}
