package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/suggest"
	"github.com/orchestrate/orchestrate/nodes"
)

// The conditions that end a Job.
const (
	JobComplete = "Complete"
	JobFailed   = "Failed"
)

// A JobRun is what was seen of a Job that expires, and so is remembered past its TTL.
type JobRun struct {
	// Ended is JobComplete, JobFailed, or empty if nobody has seen it end.
	Ended string `json:"ended,omitempty"`
	// Succeeded counts its pods that did.
	Succeeded int64 `json:"succeeded,omitempty"`
	// Version is a resourceVersion that it had before it ended, to watch from.
	Version string `json:"version,omitempty"`
}

func runOf(job *unstructured.Unstructured) *JobRun {
	for _, end := range []string{JobComplete, JobFailed} {
		if Condition(job, end)["status"] == "True" {
			succeeded, _, _ := unstructured.NestedInt64(job.Object, "status", "succeeded")
			return &JobRun{Ended: end, Succeeded: succeeded}
		}
	}
	return &JobRun{Version: job.GetResourceVersion()}
}

// Condition returns the fields of one of an object's conditions, or nil.
func Condition(live *unstructured.Unstructured, name string) map[string]any {
	return withKey(asMap(live.Object["status"])["conditions"], "type", name)
}

func isJob(ref kube.Ref) bool { return ref.Is("batch", "Job") }

// HasFinished reports whether an object is a Job or a Pod that has run to its end.
func HasFinished(live *unstructured.Unstructured) bool {
	ref, phase := kube.RefOf(live), asMap(live.Object["status"])["phase"]
	return isJob(ref) && runOf(live).Ended != "" || ref.Is("", "Pod") && (phase == "Succeeded" || phase == "Failed")
}

// HasFailed reports whether that end was a failure.
func HasFailed(live *unstructured.Unstructured) bool {
	return HasFinished(live) && (runOf(live).Ended == JobFailed || asMap(live.Object["status"])["phase"] == "Failed")
}

// recall returns the run of an entry's Job, given the live one. If that has gone since it
// was seen running, as one with a TTL of 0 does at once, the server's recent history says
// how it ended. It is nil for a Job that we never saw, which counts as complete.
func (s *Set) recall(ctx context.Context, entry Entry, live *unstructured.Unstructured) *JobRun {
	if live == nil && entry.Run != nil && entry.Run.Version != "" {
		live = s.Cluster.LastState(ctx, entry.Ref, entry.Run.Version)
	}
	if live == nil {
		return entry.Run
	}
	return runOf(live)
}

// ExpiredJob returns what a node's inventory remembers of a Job that has ended, or nil.
func ExpiredJob(req *nodes.Request, ref kube.Ref) *unstructured.Unstructured {
	var memo struct{ Objects []Entry }
	if req.Prior == nil || json.Unmarshal(req.Prior.Memo, &memo) != nil {
		return nil
	}
	for _, entry := range memo.Objects {
		if !entry.Expires || entry.Digest == "" || entry.Claim() != ref.Claim() {
			continue
		}
		run := cmp.Or(entry.Run, &JobRun{Ended: JobComplete, Succeeded: 1})
		job := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{
			"succeeded": run.Succeeded, "conditions": []any{map[string]any{"type": run.Ended, "status": "True"}},
		}}}
		if job.SetGroupVersionKind(ref.GVK()); run.Ended != "" {
			return job
		}
	}
	return nil
}

// unfinished says what is wrong with the run of a Job that has expired, if anything is.
func (r *JobRun) unfinished() string {
	switch {
	case r == nil || r.Ended == JobComplete:
		return ""
	case r.Ended == JobFailed:
		return "failed, and has expired"
	}
	return "has gone, and was not seen to complete"
}

// rerun has the plan make the Jobs again that the Set names.
func (p *Plan) rerun(ctx context.Context) error {
	for _, name := range p.set.Reruns {
		var jobs []string
		matched := false
		for _, st := range p.steps {
			if !isJob(st.ref) {
				continue
			}
			jobs = append(jobs, st.ref.Name)
			if name != "" && !slices.Contains([]string{st.ref.Name, st.ref.Namespace + "/" + st.ref.Name}, name) {
				continue
			}
			if matched = true; st.live != nil && !p.set.wouldCreate(ctx, st) {
				return nodes.Refuse(st.wanted.Origin, "--rerun: the cluster would not take %s as a new Job; plan without --rerun to see why", st.ref)
			}
			if st.rerun, st.rejection, st.result, st.op = true, nil, nil, nodes.Recreate; st.live == nil {
				st.op = nodes.Add
			}
		}
		switch {
		case len(jobs) == 0:
			return nodes.Refuse(nil, "--rerun: the node has no Job to run again")
		case !matched:
			return nodes.Refuse(nil, "--rerun: the node has no Job %q%s; it has %s", name, suggest.DidYouMean(name, jobs), strings.Join(jobs, ", "))
		}
	}
	return nil
}

// jobHealth is pending until a Job has completed. One that is suspended waits for
// someone else to start it.
func (s *Set) jobHealth(ref kube.Ref, job *unstructured.Unstructured) (pending string, err error) {
	switch ended := runOf(job).Ended; {
	case ended == JobFailed:
		cause := Condition(job, JobFailed)
		return ref.String(), fmt.Errorf("%s failed: %v: %v; to run it again, pass %s",
			ref, cause["reason"], cause["message"], proc.ShellLine("--rerun", s.Request.Node+":"+ref.Name))
	case ended == JobComplete, asMap(job.Object["spec"])["suspend"] == true:
		return "", nil
	}
	return ref.String() + " to complete", nil
}
