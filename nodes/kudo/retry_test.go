package kudo

import (
	"slices"
	"strings"
	"testing"
	"time"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

// A member is an Instance whose operator has its name. Each of its plans has one step for
// each word of steps, which starts the child of that name.
type member struct {
	name, steps string
	// plan has ended, at a second.
	plan   string
	status kudoapi.ExecutionStatus
	second int64
}

func (m member) build(parent string) (*kudoapi.Instance, *kudopkg.Package) {
	pkg, phase := &kudopkg.Package{}, kudoapi.Phase{}
	for name := range strings.FieldsSeq(m.steps) {
		task := kudoapi.Task{Name: name, Kind: "KudoOperator"}
		task.Spec.InstanceName = name
		pkg.Spec.Tasks, phase.Steps = append(pkg.Spec.Tasks, task), append(phase.Steps, kudoapi.Step{Tasks: []string{name}})
	}
	plan := kudoapi.Plan{Phases: []kudoapi.Phase{phase}}
	pkg.Spec.Operator.Name, pkg.Spec.Plans = m.name, map[string]kudoapi.Plan{"deploy": plan, "upgrade": plan, "restore": plan}
	instance := &kudoapi.Instance{ObjectMeta: metav1.ObjectMeta{
		Name: m.name, UID: types.UID(m.name), OwnerReferences: []metav1.OwnerReference{{UID: types.UID(parent)}},
	}}
	instance.Spec.OperatorVersion.Name = pkg.VersionName()
	instance.Status.PlanStatus = map[string]kudoapi.PlanStatus{
		m.plan: {Name: m.plan, UID: "run", Status: m.status, LastUpdatedTimestamp: &metav1.Time{Time: time.Unix(m.second, 0)}},
	}
	return instance, pkg
}

func TestAFailureIsRetriedFromTheBottomUp(t *testing.T) {
	const done, failed = kudoapi.ExecutionComplete, kudoapi.ExecutionFatalError
	for name, c := range map[string]struct {
		line []member
		want string
	}{
		"every ancestor with steps left follows": {
			[]member{{"a", "b x", "deploy", done, 3}, {"b", "c x", "upgrade", done, 2}, {"c", "", "upgrade", failed, 2}},
			"c:upgrade b:upgrade a:deploy",
		},
		"one with none is passed over": {
			[]member{{"a", "b x", "upgrade", done, 3}, {"b", "x c", "upgrade", done, 2}, {"c", "", "upgrade", failed, 1}},
			"c:upgrade a:upgrade",
		},
		"a parent that failed too comes second": {
			[]member{{"a", "b x", "upgrade", failed, 2}, {"b", "", "upgrade", failed, 1}},
			"b:upgrade a:upgrade",
		},
		"a parent that had ended before has nothing left": {
			[]member{{"a", "b x", "upgrade", done, 1}, {"b", "", "deploy", failed, 2}},
			"b:deploy",
		},
		"plans started by hand are not repeated": {
			[]member{{"a", "b x", "restore", done, 2}, {"b", "", "restore", failed, 1}},
			"b:deploy",
		},
	} {
		p := &planner{node: &node{req: &nodes.Request{}, memo: memo{Name: "a"}}, plan: &nodes.Plan{}}
		p.latest = p.memo
		parent := "none"
		for _, m := range c.line {
			instance, pkg := m.build(parent)
			p.live, p.packages, parent = append(p.live, instance), slices.Insert(p.packages, 0, pkg), m.name
		}
		p.retryUnfinished()
		var steps []string
		for _, s := range p.steps {
			steps = append(steps, p.subject(s)+":"+s.plan)
		}
		if got := strings.Join(steps, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
