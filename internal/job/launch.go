package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// launch makes a Job, and returns a session once its worker answers.
func (r *Runner) launch(ctx context.Context, at *site, node *nodes.Request) (_ *session, err error) {
	if at.change(func() { err = at.refusal }); err != nil {
		return nil, err
	}
	if r.lock != "" {
		at.swept.Do(func() { r.sweep(ctx, at, node) })
	}
	job := at.manifest(purpose{environment: r.Env.Name, node: node.Node, id: node.ID, labels: r.labels(), version: r.version})
	at.change(func() { at.names[job.Name] = true })
	s := &session{handle: at.handle(job.Namespace, job.Name), site: at, masker: r.Masker, log: r.Logs.Of(node.ID)}
	defer func() {
		if err == nil {
			return
		}
		s.close(ctx)
		if refusal, refused := errors.AsType[*nodes.Refusal](err); refused && !refusal.Provisional {
			at.change(func() { at.refusal = err })
		}
	}()
	if err := createWithinQuota(ctx, at, node, job); err != nil {
		return nil, err
	}
	if err := r.awaitPod(ctx, s, node); err != nil {
		return nil, err
	}
	at.change(func() { at.running++ })
	s.counted = true
	ended, err := s.connect(ctx)
	switch {
	case err != nil:
		return nil, err
	case ended != nil:
		return nil, explainEarlyEnd(ended, r.version)
	}
	return s, nil
}

func (r *Runner) labels() map[string]string {
	labels := map[string]string{kube.ManagedByKey: kube.Manager, environmentLabel: r.environment}
	if r.lock != "" {
		labels[lockLabel] = r.lock
	}
	return labels
}

func newLockID() string { return strings.ToLower(rand.Text()) }

// unready refuses a runner that lacks something which an upstream node may be about to make.
func unready(at nodes.Path, format string, args ...any) error {
	return &nodes.Refusal{Field: at, Message: fmt.Sprintf(format, args...), Provisional: true}
}

// errNoRoom is for a quota on the number of Jobs.
var errNoRoom = errors.New("its Job cannot be made yet")

// createWithinQuota waits for room, as a pod would.
func createWithinQuota(ctx context.Context, at *site, node *nodes.Request, job *batchv1.Job) error {
	began := time.Now()
	for first := true; ; first = false {
		err := create(ctx, at, node, job)
		switch {
		case !errors.Is(err, errNoRoom):
			return err
		case at.overdue(began):
			return nodes.Refuse(field(), "after %s (runner.startTimeout), %v", at.StartTimeout, err)
		case first && node.Progress != nil:
			node.Progress("waiting for room in the namespace's quota of Jobs")
		}
		if !await.Sleep(ctx, time.Second) {
			return err
		}
	}
}

func create(ctx context.Context, at *site, node *nodes.Request, job *batchv1.Job) error {
	attempt := func() error {
		_, err := at.cluster.Typed.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{})
		return err
	}
	err := attempt()
	if kube.IsTransient(err) && answers(err) {
		err = kube.Retry(ctx, node, attempt)
	}
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsNotFound(err):
		return unready(field("namespace"), "the runner's cluster has no namespace %s; make it, as deploy/runner/rbac.yaml does", job.Namespace)
	case apierrors.IsConflict(err), apierrors.IsForbidden(err) && mayGetRoom(err.Error()):
		return fmt.Errorf("%w: %w", errNoRoom, err)
	case apierrors.IsForbidden(err):
		return unready(field(), "its Job cannot be made: %v; deploy/runner/rbac.yaml has what is needed", err)
	case apierrors.IsInvalid(err):
		return nodes.Refuse(field(), "its Job cannot be made: %v", err)
	}
	return fmt.Errorf("making its Job: %w", err)
}

// answers reports whether an error is the API server's. A cluster that is not there is not waited for.
func answers(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

// awaitPod returns once the worker's container is running, or has ended.
func (r *Runner) awaitPod(ctx context.Context, s *session, node *nodes.Request) error {
	began := time.Now()
	explain := s.site.explainer(s.handle)
	watch := kube.Watch{Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Namespace: s.namespace, Labels: map[string]string{batchv1.JobNameLabel: s.name}}
	return s.cluster.WaitForPods(ctx, node, []kube.Watch{watch}, explain, func(ctx context.Context) (string, error) {
		pod, err := s.cachedPod(ctx)
		switch {
		case apierrors.IsForbidden(err):
			return "", unready(field(), "%v; deploy/runner/rbac.yaml has what is needed", err)
		case err != nil:
			return "", err
		case pod != nil && (hasEnded(pod) || stateOf(pod).Running != nil):
			return "", nil
		case pod != nil:
			err = hopeless(pod)
		case time.Since(began) > time.Second:
			err = refuseUnmade(explain(ctx))
		}
		if err == nil && s.site.overdue(began) {
			why := because(s.cluster.ExplainJob(ctx, s.namespace, s.name))
			err = nodes.Refuse(field(), "its pod has not started in %s (runner.startTimeout)%s", s.site.StartTimeout, why)
		}
		return "its pod", err
	})
}

// mayGetRoom reports whether what turned an object down is a quota that is full, or not counted yet.
func mayGetRoom(why string) bool {
	return strings.Contains(why, "exceeded quota") || strings.Contains(why, "status unknown for quota")
}

// refuseUnmade explains a pod that the cluster will not admit.
func refuseUnmade(reasons []kube.Reason) error {
	if why := because(reasons); strings.Contains(why, "is invalid") || strings.Contains(why, "forbidden") && !mayGetRoom(why) {
		return unready(field(), "its pod cannot be made%s", why)
	}
	return nil
}

func because(reasons []kube.Reason) (text string) {
	for _, reason := range reasons {
		text += ": " + reason.Text
	}
	return text
}
