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
	appsv1 "k8s.io/api/apps/v1"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Await waits for the recorded runs to complete and the workloads to be ready.
func (d *driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan == nil {
		return d.probe(ctx, req)
	}
	n, w, err := d.resume(req, plan)
	if err != nil {
		return nodes.Values{}, err
	}
	watcher := &watcher{node: n, work: w}
	if err := n.wait(ctx, watcher.look); err != nil {
		return nodes.Values{}, n.explain(ctx, err)
	}
	if err := n.closeRequests(); err != nil {
		return nodes.Values{}, err
	}
	if slices.ContainsFunc(w.steps, func(s step) bool { return s.version != "" && !s.create }) {
		if err := kube.Retry(ctx, req, func() error { return n.catalog().sweep(ctx, allOfOurs) }); err != nil {
			return nodes.Values{}, err
		}
	}
	return n.outputs(watcher.found, &w.root().Spec, w.parameters)
}

func (n *node) wait(ctx context.Context, look func(context.Context) (pending string, err error)) error {
	return n.cluster.WaitForPods(ctx, n.req, n.watches(), n.reasons, look)
}

// watches covers every Instance of the namespace only when some may be children.
func (n *node) watches() []kube.Watch {
	name, labels := n.memo.Name, map[string]string{kudolabels.InstanceLabel: n.memo.Name}
	if n.memo.HasChildren {
		name, labels = "", map[string]string{kudolabels.HeritageLabel: "kudo"}
	}
	// KUDO mirrors its workloads' readiness in the Instance, but only while its
	// controller runs.
	return []kube.Watch{
		{Kind: kudoapi.SchemeGroupVersion.WithKind("Instance"), Namespace: n.memo.Namespace, Name: name},
		{Kind: appsv1.SchemeGroupVersion.WithKind("StatefulSet"), Namespace: n.memo.Namespace, Labels: labels},
		{Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), Namespace: n.memo.Namespace, Labels: labels},
	}
}

// A watcher looks at an Instance until it is healthy.
type watcher struct {
	*node
	// work is nil in a probe, which writes nothing.
	work *work
	// only, if set, limits the wait to one run, after which the later steps are taken.
	only  *run
	later []step
	late  graceTimer
	// found is set by the look that finds nothing pending.
	found *objects
}

func (w *watcher) look(ctx context.Context) (pending string, err error) {
	live, err := w.family(ctx)
	if err != nil {
		return "", err
	}
	if err := w.checkSame(live.find(w.memo.Name)); err != nil {
		return "", err
	}
	if pending, err := w.lookAtRuns(ctx, live); pending != "" || err != nil || w.only != nil {
		return pending, err
	}
	if err := w.checkSpec(live[0]); err != nil {
		return "", err
	}
	if w.found, err = w.observe(ctx, live); err != nil {
		return "", err
	}
	return strings.Join(w.found.unready(), ", "), nil
}

// awaited lists the runs that must be complete: ours, and the latest of each
// Instance to which we did not write. KUDO takes a child that failed for healthy.
func (w *watcher) awaited(live family) []run {
	runs := slices.DeleteFunc(slices.Clone(w.memo.Runs), func(r run) bool {
		return live.find(r.Instance) == nil || w.only != nil && !w.only.sameAs(r)
	})
	wrote := w.work != nil && w.work.runsPlans()
	for i, instance := range live {
		latest := w.memo.latestRun(instance)
		// Between steps a child matters only if it has failed, which the next step could hide.
		if (i > 0 || !wrote) && !instance.IsDeleting() && (w.only == nil || latest.state(instance) == fatal) {
			runs = append(runs, latest)
		}
	}
	return runs
}

// isRetried reports whether a failed run is the subject of a later step. The steps before
// that one may be what it needs.
func (w *watcher) isRetried(r run) bool {
	i := slices.IndexFunc(w.later, func(s step) bool { return w.subject(s) == r.Instance })
	if i < 0 || w.later[i].rerun == nil {
		return false
	}
	return w.later[i].plan == r.Plan || w.only.Instance != r.Instance
}

// fail records a child's failure, since a later run of its would hide it from the next plan.
func (w *watcher) fail(instance *kudoapi.Instance, r run) error {
	err := failure(instance, r.Plan)
	switch {
	case r.Requested:
		return fmt.Errorf("%w\nto run it again, pass %s", err, proc.ShellLine("--rerun", w.req.Node+":"+r.Plan))
	case w.work != nil && instance.Name != w.memo.Name && w.work.isRoutine(instance, r.Plan):
		w.memo.owe(r)
		return errors.Join(err, w.save())
	}
	return err
}

func (w *watcher) lookAtRuns(ctx context.Context, live family) (pending string, err error) {
	var lost *run
	for _, r := range w.awaited(live) {
		instance := live.find(r.Instance)
		switch r.state(instance) {
		case fatal:
			if !w.isRetried(r) {
				return "", w.fail(instance, r)
			}
		case running:
			pending = activity(instance)
		case missing:
			lost = &r
		case complete:
		}
	}
	mayYetCome := w.late.waiting(pending == "" && lost != nil)
	if pending != "" || lost == nil {
		return pending, nil
	}
	if !mayYetCome && w.work != nil {
		instance := live.find(lost.Instance)
		err = w.recover(ctx, instance, w.work.remedy(instance, *lost))
	}
	return "the final status of plan " + lost.Plan, err
}

// recover runs a plan again whose result KUDO has dropped.
func (w *watcher) recover(ctx context.Context, instance *kudoapi.Instance, plan string) error {
	w.req.Progress(fmt.Sprintf("KUDO lost the final status of plan %s, so it is run again", plan))
	next := instance.DeepCopy()
	next.Spec.PlanExecution = trigger(plan)
	if err := w.start(ctx, instance, next, plan); !raced(err) {
		return err
	}
	return nil
}

// checkSpec fails if someone else's write has superseded ours.
func (w *watcher) checkSpec(live *kudoapi.Instance) error {
	if w.work == nil {
		return nil
	}
	spec := &w.work.root().Spec
	changed := differing(kudopkg.Effective(spec, live.Spec.Parameters), kudopkg.Effective(spec, w.work.parameters))
	if live.Spec.OperatorVersion.Name != w.memo.OperatorVersion {
		changed = []string{"the OperatorVersion"}
	}
	if len(changed) > 0 {
		return fmt.Errorf("someone else changed %s of %s meanwhile; `up` changes it back", strings.Join(changed, ", "), w.title())
	}
	return nil
}

// probe judges the live Instance by its live OperatorVersion.
func (d *driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	target, err := d.OpenProbe(ctx, req)
	if err != nil {
		return nodes.Values{}, err
	}
	n, err := d.nodeIn(req, target)
	if err != nil {
		return nodes.Values{}, err
	}
	watcher := &watcher{node: n}
	pending, err := watcher.look(ctx)
	if err != nil {
		return nodes.Values{}, err
	}
	if pending != "" {
		return nodes.Values{}, n.withPods(ctx, errors.New("waiting for "+pending))
	}
	spec := watcher.found.instance.Spec
	version, err := n.versions().get(ctx, spec.OperatorVersion.Name)
	if err != nil {
		return nodes.Values{}, err
	}
	if version == nil {
		return nodes.Values{}, fmt.Errorf("OperatorVersion %s is gone from the cluster; `up` restores it", spec.OperatorVersion.Name)
	}
	outputs, err := n.outputs(watcher.found, &version.Spec, spec.Parameters)
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs, n.checkWorkloadsRemain(outputs)
}

// checkWorkloadsRemain fails if a workload was deleted, which leaves nothing to be unready.
func (n *node) checkWorkloadsRemain(now nodes.Values) error {
	before := n.lastHealthy(now)
	for _, workload := range [][2]string{{"StatefulSet", "statefulSets"}, {"Deployment", "deployments"}} {
		had, _ := before.Data[workload[1]].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(had)) {
			if _, exists := now.Get(workload[1], name); !exists {
				return fmt.Errorf("%s %s is gone from the cluster; `up` restores it", workload[0], name)
			}
		}
	}
	return nil
}

// explain adds to a timeout why the pods are not ready, and records the run that
// outlasted it.
func (n *node) explain(ctx context.Context, err error) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusGrace)
	defer cancel()
	live, _ := n.instances().get(ctx, n.memo.Name)
	if live != nil && live.Spec.PlanExecution.PlanName != "" {
		n.memo.Stalled = string(live.Spec.PlanExecution.UID)
		err = errors.Join(err, n.save())
		if live.Spec.PlanExecution.PlanName == notAllowed {
			err = fmt.Errorf("%w\nthis plan never ends; stop it with: kubectl patch instance %s -n %s --type merge -p '%s'",
				err, live.Name, live.Namespace, `{"spec":{"planExecution":{"status":"FATAL_ERROR"}}}`)
		}
	}
	return n.withPods(ctx, err)
}

func (n *node) withPods(ctx context.Context, err error) error {
	return kube.Explainer(n.reasons).Annotate(ctx, err)
}

// reasons says why the pods of the whole family are not ready, or cannot be made.
func (n *node) reasons(ctx context.Context) []kube.Reason {
	live, _ := n.family(ctx)
	return n.cluster.ExplainLabelled(ctx, n.memo.Namespace, selector(append(live.names(), n.memo.Name)...))
}
