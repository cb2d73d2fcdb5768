package kudo

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/nodes"
)

func showing(specUID, statusUID types.UID, status kudoapi.ExecutionStatus) *kudoapi.Instance {
	instance := &kudoapi.Instance{}
	if specUID != "" {
		instance.Spec.PlanExecution = kudoapi.PlanExecution{PlanName: "deploy", UID: specUID}
	}
	instance.Status.PlanStatus = map[string]kudoapi.PlanStatus{"deploy": {Name: "deploy", UID: statusUID, Status: status}}
	return instance
}

// A crash can leave only what was recorded before the write.
func TestARunIsKnownWithoutTheResponseToItsWrite(t *testing.T) {
	r := nextRun(showing("replaced", "old", kudoapi.ExecutionComplete), "deploy")
	for moment, c := range map[string]struct {
		instance *kudoapi.Instance
		want     runState
	}{
		"the write never happened":    {showing("", "old", kudoapi.ExecutionComplete), missing},
		"the replaced run ended":      {showing("", "replaced", kudoapi.ExecutionComplete), missing},
		"the old result still shows":  {showing("new", "old", kudoapi.ExecutionComplete), running},
		"an old failure still shows":  {showing("new", "old", kudoapi.ExecutionFatalError), running},
		"the final status is missing": {showing("", "new", kudoapi.ExecutionInProgress), missing},
		"it completed":                {showing("", "new", kudoapi.ExecutionComplete), complete},
		"it failed":                   {showing("", "new", kudoapi.ExecutionFatalError), fatal},
		"someone restarted it":        {showing("newer", "new", kudoapi.ExecutionComplete), running},
	} {
		if got := r.state(c.instance); got != c.want {
			t.Errorf("%s: got state %d, want %d", moment, got, c.want)
		}
	}
}

func TestAFailureIsNotHiddenByAPlanThatEndedInTheSameSecond(t *testing.T) {
	for _, wrong := range []kudoapi.ExecutionStatus{kudoapi.ExecutionFatalError, kudoapi.ExecutionInProgress} {
		for _, plans := range [][2]string{{"deploy", "upgrade"}, {"upgrade", "deploy"}} {
			completed, failed, ended := plans[0], plans[1], &metav1.Time{Time: time.Unix(7, 0)}
			instance := &kudoapi.Instance{}
			instance.Status.PlanStatus = map[string]kudoapi.PlanStatus{
				completed: {Name: completed, UID: "good", Status: kudoapi.ExecutionComplete, LastUpdatedTimestamp: ended},
				failed:    {Name: failed, UID: "bad", Status: wrong, LastUpdatedTimestamp: ended},
			}
			if got := (&memo{}).latestRun(instance).Plan; got != failed {
				t.Errorf("%s is %s, and %s is taken for the last", failed, wrong, got)
			}
			mended := &memo{EarlierFailures: family{instance}.failures()}
			if got := mended.latestRun(instance).Plan; got != completed {
				t.Errorf("%s was %s before we started %s, and is taken for the last", failed, wrong, completed)
			}
		}
	}
}

func TestANewerRecordIsRefused(t *testing.T) {
	err := New(nil).Delete(t.Context(), &nodes.Request{Prior: &nodes.Prior{Memo: json.RawMessage(`{"version":2,"name":"db"}`)}})
	if !errors.As(err, new(*nodes.Refusal)) {
		t.Errorf("got %v", err)
	}
}
