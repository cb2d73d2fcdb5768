package kudo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
)

// notAllowed is, by convention, the plan that a parameter triggers when its
// operator cannot change it. The plan does nothing, and may never end.
const notAllowed = "not-allowed"

// statusGrace is how long a run's final status may trail its spec. KUDO writes
// the two apart, and drops the status for good if anything is written between.
const statusGrace = 5 * time.Second

// A run is one execution of a plan. It is recorded before the write that starts
// it, when all that is known is which executions it is not.
type run struct {
	Instance string `json:"instance"`
	Plan     string `json:"plan"`
	// UID comes from the response to our write.
	UID string `json:"uid,omitempty"`
	// Stale lists the UIDs of earlier executions of the plan.
	Stale []string `json:"stale,omitempty"`
	// Requested is set if --rerun asked for the run.
	Requested bool `json:"requested,omitempty"`
}

type runState int

const (
	// missing means that KUDO is idle and has no result: the run never started,
	// or its final status is late or lost.
	missing runState = iota
	// running means that KUDO is busy, with this run or with another before it.
	running
	complete
	fatal
)

// nextRun is the run that follows whatever the Instance shows now.
func nextRun(instance *kudoapi.Instance, plan string) run {
	r := run{Instance: instance.Name, Plan: plan}
	if uid := instance.Status.PlanStatus[plan].UID; uid != "" {
		r.Stale = append(r.Stale, string(uid))
	}
	if active := instance.Spec.PlanExecution; active.PlanName == plan && active.UID != "" {
		r.Stale = append(r.Stale, string(active.UID))
	}
	return r
}

// latestRun is the run under way, or else the last one. An Instance that has had
// none is owed its deploy plan.
//
// KUDO's timestamps are whole seconds, in which two plans may end:
//
//	upgrade  COMPLETE     12:00:07
//	deploy   FATAL_ERROR  12:00:07
//
// The one that went wrong is then taken for the last, unless we have started a run since.
func (m *memo) latestRun(instance *kudoapi.Instance) run {
	if active := instance.Spec.PlanExecution; active.PlanName != "" {
		return run{Instance: instance.Name, Plan: active.PlanName, UID: string(active.UID)}
	}
	ended := endedPlans(instance)
	if len(ended) == 0 {
		return run{Instance: instance.Name, Plan: kudoapi.DeployPlanName}
	}
	rank := func(status kudoapi.PlanStatus) int {
		switch {
		case status.Status == kudoapi.ExecutionComplete:
			return 0
		case slices.Contains(m.EarlierFailures, string(status.UID)):
			return -1
		}
		return 1
	}
	latest := slices.MaxFunc(ended, func(a, b kudoapi.PlanStatus) int {
		return cmp.Or(a.LastUpdatedTimestamp.Compare(b.LastUpdatedTimestamp.Time), rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
	})
	return run{Instance: instance.Name, Plan: latest.Name, UID: string(latest.UID)}
}

// plansByAge lists the statuses of the plans that have run, the most recent last.
func plansByAge(instance *kudoapi.Instance) []kudoapi.PlanStatus {
	statuses := slices.DeleteFunc(slices.Collect(maps.Values(instance.Status.PlanStatus)), func(status kudoapi.PlanStatus) bool {
		return status.UID == "" || status.LastUpdatedTimestamp == nil
	})
	slices.SortFunc(statuses, func(a, b kudoapi.PlanStatus) int {
		return cmp.Or(a.LastUpdatedTimestamp.Compare(b.LastUpdatedTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return statuses
}

// endedPlans is plansByAge without a plan that is running, or that may never end.
func endedPlans(instance *kudoapi.Instance) []kudoapi.PlanStatus {
	return slices.DeleteFunc(plansByAge(instance), func(status kudoapi.PlanStatus) bool {
		return status.Name == instance.Spec.PlanExecution.PlanName || status.Name == notAllowed
	})
}

// failures lists the UIDs of the runs that have ended and are not complete.
func (f family) failures() []string {
	var uids []string
	for _, member := range f {
		for _, status := range endedPlans(member) {
			if status.Status != kudoapi.ExecutionComplete {
				uids = append(uids, string(status.UID))
			}
		}
	}
	slices.Sort(uids)
	return uids
}

// state never takes an earlier execution's result for the run's own. A later one
// counts, since whoever restarts a plan discards the execution they replace.
func (r run) state(instance *kudoapi.Instance) runState {
	active, status := instance.Spec.PlanExecution.PlanName, instance.Status.PlanStatus[r.Plan]
	current := active != r.Plan && status.UID != "" && !slices.Contains(r.Stale, string(status.UID))
	switch {
	case current && status.Status == kudoapi.ExecutionComplete:
		return complete
	case current && status.Status == kudoapi.ExecutionFatalError:
		return fatal
	case active != "":
		return running
	}
	return missing
}

func (r run) sameAs(other run) bool { return r.Instance == other.Instance && r.Plan == other.Plan }

// owe records a run, in place of any earlier one of the same plan.
func (m *memo) owe(r run) {
	m.forget(r)
	m.Runs = append(m.Runs, r)
}

func (m *memo) forget(r run) { m.Runs = slices.DeleteFunc(slices.Clone(m.Runs), r.sameAs) }

// owed returns the recorded run of the same plan as r, or else r.
func (m *memo) owed(r run) run {
	if i := slices.IndexFunc(m.Runs, r.sameAs); i >= 0 {
		return m.Runs[i]
	}
	return r
}

// activity says in one line what KUDO is doing to an Instance.
func activity(instance *kudoapi.Instance) string {
	active := instance.Spec.PlanExecution
	status := instance.Status.PlanStatus[active.PlanName]
	line := "plan " + active.PlanName
	if instance.IsChildInstance() {
		line += " of " + instance.Name
	}
	if status.UID != active.UID {
		return line + ", which KUDO's controller has not started"
	}
	return line + position(status)
}

// position gives the first unfinished step of a plan, with KUDO's message.
func position(plan kudoapi.PlanStatus) string {
	var first string
	for _, phase := range plan.Phases {
		for _, step := range phase.Steps {
			at := fmt.Sprintf(", phase %s, step %s", phase.Name, step.Name)
			if message := strings.TrimSpace(step.Message); message != "" && !step.Status.IsFinished() {
				return at + ": " + message
			}
			if first == "" && !step.Status.IsFinished() {
				first = at
			}
		}
		if phase.Message != "" && phase.Status == kudoapi.ExecutionFatalError {
			return fmt.Sprintf(", phase %s: %s", phase.Name, phase.Message)
		}
	}
	if plan.Message != "" {
		return first + ": " + plan.Message
	}
	return first
}

func failure(instance *kudoapi.Instance, plan string) error {
	return fmt.Errorf("FATAL_ERROR in Instance %s, plan %s%s", instance.Name, plan, position(instance.Status.PlanStatus[plan]))
}

// A graceTimer measures how long a condition has held without a break.
type graceTimer struct{ since time.Time }

// waiting reports whether the condition holds and has done so for less than statusGrace.
func (p *graceTimer) waiting(holds bool) bool {
	if !holds {
		p.since = time.Time{}
		return false
	}
	if p.since.IsZero() {
		p.since = time.Now()
	}
	return time.Since(p.since) < statusGrace
}
