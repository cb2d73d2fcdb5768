package objects

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/nodes"
)

// dryRunPatience is how long planning waits for an admission webhook.
const dryRunPatience = 30 * time.Second

var immutable = regexp.MustCompile(`immutable|[Ff]orbidden: .*updates|may not (be )?change|cannot change roleRef`)

// undecodable matches faults in an object that the server reports as its own errors.
var undecodable = regexp.MustCompile(`failed to (create typed patch object|convert new object)`)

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
	return each(p.steps, func(_ int, st *step) error {
		if st.rejection == nil || redefined[st.ref.gvk().GroupKind()] != nil ||
			!isMalformed(st.rejection) && len(pending)+len(p.namespaces) > 0 {
			return nil
		}
		if kube.IsTransient(st.rejection) {
			patience, cancel := context.WithTimeout(ctx, dryRunPatience)
			defer cancel()
			st.rejection = kube.Retry(patience, p.set.Request, func() error { p.set.dryRun(ctx, st); return st.rejection })
		}
		return p.set.judge(st)
	})
}

func (s *Set) judge(st *step) error {
	switch err := st.rejection; {
	case err == nil:
		return nil
	case !isMalformed(err):
		return fmt.Errorf("%s: %w", st.ref, err)
	case st.live == nil || !isOnlyImmutable(err):
		return &nodes.Refusal{
			Field: st.wanted.Origin, Message: fmt.Sprintf("the cluster rejects %s: %s", st.ref, st.explain(err)),
			Provisional: !s.isBuiltIn(st.ref), // An upstream node may be about to change its CRD.
		}
	case s.Recreates == nil:
		return nodes.Refuse(st.wanted.Origin, "%s cannot be changed in place: %s; undo the change, or delete the object first", st.ref, st.explain(err))
	case !s.Recreates(st.wanted.Unstructured):
		return nodes.Refuse(st.wanted.Origin, "%s cannot be changed in place: %s; to have it deleted and made again, "+
			"give it the annotation %q: \"true\"", st.ref, st.explain(err), RecreateKey)
	}
	st.op, st.rejection = nodes.Recreate, nil
	return nil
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
	private := st.ref.isSecret() || len(st.wanted.Secret)+len(st.record.Secret) > 0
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

// Mask hides the objects' secret fields in a message. A template may have changed
// a secret into a text that nothing else knows to mask.
func Mask(message string, all ...*Object) string {
	var texts []string
	for _, object := range all {
		data.Leaves(nil, content(object.Unstructured, true), func(at nodes.Path, leaf any) {
			if text, _ := leaf.(string); len(text) >= redact.MinLength && slices.ContainsFunc(object.Secret, at.Overlaps) {
				quoted := strconv.Quote(text)
				texts = append(texts, text, quoted[1:len(quoted)-1])
			}
		})
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, "(secret)")
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

var quotedValue = regexp.MustCompile(`(?s)^Invalid value: ("(\\.|[^"\\])*"|.*[}\]]|[^ ]*): `)
