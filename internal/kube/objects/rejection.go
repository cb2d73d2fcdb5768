package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// dryRunTimeout is how long planning waits for an admission webhook.
const dryRunTimeout = 30 * time.Second

var immutable = regexp.MustCompile(`immutable|[Ff]orbidden: .*updates|may not (be )?change|cannot change roleRef`)

// undecodable matches faults in an object that the server reports as its own errors.
var undecodable = regexp.MustCompile(`failed to (create typed patch object|convert new object)`)

var unknownField = regexp.MustCompile(`unknown field "[^"]*"`)

func unknownFields(err error) []string {
	if err == nil {
		return nil
	}
	_, list, _ := strings.Cut(err.Error(), "strict decoding error: ")
	return unknownField.FindAllString(list, -1)
}

// judgeRejections decides what each failed dry run means. An object cannot be
// tried until what it needs exists, so a failure is excused if this same plan
// may be what mends it.
func (p *Plan) judgeRejections(ctx context.Context, first *Plan) error {
	steps := p.steps
	if first != nil {
		steps = slices.Concat(first.steps, steps)
	}
	var pending []*Object
	for _, st := range steps {
		if st.op != "" && st.rejection == nil {
			pending = append(pending, st.wanted)
		}
	}
	redefined := definitions(pending)
	warnings := make([]string, len(p.steps))
	err := each(p.steps, func(i int, st *step) error {
		switch {
		case st.dropped != nil && redefined[st.ref.GVK().GroupKind()] != nil:
			st.op, st.result, st.rejection, st.redefined = cmp.Or(st.op, nodes.Modify), nil, st.dropped, true
			return nil
		case st.dropped != nil && st.rejection == nil && !st.asRecorded():
			warnings[i] = fmt.Sprintf("the cluster drops a part of %s: %s",
				shown(st.ref, st.wanted.Secret), Mask(strings.Join(unknownFields(st.dropped), ", "), st.wanted))
			return nil
		case st.rejection == nil || redefined[st.ref.GVK().GroupKind()] != nil:
			return nil
		case p.set.Mendable && isMalformed(st.rejection):
			warnings[i] = fmt.Sprintf("the cluster rejects %s now, so the revision fails unless a hook mends that: %s",
				shown(st.ref, st.wanted.Secret), st.explain(st.rejection))
			return nil
		case p.set.Mendable, !isMalformed(st.rejection) && !isDenied(st) && len(pending)+len(p.namespaces) > 0:
			return nil
		}
		if kube.IsTransient(st.rejection) {
			limited, cancel := context.WithTimeout(ctx, dryRunTimeout)
			defer cancel()
			st.rejection = kube.Retry(limited, p.set.Request, func() error {
				p.set.dryRun(ctx, st)
				return st.rejection
			})
		}
		return p.set.judge(ctx, st, len(pending)+len(p.namespaces) > 0)
	})
	p.warnings = append(p.warnings, slices.DeleteFunc(warnings, func(text string) bool { return text == "" })...)
	return err
}

// judge is told whether something else is to be written, which may end a denial.
func (s *Set) judge(ctx context.Context, st *step, othersPending bool) error {
	err := st.rejection
	if err == nil {
		return nil
	}
	recreates := s.Recreates != nil && s.Recreates(st.wanted.Unstructured)
	fixed := st.live != nil && (isOnlyImmutable(err) || (isMalformed(err) || isDenied(st)) && s.wouldCreate(ctx, st))
	switch {
	case fixed && recreates:
	case !isMalformed(err) && isDenied(st) && othersPending:
		return nil
	case !isMalformed(err) && !fixed:
		return fmt.Errorf("%s: %w", st.ref, err)
	case !fixed:
		return &nodes.Refusal{
			Field: st.wanted.Origin, Message: fmt.Sprintf("the cluster rejects %s: %s", st.ref, st.explain(err)),
			Provisional: !s.Cluster.IsBuiltIn(st.ref), // An upstream node may be about to change its CRD.
		}
	case s.Recreates == nil:
		return nodes.Refuse(st.wanted.Origin, "%s cannot be changed in place: %s; undo the change, or delete the object first", st.ref, st.explain(err))
	default:
		return nodes.Refuse(st.wanted.Origin, "%s cannot be changed in place: %s; to have it deleted and made again, "+
			"give it the annotation %q: \"true\"", st.ref, st.explain(err), RecreateKey)
	}
	st.op, st.rejection = nodes.Recreate, nil
	return nil
}

// isDenied reports whether an admission webhook or policy refused to change a live object.
func isDenied(st *step) bool { return st.live != nil && denial.MatchString(st.rejection.Error()) }

var denial = regexp.MustCompile(`denied (the )?request`)

// wouldCreate reports whether the cluster would take an object if the live one were gone.
// The server looks for the name last, after validation and admission.
func (s *Set) wouldCreate(ctx context.Context, st *step) bool {
	_, err := request{set: s, step: st, clientSide: true}.send(ctx, true)
	return err == nil || apierrors.IsAlreadyExists(err)
}

// isMalformed reports whether the server found fault with the object itself.
func isMalformed(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || undecodable.MatchString(err.Error())
}

// isOnlyImmutable reports whether the object would be valid if it were new.
// Otherwise deleting the old one would leave nothing.
func isOnlyImmutable(err error) bool {
	causes := causesOf(err)
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		return !immutable.MatchString(quotedValue.ReplaceAllString(cause.Message, ""))
	})
}

func causesOf(err error) []metav1.StatusCause {
	if status := new(apierrors.StatusError); errors.As(err, &status) && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// RecreateKey is the annotation that errors suggest for a Set with Recreates.
const RecreateKey = "orchestrate/recreate"

// explain gives the server's reason. The server quotes the values at fault, up
// to a whole pod template, so those are left out if they are long or may be secret.
func (st *step) explain(err error) string {
	if len(causesOf(err)) == 0 {
		return Mask(err.Error(), st.wanted)
	}
	private := st.ref.IsSecret() || len(st.wanted.Secret)+len(st.entry.Secret) > 0
	var causes []string
	for _, cause := range causesOf(err) {
		message := cause.Message
		if strings.HasPrefix(message, "Invalid value: ") && (private || len(message) > 400) {
			message = quotedValue.ReplaceAllString(message, "Invalid value: ")
		}
		message, _, _ = strings.Cut(message, "\n") // A diff of the two objects follows.
		causes = append(causes, cause.Field+": "+message)
	}
	return Mask(strings.Join(causes, "; "), st.wanted)
}

var quotedValue = regexp.MustCompile(`(?s)^Invalid value: ("(\\.|[^"\\])*"|.*[}\]]|[^ ]*): `)
