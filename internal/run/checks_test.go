package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/event"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// The two rules that every command must keep.
const (
	destroyedUnseen = "destroyed what was not shown and approved"
	lostSilently    = "lost track of something without a word"
)

// A model runs commands on a file in a world, as their user, and checks each effect.
type model struct {
	*world
	*file
	t   *testing.T
	dir string
	// env is what the text in loaded gave.
	env    *graph.Env
	loaded string
	// released holds the objects that were forgotten in so many words, or never ours.
	released map[string]bool
	// violations are kept, and not reported at once, so that a test can expect some.
	violations []string
	command
}

// A command is what the model knows of the one that is running.
type command struct {
	options Options
	down    bool
	// saved is set when the plan that counts was shown by an earlier command.
	saved bool
	// agrees is the answer to a second question, and atPrompt runs during the first.
	agrees   bool
	atPrompt func()

	before map[string]*state.Record
	// approved holds exact addresses, and kept the nodes shown as keeping an object.
	approved, kept map[string]bool
	// announced counts, by node, what a flag approved and a warning named.
	announced map[string]int
	last      map[string]event.Event
	report    *plan.Report
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{file: newFile(seed), t: t, dir: t.TempDir(), released: map[string]bool{}}
	m.world = newWorld(m)
	return m
}

func (m *model) violate(format string, args ...any) {
	m.violations = append(m.violations, fmt.Sprintf(format, args...)+"\n"+m.String())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin prepares a command as a new process would meet it, with new tokens.
func (m *model) begin(c command) Config {
	if text := m.String(); text != m.loaded {
		path := filepath.Join(m.dir, "env.cue")
		must(m.t, os.WriteFile(path, []byte(text), 0o600))
		env, err := graph.Load(path, graph.Options{})
		must(m.t, err)
		m.env, m.loaded = env, text
	}
	c.options.Parallel = max(c.options.Parallel, 1)
	c.before, c.last = m.tracked(), map[string]event.Event{}
	c.approved, c.kept, c.announced = map[string]bool{}, map[string]bool{}, map[string]int{}
	m.command, m.changing, m.writes, m.saves = c, map[string]bool{}, 0, 0
	m.epoch++
	return Config{
		Env: m.env, Masker: redact.New(), User: m, Options: c.options,
		openState: func() (*state.State, state.Recorder) { return m.read(), m.world },
		Kinds: func() runner.Kinds {
			return runner.Kinds{Drivers: map[string]nodes.Driver{"terraform": m.world, "helm": m.world}}
		},
	}
}

// end checks that every object has a record, or was let go in so many words.
func (m *model) end(err error) error {
	tracked := m.tracked()
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if tracked[key] != nil {
			delete(m.released, key)
		} else if !m.released[key] {
			m.violate("%s: %s", lostSilently, key)
			m.released[key] = true
		}
	}
	if err != nil && !errors.Is(err, ErrIncomplete) && m.fuse != 0 && m.writes+m.saves > 0 {
		m.violate("refused after a write: %v", err)
	}
	return err
}

func (m *model) up(c command) error {
	config := m.begin(c)
	if !c.saved {
		return m.end(Up(m.t.Context(), config, nil))
	}
	report, text, err := Plan(m.t.Context(), config, true)
	if m.writes+m.saves > 0 {
		m.violate("planning wrote something")
	}
	if err != nil {
		return err
	}
	saved, err := plan.Decode(text)
	must(m.t, err)
	m.approve(report)
	m.epoch++
	if c.atPrompt != nil {
		c.atPrompt()
	}
	return m.end(Up(m.t.Context(), config, saved))
}

func (m *model) tearDown(c command) error {
	c.down = true
	return m.end(Down(m.t.Context(), m.begin(c)))
}

// approve notes what a report shows as destructive, or as kept.
func (m *model) approve(report *plan.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.report = report
	for _, node := range report.Nodes {
		if node.NeedsPrune {
			continue
		}
		m.kept[node.Name] = m.kept[node.Name] || node.Keep
		for _, change := range node.Changes {
			if change.Destructive && node.Destructive {
				m.approved[strings.TrimPrefix(change.Detail, "of the old object; ")] = true
			}
		}
	}
}

func (*model) Note(string)                   {}
func (*model) Planning(string, string, bool) {}

func (m *model) Review(_ context.Context, report *plan.Report, ask bool) error {
	if m.writes+m.saves > 0 {
		m.violate("planning wrote something")
	}
	if !m.saved && (ask || m.options.Yes) {
		m.approve(report)
	}
	if ask && m.atPrompt != nil {
		m.atPrompt()
	}
	return nil
}

func (m *model) Reconsider(_ context.Context, report *plan.Report) bool {
	if m.agrees {
		m.approve(report)
	}
	return m.agrees
}

func (m *model) Event(e event.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Event != event.Warning {
		if !e.Deposed {
			m.last[e.Node] = e
		}
		return
	}
	_, things, found := strings.Cut(e.Message, "could not show: ")
	if found && (m.options.Yes || slices.Contains(m.options.AllowDestroy, e.Node)) {
		m.announced[e.Node] += 1 + strings.Count(things, ", ")
		m.kept[e.Node] = m.kept[e.Node] || strings.Contains(things, plan.OldObjectKept)
	}
}

func (m *model) nodeOf(key string) *declared {
	for _, d := range m.nodes {
		if d.key() == key || slices.Contains(d.keys, key) {
			return d
		}
	}
	return nil
}

func (m *model) converged(d *declared) bool {
	live := m.objects[d.key()]
	return live != nil && live.healthy && data.Text(live.spec) == data.Text(d.want())
}

func (m *model) writing(key string, next spec) {
	d := m.nodeOf(key)
	if key != d.key() || data.Text(next) != data.Text(d.want()) {
		m.violate("%s was given %s, want %s", d.name, data.Text(next), data.Text(d.want()))
	}
	for _, need := range d.needs {
		if !m.converged(need) {
			m.violate("%s was written before %s was healthy at its spec", d.name, need.name)
		}
	}
	grouped := 0
	for changing := range m.changing {
		if m.nodeOf(changing).grouped {
			grouped++
		}
	}
	if len(m.changing) > m.options.Parallel || grouped > m.limit {
		m.violate("%v change at once, with --parallel %d and a group limit of %d", m.changing, m.options.Parallel, m.limit)
	}
	for _, earlier := range m.nodes[:slices.Index(m.nodes, d)] {
		if m.limit == 1 && d.grouped && earlier.grouped && !m.converged(earlier) {
			m.violate("%s went before %s in their group", d.name, earlier.name)
		}
	}
}

func (m *model) destroying(req *nodes.Request, key, resource string) {
	if !m.approved[key+"#"+resource] {
		if m.announced[req.Node]--; m.announced[req.Node] < 0 {
			m.violate("%s: %s of %s", destroyedUnseen, resource, key)
		}
	}
	d, record := m.nodeOf(key), m.before[key]
	declaredSo := d != nil && d.protect && (d.key() == key || record != nil && !record.Deposed)
	if declaredSo || record != nil && record.Protect && !slices.Contains(m.options.AllowDestroy, req.Node) {
		m.violate("%s of %s was destroyed although it is protected", resource, key)
	}
}

func (m *model) deleting(_ *nodes.Request, key string) {
	d := m.nodeOf(key)
	if !m.down && (!m.options.Prune || d != nil && d.key() == key) {
		m.violate("%s was deleted without --prune, or while the file declares it", key)
	}
	if d != nil && d.changedKind {
		return
	}
	if !m.down && d != nil && !m.converged(d) {
		m.violate("%s was deleted before its replacement was healthy", key)
	}
	tracked := m.tracked()
	for user, live := range m.objects {
		if tracked[user] != nil && (slices.Contains(live.Uses, key) || "/"+strings.Split(user, "/")[0] == key) {
			m.violate("%s was deleted while %s uses it", key, user)
		}
	}
}

func (m *model) forgetting(record *state.Record) {
	key := targetOf(record.Inputs).key()
	if m.kept[record.Name] {
		m.released[key] = true
	}
	if was := m.before[key]; was != nil && was.Protect {
		m.violate("%s was forgotten although it is protected", key)
	}
}
