package kudo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	kudolabels "github.com/kudobuilder/kudo/pkg/util/kudo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// labelsKey is the annotation that lists the labels which came from the file.
	labelsKey        = "orchestrate/labels"
	cleanupFinalizer = "kudo.dev.instance.cleanup"
)

var errNoWebhook = errors.New("KUDO's admission webhook is not registered, so no plan would run: install KUDO with a kudo-controller node")

// An applier takes the steps of a plan.
type applier struct {
	*node
	// later are the steps after the one that is being taken.
	later []step
}

// Apply makes the writes in order. The last one's run is left to Await.
func (d *driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, w, err := d.resume(req, plan)
	if err != nil {
		return err
	}
	if err := n.cluster.Confirm(ctx, req, n.memo.Cluster); err != nil {
		return err
	}
	defer func() { w.latest = n.memo }()
	for i, s := range w.steps {
		a := applier{n, w.steps[i+1:]}
		if err := a.take(ctx, w, s); err != nil {
			return n.explain(ctx, err)
		}
		if s.plan == "" || len(a.later) == 0 {
			continue
		}
		taken := run{Instance: a.subject(s), Plan: s.plan}
		watcher := &watcher{node: n, work: w, only: &taken, later: a.later}
		if err := n.wait(ctx, watcher.look); err != nil {
			return n.explain(ctx, err)
		}
	}
	return nil
}

// resume returns the node as Plan, or the Apply after it, left it.
func (d *driver) resume(req *nodes.Request, plan *nodes.Plan) (*node, *work, error) {
	n, err := d.node(req)
	if err != nil {
		return nil, nil, err
	}
	w, err := kind.Private[work](plan)
	if err != nil {
		return nil, nil, err
	}
	n.memo = w.latest
	n.cluster, err = d.Pool.Connect(req)
	return n, w, err
}

// subject names the Instance that a step writes to.
func (n *node) subject(s step) string {
	if s.rerun != nil {
		return s.rerun.Instance
	}
	return n.memo.Name
}

// take waits until the Instance can be written to, and writes.
func (n applier) take(ctx context.Context, w *work, s step) error {
	var late, unregistered graceTimer
	return n.wait(ctx, func(ctx context.Context) (pending string, err error) {
		err = kube.Retry(ctx, n.req, func() error {
			for {
				if pending, err = n.attempt(ctx, w, s, &late); !raced(err) {
					return err
				}
			}
		})
		// The API server takes a moment to notice a webhook that was just registered.
		if unregistered.waiting(errors.Is(err, errNoWebhook)) {
			return "KUDO's admission webhook", nil
		}
		return pending, err
	})
}

func (n applier) attempt(ctx context.Context, w *work, s step, late *graceTimer) (pending string, err error) {
	live, err := n.instances().get(ctx, n.subject(s))
	if err != nil {
		return "", err
	}
	if live != nil && live.IsDeleting() && s.create {
		return deletionProgress(live)
	}
	if err := n.checkSubject(live, s); err != nil {
		return "", err
	}
	if live == nil && n.subject(s) != n.memo.Name {
		return "", nil // An earlier step removed this child.
	}
	if live == nil {
		live = &kudoapi.Instance{ObjectMeta: metav1.ObjectMeta{Name: n.memo.Name}}
	}
	next, starts := n.next(live, w, s)
	if live.UID != "" && (starts || !equality.Semantic.DeepEqual(live, next)) {
		if pending, err := n.obstacle(ctx, live, w, s, late); pending != "" || err != nil {
			return pending, err
		}
	}
	inUse := &n.catalog().inUse
	inUse.RLock()
	defer inUse.RUnlock()
	if err := n.catalog().install(ctx, w.packages); err != nil {
		return "", err
	}
	if starts {
		if err := n.oweResumptions(ctx, s); err != nil {
			return "", err
		}
		return "", n.start(ctx, live, next, s.plan)
	}
	if !equality.Semantic.DeepEqual(live, next) {
		_, err = n.instances().write(ctx, next)
	}
	return "", err
}

// oweResumptions discounts, before a child's run starts, what its ancestors have run so far.
func (n applier) oweResumptions(ctx context.Context, taken step) error {
	for _, s := range n.later {
		if !s.resumes || n.subject(taken) == n.memo.Name || n.subject(taken) == s.rerun.Instance {
			continue
		}
		ancestor, err := n.instances().get(ctx, s.rerun.Instance)
		if err != nil {
			return err
		}
		if ancestor != nil {
			n.renew(ancestor, s.plan)
		}
	}
	return nil
}

// renew records a plan's next run in place of the one that is owed.
func (n *node) renew(instance *kudoapi.Instance, plan string) run {
	r := nextRun(instance, plan)
	r.Requested = n.memo.owed(r).Requested
	n.memo.owe(r)
	return r
}

// checkSubject fails if the Instance is not the one for which the step was planned.
func (n applier) checkSubject(live *kudoapi.Instance, s step) error {
	if n.subject(s) != n.memo.Name || live == nil && s.create {
		return nil
	}
	if !s.create {
		return n.checkSame(live)
	}
	// The response to our own creation may have been lost.
	ours, err := kube.OwnerOf(n.req).Owns(live, n.title())
	if err == nil && (!ours || live.Spec.OperatorVersion.Name != s.version) {
		err = fmt.Errorf("%s already exists, as an Instance of %s; plan again", n.title(), live.Spec.OperatorVersion.Name)
	}
	return err
}

func (n *node) checkSame(live *kudoapi.Instance) error {
	switch {
	case live == nil:
		return fmt.Errorf("%s is gone from the cluster; `up` creates it again", n.title())
	case live.IsDeleting():
		return fmt.Errorf("%s is being deleted; `up` creates it again", n.title())
	case n.memo.UID != "" && n.memo.UID != string(live.UID):
		return fmt.Errorf("%s was replaced by someone else; plan again", n.title())
	}
	return nil
}

// next returns the Instance after a step, and whether writing it starts a run.
func (n applier) next(live *kudoapi.Instance, w *work, s step) (next *kudoapi.Instance, starts bool) {
	next = live.DeepCopy()
	if live.Name == n.memo.Name {
		n.mark(next, w.root().Name())
	}
	starts = s.edit(&next.Spec) && s.plan != ""
	if live.Name == n.memo.Name && next.Spec.OperatorVersion.Name == n.memo.OperatorVersion {
		// KUDO settles the finalizer only on creation, whatever later versions hold.
		if _, ok := w.root().Spec.Plans[kudoapi.CleanupPlanName]; ok {
			next.TryAddFinalizer()
		} else {
			next.Finalizers = slices.DeleteFunc(next.Finalizers, func(name string) bool { return name == cleanupFinalizer })
		}
	}
	if s.rerun != nil && n.memo.owed(*s.rerun).state(live) != complete {
		next.Spec.PlanExecution, starts = trigger(s.plan), true
	}
	return next, starts
}

// trigger asks for a plan directly. Only a new UID restarts one that is running.
func trigger(plan string) kudoapi.PlanExecution {
	return kudoapi.PlanExecution{PlanName: plan, UID: uuid.NewUUID(), Status: kudoapi.ExecutionNeverRun}
}

// mark gives an Instance the node's labels, and drops those that left the file.
func (n *node) mark(instance *kudoapi.Instance, operator string) {
	for _, key := range userLabels(instance) {
		delete(instance.Labels, key)
	}
	kube.OwnerOf(n.req).Mark(instance)
	maps.Copy(instance.Labels, n.inputs.Labels)
	instance.Labels[kudolabels.OperatorLabel] = operator
	delete(instance.Annotations, labelsKey)
	if len(n.inputs.Labels) > 0 {
		instance.Annotations[labelsKey] = strings.Join(slices.Sorted(maps.Keys(n.inputs.Labels)), " ")
	}
}

func userLabels(instance *kudoapi.Instance) []string {
	return strings.Fields(instance.Annotations[labelsKey])
}

// obstacle says why an Instance must not be written to yet. A write restarts a
// running plan, which few operators survive, or loses a plan's final status.
func (n applier) obstacle(
	ctx context.Context, live *kudoapi.Instance, w *work, s step, late *graceTimer,
) (string, error) {
	active := live.Spec.PlanExecution
	unreported := active.PlanName == "" && (n.memo.latestRun(live).state(live) == missing ||
		slices.ContainsFunc(n.memo.Runs, func(r run) bool { return r.Instance == live.Name && r.UID != "" && r.state(live) == missing }))
	if late.waiting(unreported) {
		return "the final status of the last plan", nil
	}
	if active.PlanName == "" {
		return "", nil
	}
	if s.plan != "" && s.version == "" && n.isStuck(ctx, live) {
		if active.PlanName == s.plan {
			return "", nil
		}
		// KUDO reads the templates on every pass, so an edit may free the plan.
		if err := n.catalog().install(ctx, w.packages); err != nil {
			return "", err
		}
	}
	return "the earlier " + activity(live), nil
}

// isStuck reports whether a run shows no sign of ending, so that the only way to
// deliver a remedy is to restart it.
func (n applier) isStuck(ctx context.Context, live *kudoapi.Instance) bool {
	if n.memo.Stalled == string(live.Spec.PlanExecution.UID) {
		return true
	}
	pods, err := n.cluster.Typed.CoreV1().Pods(live.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector(live.Name)})
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && slices.Contains([]string{"CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName"}, c.State.Waiting.Reason)
		})
	})
}

// start makes a write that starts a run, and records the run on both sides of it.
func (n *node) start(ctx context.Context, live, next *kudoapi.Instance, plan string) error {
	// Without the webhook a write succeeds and does nothing, so try a dry run first.
	tried, err := n.instances().write(ctx, next, metav1.DryRunAll)
	if err != nil {
		return err
	}
	switch started := tried.Spec.PlanExecution; {
	case started.UID == next.Spec.PlanExecution.UID:
		return errNoWebhook
	case started.PlanName != plan:
		return fmt.Errorf("KUDO would run plan %q and not %q, so the Instance has changed since it was planned; plan again", started.PlanName, plan)
	}
	members, err := n.family(ctx)
	if err != nil {
		return err
	}
	n.memo.EarlierFailures = members.failures()
	r := n.renew(live, plan)
	if err := n.save(); err != nil {
		return err
	}
	written, err := n.instances().write(ctx, next)
	if err != nil {
		return err
	}
	r.UID = string(written.Spec.PlanExecution.UID)
	n.memo.owe(r)
	if written.Name == n.memo.Name {
		n.memo.UID = string(written.UID)
	}
	n.req.Progress("started plan " + plan)
	return n.save()
}
