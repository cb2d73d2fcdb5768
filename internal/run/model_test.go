package run

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
)

var seeds = flag.Uint64("seeds", 60, "how many histories the model test draws")

func TestGuaranteesHoldThroughEditsFailuresAndCrashes(t *testing.T) {
	t.Setenv("ORCHESTRATE_CACHE_DIR", t.TempDir())
	count := *seeds
	if testing.Short() {
		count /= 6
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			if violations := runHistory(t, seed, ""); len(violations) > 0 {
				t.Error(violations[0])
			}
		})
	}
}

func TestTheModelNoticesWhenARuleIsBroken(t *testing.T) {
	t.Setenv("ORCHESTRATE_CACHE_DIR", t.TempDir())
	for sabotage, rule := range map[string]string{
		"recreates unasked":          destroyedUnseen,
		"drops addresses":            destroyedUnseen,
		"takes unreachable for gone": lostSilently,
	} {
		t.Run(sabotage, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				if strings.Contains(strings.Join(runHistory(t, seed, sabotage), "\n"), rule) {
					return
				}
			}
			t.Errorf("no history %s", rule)
		})
	}
}

// runHistory takes one environment through random edits and troubled runs, and then
// to health and down again. It returns the violations.
func runHistory(t *testing.T, seed uint64, sabotage string) []string {
	m := newModel(t, seed)
	m.sabotage = sabotage
	for range 3 + m.rng.IntN(3) {
		m.addNode()
	}
	for range 8 {
		m.troubledUp()
		for range 1 + m.rng.IntN(2) {
			m.change()
		}
	}
	m.converges()
	m.tearsDown()
	return m.violations
}

// addNode adds a node, whose object sometimes exists already.
func (m *model) addNode() {
	d := m.add()
	m.feed[d.object] = []string{m.name("r"), m.name("r"), m.name("r")}
	if m.oneIn(5) {
		m.objects[d.key()], m.released[d.key()] = &object{resources: []string{"core", m.name("r")}}, true
	}
}

func (m *model) change() {
	switch d := pick(m.file, m.workloads()...); m.rng.IntN(8) {
	case 0:
		m.addNode()
	case 1:
		if len(m.workloads()) > 2 {
			m.remove(d)
		}
	case 2:
		if live := m.objects[d.key()]; live != nil {
			live.Value += 100
		}
	case 3:
		m.feed[d.object] = m.feed[d.object][min(1, len(m.feed[d.object])):]
	default:
		for range 1 + m.rng.IntN(3) {
			m.edit(d)
		}
	}
}

// moveOn changes the world between a plan and its run: a data source gives other
// keys, and something else adds a resource or puts one in another's place.
func (m *model) moveOn() {
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		live := m.objects[key]
		switch fed := m.feed[live.Name]; m.rng.IntN(12) {
		case 0:
			m.feed[live.Name] = fed[min(1, len(fed)):]
		case 1:
			live.resources = append(slices.Clone(live.resources), m.name("r"))
		case 2, 3, 4, 5:
			for i, resource := range live.resources {
				if resource != "core" && (!slices.Contains(fed, resource) || m.down) {
					live.resources = slices.Replace(slices.Clone(live.resources), i, i+1, m.name("r"))
				}
			}
		}
	}
}

// trouble arranges a crash, some failures, an outage, or nothing, and draws a command.
func (m *model) trouble() command {
	m.fuse, m.failing, m.outage = -1, map[string]string{}, ""
	switch m.rng.IntN(5) {
	case 0:
		m.fuse = m.rng.IntN(10 * len(m.nodes))
	case 1:
		for _, key := range slices.Sorted(maps.Keys(m.objects)) {
			if m.oneIn(8) {
				m.failing[m.objects[key].Name] = pick(m.file, "list", "delete")
			}
		}
		m.failing[pick(m.file, m.workloads()...).object] = pick(m.file, "plan", "apply", "return", "await", "await")
	case 2:
		m.outage = pick(m.file, clusters...)
	}
	c := command{agrees: m.oneIn(2)}
	c.options.Parallel, c.options.Prune = 1+m.rng.IntN(4), !m.oneIn(4)
	c.options.Yes = m.oneIn(3)
	c.saved = !c.options.Yes && m.oneIn(2)
	if m.oneIn(2) {
		c.atPrompt = m.moveOn
	}
	if m.oneIn(4) {
		c.options.AllowDestroy = []string{pick(m.file, m.workloads()...).name}
	}
	return c
}

// unprotect does what an `up` of the earlier file with `protect: false` would have.
func (m *model) unprotect() {
	for _, d := range m.nodes {
		d.protect = false
	}
	for id, record := range m.read().Records {
		record.Protect = false
		m.records[id] = []byte(data.Text(record))
	}
}

var expectedFailure = regexp.MustCompile("injected|crashed|reviewed|protected|`up --prune`|could not be deleted|still owns")

// troubledUp checks that a failure has a reason, and skips its dependents and nothing else.
func (m *model) troubledUp() {
	err := m.up(m.trouble())
	if err != nil && !errors.Is(err, ErrIncomplete) {
		if !expectedFailure.MatchString(err.Error()) {
			m.violate("refused for no reason: %v", err)
		}
		if strings.Contains(err.Error(), "protected") && m.oneIn(2) {
			m.unprotect()
		}
		return
	}
	if m.fuse == 0 {
		return
	}
	ended := func(name string) bool {
		return m.last[name].Event == event.Healthy || m.last[name].Event == event.Unchanged
	}
	groupStopped := false
	for _, d := range m.nodes {
		blocked := d.cluster != "" && !ended(d.cluster) ||
			slices.ContainsFunc(d.needs, func(need *declared) bool { return !ended(need.name) })
		switch last := m.last[d.name]; {
		case blocked && last.Event != event.Skipped:
			m.violate("%s ended %s although its upstream did not finish", d.name, last.Event)
		case ended(d.name) && !m.converged(d):
			m.violate("%s ended %s, and is %+v", d.name, last.Event, m.objects[d.key()])
		case !ended(d.name) && err == nil:
			m.violate("%s ended %s, and the run succeeded", d.name, last.Event)
		case last.Event == event.Skipped && !blocked && (!d.grouped || !groupStopped):
			m.violate("%s was skipped for no reason", d.name)
		case last.Event == event.Failed && !expectedFailure.MatchString(last.Message):
			m.violate("%s failed for no reason: %s", d.name, last.Message)
		}
		groupStopped = groupStopped || d.grouped && !ended(d.name)
	}
}

func (m *model) calm() command {
	m.fuse, m.failing, m.outage = -1, nil, ""
	c := command{}
	c.options.Parallel, c.options.Prune, c.options.Yes = 3, true, true
	return c
}

func (m *model) converges() {
	m.unprotect()
	if err := m.up(m.calm()); err != nil {
		m.violate("a calm up: %v, %v", err, m.last)
		return
	}
	for _, d := range m.nodes {
		if !m.converged(d) {
			m.violate("%s is %+v, want %+v", d.name, m.objects[d.key()], d.want())
		}
	}
	if len(m.records) != len(m.nodes) {
		m.violate("%d records for %d nodes", len(m.records), len(m.nodes))
	}
	if err := m.up(m.calm()); err != nil || m.writes > 0 || m.report.Pending() {
		m.violate("a second up: %v, with %d writes and the plan %s", err, m.writes, data.Text(m.report))
	}
	// With the same tokens there is nothing to record either.
	m.epoch--
	if err := m.up(m.calm()); err != nil || m.saves > 0 {
		m.violate("a third up: %v, with %d saves", err, m.saves)
	}
}

func (m *model) tearsDown() {
	for range 2 {
		c := m.trouble()
		c.saved = false
		_ = m.tearDown(c)
	}
	if err := m.tearDown(m.calm()); err != nil || len(m.records) > 0 {
		m.violate("down: %v, leaving %d records: %v", err, len(m.records), m.last)
	}
}
