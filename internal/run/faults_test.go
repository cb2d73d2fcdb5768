package run

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// applied returns a model whose file has the clusters and some more nodes, all
// healthy. It fails the test on any violation.
func applied(t *testing.T, more ...*declared) *model {
	t.Setenv("ORCHESTRATE_CACHE_DIR", t.TempDir())
	m := newModel(t, 0)
	t.Cleanup(func() {
		for _, violation := range m.violations {
			t.Error(violation)
		}
	})
	m.nodes = append(m.nodes, more...)
	must(t, m.up(m.calm()))
	return m
}

// failingAt returns a calm command in which one step of one object fails.
func (m *model) failingAt(object, step string) command {
	c := m.calm()
	m.failing = map[string]string{object: step}
	return c
}

func (m *model) wantIncomplete(err error) {
	m.t.Helper()
	if !errors.Is(err, ErrIncomplete) {
		m.t.Fatalf("got %v, want a run that does not finish", err)
	}
}

func TestAnObjectShownAsKeptIsKeptByALaterRunToo(t *testing.T) {
	app := &declared{name: "app", cluster: "blue", object: "a", onDelete: "keep"}
	m := applied(t, app)
	app.become("blue", "b")
	app.onDelete = ""
	m.wantIncomplete(m.up(m.failingAt("b", "await")))
	must(t, m.up(m.calm()))
	if m.objects["blue/a"] == nil || len(m.records) != len(m.nodes) {
		t.Errorf("the old object is %v, and there are %d records", m.objects["blue/a"], len(m.records))
	}
}

func TestARenameDoesNotFreeADeposedObject(t *testing.T) {
	app := &declared{name: "app", cluster: "blue", object: "a"}
	m := applied(t, app)
	app.become("blue", "b")
	m.wantIncomplete(m.up(m.failingAt("b", "await")))
	for _, name := range []string{"second", "third"} {
		app.movedFrom, app.name = app.name, name
		m.wantIncomplete(m.up(m.failingAt("b", "await")))
		if m.objects["blue/a"] == nil {
			t.Fatal("the old object was deleted while its replacement was not healthy")
		}
	}
	must(t, m.up(m.calm()))
	if m.objects["blue/a"] != nil {
		t.Error("the old object outlived a healthy replacement")
	}
}

func TestAMoveReachesTheOldClusterWithAFreshToken(t *testing.T) {
	app := &declared{name: "app", cluster: "blue", object: "a"}
	m := applied(t, app)
	app.become("green", "a")
	c := m.calm()
	m.outage = "blue"
	m.wantIncomplete(m.up(c))
	if m.writes > 0 {
		t.Error("the node was written while its old cluster could not be asked")
	}
	must(t, m.up(m.calm()))
	if m.objects["blue/a"] != nil || m.objects["green/a"] == nil {
		t.Errorf("the objects are %v", m.objects)
	}
}

func TestASlowRefreshHoldsUpNoUnrelatedNode(t *testing.T) {
	m := applied(t, &declared{name: "a", cluster: "blue", object: "a"}, &declared{name: "b", cluster: "green", object: "b"})
	// Each cluster's token is issued only while the other's is being asked for too.
	var asked sync.WaitGroup
	asked.Add(len(clusters))
	m.pause = func(*nodes.Request) {
		asked.Done()
		asked.Wait()
	}
	must(t, m.tearDown(m.calm()))
}

func TestAFailedRefreshIsNamedInTheError(t *testing.T) {
	m := applied(t, &declared{name: "app", cluster: "blue", object: "a"})
	m.wantIncomplete(m.tearDown(m.failingAt("blue", "plan")))
	if got := m.last["app"].Message; !strings.Contains(got, "rejected the credentials") ||
		!strings.Contains(got, "blue could not be planned: injected") {
		t.Errorf("got %q", got)
	}
}

func TestKeepingSaysSoWhenTheClusterIsDestroyed(t *testing.T) {
	m := applied(t, &declared{name: "app", cluster: "blue", object: "a", onDelete: "keep"})
	report, err := PlanDown(t.Context(), m.begin(m.calm()))
	must(t, err)
	if app := report.Nodes[0]; !app.Keep || !strings.Contains(strings.Join(app.Warnings, ""), "its cluster comes from blue") {
		t.Errorf("got %+v", app)
	}
}

func TestYesAnnouncesWhatThePlanCouldNotShow(t *testing.T) {
	base := &declared{name: "base", object: "one"}
	app := &declared{name: "app", object: "a", needs: []*declared{base}}
	m := applied(t, base, app)
	base.become("", "two")
	app.generation++
	must(t, m.up(m.calm()))
	if _, announced := m.announced["app"]; !announced || m.approved["/a#core"] || m.last["app"].Event != event.Healthy {
		t.Errorf("announced %v, shown %v, and ended with %v", m.announced, m.approved, m.last["app"])
	}
}

// A remote stands for a runner in another process, which gets each call as JSON.
type remote struct {
	runner.Runner
	t *testing.T
}

func (r remote) Plan(ctx context.Context, call runner.Call, host runner.Host) (*runner.Planned, error) {
	return r.Runner.Plan(ctx, throughJSON(r.t, call), host)
}

func throughJSON[T any](t *testing.T, value T) (copied T) {
	text, err := json.Marshal(value)
	must(t, errors.Join(err, json.Unmarshal(text, &copied)))
	return copied
}

func TestCallsAndStepsSurviveJSON(t *testing.T) {
	app := &declared{name: "app", cluster: "blue", object: "a", hidden: true}
	m := applied(t, app)
	app.become("green", "a")
	var plans []*plan.Plan
	for _, away := range []bool{false, true} {
		must(t, m.begin(m.calm()).with(t.Context(), purpose{}, func(p *parts) error {
			if away {
				p.executor.Runner = remote{p.executor.Runner, t}
			}
			v, err := p.newPreview()
			must(t, err)
			defer v.close()
			must(t, v.run(t.Context(), true))
			plans = append(plans, v.plan)
			return nil
		}))
	}
	here, there := plans[0].Report(), throughJSON(t, plans[1]).Report()
	if !reflect.DeepEqual(throughJSON(t, here), throughJSON(t, there)) || here.Nodes[2].Action != nodes.Replace {
		t.Errorf("here %+v, and there %+v", here.Nodes[2], there.Nodes[2])
	}
}
