package engine_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/engine"
	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A spec is a node of the model's file. It needs only earlier ones.
type spec struct {
	name, movedFrom string
	object, former  string
	value           int
	needs           []*spec
	grouped         bool
}

// want is the object that the node stands for once everything has converged.
func (s *spec) want() object {
	o := object{Object: s.object, Value: s.value, Upstream: []string{}, Uses: []string{}}
	for _, need := range s.needs {
		o.Upstream, o.Uses = append(o.Upstream, need.want().token()), append(o.Uses, need.object)
	}
	return o
}

type model struct {
	*world
	rng   *rand.Rand
	dir   string
	specs []*spec
	limit int
	names int
}

// TestGuaranteesHoldThroughEditsFailuresAndCrashes drives the engine through
// random histories. The world checks the guarantees at every write.
func TestGuaranteesHoldThroughEditsFailuresAndCrashes(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &model{
				world: &world{t: t, objects: map[string]object{}, records: map[string][]byte{}},
				rng:   rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), limit: 1 + int(seed%2),
			}
			for range 4 + m.rng.IntN(4) {
				m.add()
			}
			for range 8 {
				m.troubledUp()
				for range 1 + m.rng.IntN(3) {
					m.edit()
				}
			}
			m.converges()
			m.tearsDown()
		})
	}
}

func (m *model) name(prefix string) string {
	m.names++
	return fmt.Sprintf("%s%d", prefix, m.names)
}

func (m *model) add() {
	s := &spec{name: m.name("n"), object: m.name("o"), grouped: m.rng.IntN(3) == 0}
	m.specs = append(m.specs, s)
	m.rewire(len(m.specs) - 1)
}

func (m *model) rewire(i int) {
	m.specs[i].needs = slices.DeleteFunc(slices.Clone(m.specs[:i]), func(*spec) bool { return m.rng.IntN(i+1) > 1 })
}

func (m *model) edit() {
	i := m.rng.IntN(len(m.specs))
	s := m.specs[i]
	switch m.rng.IntN(9) {
	case 0:
		m.add()
	case 1:
		if len(m.specs) > 2 {
			m.specs = slices.Delete(m.specs, i, i+1)
			for _, other := range m.specs {
				other.needs = slices.DeleteFunc(other.needs, func(need *spec) bool { return need == s })
			}
		}
	case 2:
		m.rewire(i)
	case 3:
		if s.movedFrom == "" {
			s.movedFrom, s.name = s.name, m.name("n")
		}
	case 4:
		s.former, s.object = s.object, m.name("o")
	case 5:
		// The file goes back to an object that may or may not be deleted yet.
		if s.former != "" && s.movedFrom == "" {
			s.object, s.former = s.former, s.object
		}
	case 6:
		if live, ok := m.objects[s.object]; ok {
			live.Value += 100
			m.objects[s.object] = live
		}
	default:
		s.value++
	}
}

func (m *model) file() string {
	var text strings.Builder
	var order []string
	text.WriteString("name: \"model\"\n")
	for _, s := range m.specs {
		var tokens, objects []string
		for _, need := range s.needs {
			tokens = append(tokens, "nodes."+need.name+".outputs.token")
			objects = append(objects, "nodes."+need.name+".outputs.object")
		}
		fmt.Fprintf(&text, "nodes: %s: {kind: \"terraform\", source: \".\", vars: {object: %q, value: %d, upstream: [%s], uses: [%s]}}\n",
			s.name, s.object, s.value, strings.Join(tokens, ", "), strings.Join(objects, ", "))
		if s.movedFrom != "" {
			fmt.Fprintf(&text, "nodes: %s: movedFrom: %q\n", s.name, s.movedFrom)
		}
		if s.grouped {
			fmt.Fprintf(&text, "nodes: %s: group: \"g\"\n", s.name)
			order = append(order, s.name)
		}
	}
	if len(order) > 0 {
		fmt.Fprintf(&text, "groups: g: {limit: %d, order: %s}\n", m.limit, data.Text(order))
	}
	return text.String()
}

// command runs work as a new process would, and returns each node's last event.
func (m *model) command(options engine.Options, work func(*engine.Engine) error) (map[string]engine.EventType, error) {
	t := m.t
	path := filepath.Join(m.dir, "env.cue")
	must(t, os.WriteFile(path, []byte(m.file()), 0o600))
	env, err := graph.Load(path, graph.Options{})
	must(t, err)
	store, err := state.Open(t.Context(), state.Config{Dir: env.Dir, Name: env.Name})
	must(t, err)
	last := map[string]engine.EventType{}
	m.changing, m.writes, m.saves = map[string]bool{}, 0, 0
	e, err := engine.New(engine.Config{
		Env: env, Kinds: engine.Kinds{Drivers: map[string]nodes.Driver{"terraform": m.world}},
		Store: store, State: m.read(), Recorder: m.world, Masker: redact.New(), CacheDir: m.dir, Options: options,
		Emit: func(event engine.Event) {
			if !event.Retired {
				last[event.Node] = event.Event
			}
		},
	})
	must(t, err)
	defer e.Close()
	err = work(e)
	if lost := m.untracked(); len(lost) > 0 {
		t.Fatalf("state lost track of %v\n%s", lost, m.file())
	}
	return last, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var errRefused = errors.New("refused before any write")

func (m *model) up(prune bool) (map[string]engine.EventType, error) {
	options := engine.Options{Parallel: 1 + m.rng.IntN(4), Prune: prune}
	reviewed := m.rng.IntN(2) == 0
	m.beforeWrite = func(name string, next *object) { m.checkWrite(name, next, options) }
	return m.command(options, func(e *engine.Engine) error {
		_, err := e.Preview(m.t.Context())
		if m.writes+m.saves > 0 {
			m.t.Error("planning wrote something")
		}
		must(m.t, err)
		if e.Consent() != nil {
			return errRefused
		}
		var approval engine.Approval
		if reviewed {
			// A deferred node may turn out to be replaced.
			approval = engine.Approval{Reviewed: e.Bindings(), Stale: true}
			e.AllowDestroy = slices.Collect(maps.Keys(approval.Reviewed))
		}
		return e.Up(m.t.Context(), approval)
	})
}

func (m *model) specOf(name string) *spec {
	if i := slices.IndexFunc(m.specs, func(s *spec) bool { return s.object == name }); i >= 0 {
		return m.specs[i]
	}
	return nil
}

func (m *model) converged(s *spec) bool {
	live := m.objects[s.object]
	return live.healthy && data.Text(live) == data.Text(s.want())
}

func (m *model) checkWrite(name string, next *object, options engine.Options) {
	s := m.specOf(name)
	if next == nil {
		if !options.Prune || s != nil {
			m.t.Errorf("%s was deleted without --prune, or while the file declares it\n%s", name, m.file())
		}
		m.checkUnused(name)
		return
	}
	if data.Text(next) != data.Text(s.want()) {
		m.t.Errorf("%s was given %s, want %s", s.name, data.Text(next), data.Text(s.want()))
	}
	for _, need := range s.needs {
		if !m.converged(need) {
			m.t.Errorf("%s was written before %s was healthy at its spec", s.name, need.name)
		}
	}
	grouped := 0
	for changing := range m.changing {
		if m.specOf(changing).grouped {
			grouped++
		}
	}
	if len(m.changing) > options.Parallel || grouped > m.limit {
		m.t.Errorf("%v change at once, with --parallel %d and a group limit of %d", m.changing, options.Parallel, m.limit)
	}
	for _, earlier := range m.specs[:slices.Index(m.specs, s)] {
		if m.limit == 1 && s.grouped && earlier.grouped && !m.converged(earlier) {
			m.t.Errorf("%s went before %s in their group", s.name, earlier.name)
		}
	}
}

func (m *model) checkUnused(name string) {
	if _, exists := m.objects[name]; !exists {
		return
	}
	for _, user := range m.objects {
		if slices.Contains(user.Uses, name) {
			m.t.Errorf("%s was deleted while %s uses it\n%s", name, user.Object, m.file())
		}
	}
}

// trouble arranges a crash, or some failures, or neither.
func (m *model) trouble() {
	m.fuse, m.failing = -1, map[string]string{}
	switch m.rng.IntN(3) {
	case 0:
		m.fuse = m.rng.IntN(8 * len(m.specs))
	case 1:
		for _, name := range slices.Sorted(maps.Keys(m.objects)) {
			if m.rng.IntN(8) == 0 {
				m.failing[name] = "delete"
			}
		}
		steps := []string{"plan", "apply", "return", "await"}
		m.failing[m.specs[m.rng.IntN(len(m.specs))].object] = steps[m.rng.IntN(len(steps))]
	}
}

// troubledUp checks that a failure skips its dependents, and nothing else.
func (m *model) troubledUp() {
	m.trouble()
	last, err := m.up(m.rng.IntN(4) > 0)
	if m.fuse == 0 || errors.Is(err, errRefused) {
		return
	}
	groupStopped := false
	for _, s := range m.specs {
		blocked := slices.ContainsFunc(s.needs, func(need *spec) bool { return !ended(last[need.name]) })
		faulty := m.failing[s.object] != "" || m.failing[s.former] != ""
		switch event := last[s.name]; {
		case blocked && event != engine.Skipped:
			m.t.Errorf("%s ended %s although its upstream did not finish", s.name, event)
		case ended(event) && !m.converged(s):
			m.t.Errorf("%s ended %s, and is %s", s.name, event, data.Text(m.objects[s.object]))
		case !ended(event) && err == nil:
			m.t.Errorf("%s ended %s, and the run succeeded", s.name, event)
		case event == engine.Skipped && !blocked && (!s.grouped || !groupStopped):
			m.t.Errorf("%s was skipped for no reason\n%s", s.name, m.file())
		case event == engine.Failed && !faulty && len(m.failing) == 0:
			m.t.Errorf("%s failed for no reason\n%s", s.name, m.file())
		}
		groupStopped = groupStopped || s.grouped && !ended(last[s.name])
	}
}

func ended(event engine.EventType) bool { return event == engine.Healthy || event == engine.Unchanged }

func (m *model) converges() {
	m.fuse, m.failing = -1, nil
	if last, err := m.up(true); err != nil {
		m.t.Fatalf("a clean up: %v, %v\n%s", err, last, m.file())
	}
	for _, s := range m.specs {
		if !m.converged(s) {
			m.t.Errorf("%s is %s, want %s", s.name, data.Text(m.objects[s.object]), data.Text(s.want()))
		}
	}
	if len(m.objects) != len(m.specs) || len(m.records) != len(m.specs) {
		m.t.Errorf("%d objects and %d records for %d nodes", len(m.objects), len(m.records), len(m.specs))
	}
	if _, err := m.up(true); err != nil || m.writes+m.saves > 0 {
		m.t.Errorf("a second up: %v, with %d writes and %d saves", err, m.writes, m.saves)
	}
}

func (m *model) tearsDown() {
	m.beforeWrite = func(name string, _ *object) { m.checkUnused(name) }
	down := func(e *engine.Engine) error { return e.Down(m.t.Context()) }
	for range 2 {
		m.trouble()
		_, _ = m.command(engine.Options{Parallel: 3}, down)
	}
	m.fuse, m.failing = -1, nil
	if _, err := m.command(engine.Options{Parallel: 3}, down); err != nil || len(m.objects)+len(m.records) > 0 {
		m.t.Errorf("down: %v, leaving %v and %d records", err, m.objects, len(m.records))
	}
}
