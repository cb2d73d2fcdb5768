package conformance_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/kinds"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	subject = "subject"
	// patience bounds one process. Only a failure takes this long.
	patience = 5 * time.Minute
)

// A record is what state holds about a node. A stored one is never modified.
type record struct {
	inputs, outputs nodes.Values
	memo            json.RawMessage
	source          []byte
	unfinished      bool
}

// A node is a fixture with its state and its machine. Its methods call the driver
// as the engine does, each in a process of its own.
type node struct {
	fixture
	kind string
	// dir holds the user's files, cache what is disposable, and storage the rest.
	dir, cache, storage string
	editions            map[int]nodes.Values
	// env is the last edition's.
	env *graph.Env
	// record is nil while state has nothing of the node.
	record *record
	log    log
	// wrap, if set, stands between the suite and the driver.
	wrap func(nodes.Driver) nodes.Driver
}

func newNode(t *testing.T, kind string, f fixture) *node {
	t.Helper()
	root := t.TempDir()
	n := &node{
		fixture: f, kind: kind, editions: map[int]nodes.Values{},
		dir: filepath.Join(root, "env"), cache: filepath.Join(root, "cache"), storage: filepath.Join(root, "state"),
	}
	must(t, n.restoreFiles())
	for _, edition := range []int{1, 2} {
		tags := append(slices.Clone(f.tags), fmt.Sprint("edition=", edition))
		env, err := graph.Load(filepath.Join(n.dir, "env.cue"), graph.Options{Tags: tags})
		must(t, err)
		n.env = env
		n.editions[edition], err = env.Inputs(subject, graph.Known{})
		must(t, err)
	}
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) restoreFiles() error {
	return os.CopyFS(n.dir, os.DirFS(filepath.Join("testdata", n.kind)))
}

// request returns one that may only read. It is made from the record if edition is 0.
func (n *node) request(edition int) *nodes.Request {
	req := &nodes.Request{
		Environment: "conformance", Node: subject, ID: subject + "-" + n.kind, Dir: n.dir,
		StateURL: n.env.State.URL, Wanted: n.env.Node(subject).Wanted,
		Inputs: n.editions[edition], Preview: edition != 0, Recorded: edition == 0,
		WorkDir: filepath.Join(n.cache, "work"), CacheDir: n.cache, Storage: nodes.Storage{Dir: n.storage},
		Save:     func(json.RawMessage) error { return errors.New("Save was called where it is not allowed") },
		Progress: func(step string) { fmt.Fprintln(&n.log, step) },
		Warn:     func(text string) { fmt.Fprintln(&n.log, text) },
		Conceal:  func(...string) {},
		Log:      &n.log,
	}
	if r := n.record; r != nil {
		req.Prior = &nodes.Prior{
			Inputs: r.inputs, Outputs: r.outputs, Memo: r.memo, Unfinished: r.unfinished,
			Source: func(context.Context) ([]byte, error) { return r.source, nil },
		}
		if req.Recorded {
			req.Inputs = r.inputs
		}
	}
	return req
}

// process runs a function with a driver that has seen nothing yet.
func (n *node) process(ctx context.Context, run func(context.Context, nodes.Driver) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all := kinds.New()
	driver := all.Drivers[n.kind]
	if n.wrap != nil {
		driver = n.wrap(driver)
	}
	return errors.Join(run(ctx, driver), all.Close())
}

func validateAndPlan(ctx context.Context, driver nodes.Driver, req *nodes.Request) (*nodes.Plan, error) {
	if _, err := driver.Validate(ctx, req); err != nil {
		return nil, err
	}
	return driver.Plan(ctx, req)
}

func (n *node) plan(ctx context.Context, req *nodes.Request) (plan *nodes.Plan, err error) {
	err = n.process(ctx, func(ctx context.Context, driver nodes.Driver) (err error) {
		plan, err = validateAndPlan(ctx, driver, req)
		return err
	})
	return plan, err
}

func (n *node) planDelete(ctx context.Context, req *nodes.Request) (plan *nodes.Plan, err error) {
	err = n.process(ctx, func(ctx context.Context, driver nodes.Driver) (err error) {
		planner, ok := driver.(nodes.DeletePlanner)
		if !ok {
			return errors.New("the driver has no PlanDelete")
		}
		plan, err = planner.PlanDelete(ctx, req)
		return err
	})
	return plan, err
}

func (n *node) probe(ctx context.Context, req *nodes.Request) error {
	return n.process(ctx, func(ctx context.Context, driver nodes.Driver) error {
		_, err := driver.Await(ctx, req, nil)
		return err
	})
}

// up brings the node to an edition, unless it meets the crash, which may be nil.
func (n *node) up(ctx context.Context, edition int, c *crash) error {
	fmt.Fprintf(&n.log, "--- up to edition %d, %s\n", edition, c)
	return n.process(ctx, func(ctx context.Context, driver nodes.Driver) error {
		req := n.request(edition)
		plan, err := validateAndPlan(ctx, driver, req)
		if err != nil {
			return fmt.Errorf("planning: %w", err)
		}
		if plan.Action == nodes.Replace || plan.Adopt {
			return fmt.Errorf("the plan does not know the node's own object: action %s, adopt %v", plan.Action,
				plan.Adopt)
		}
		w := n.newWriter(req, c)
		w.next.inputs = req.Inputs
		if plan.Memo != nil {
			w.setMemo(plan.Memo)
		}
		if plan.Source != nil {
			if w.next.source, err = plan.Source(); err != nil {
				return err
			}
		}
		if plan.Action != nodes.None {
			if err := w.write(func() error { return driver.Apply(ctx, req, plan) }); err != nil {
				return fmt.Errorf("applying: %w", err)
			}
			w.next.unfinished = false
			w.store()
		}
		if w.next.outputs, err = driver.Await(ctx, req, plan); err != nil {
			return fmt.Errorf("awaiting: %w", err)
		}
		w.next.unfinished = false
		w.store()
		if releaser, ok := driver.(nodes.Releaser); ok && plan.Releases {
			return releaser.Release(ctx, req, plan)
		}
		return nil
	})
}

// down deletes the node and drops its record, unless it meets the crash.
func (n *node) down(ctx context.Context, c *crash) error {
	if n.record == nil {
		return nil
	}
	fmt.Fprintf(&n.log, "--- down, %s\n", c)
	return n.delete(ctx, n.request(0), c)
}

func (n *node) delete(ctx context.Context, req *nodes.Request, c *crash) error {
	return n.process(ctx, func(ctx context.Context, driver nodes.Driver) error {
		if err := n.newWriter(req, c).write(func() error { return driver.Delete(ctx, req) }); err != nil {
			return fmt.Errorf("deleting: %w", err)
		}
		n.record = nil
		return os.RemoveAll(req.WorkDir)
	})
}

// A writer keeps a node's record up to date during one process.
type writer struct {
	node  *node
	req   *nodes.Request
	crash *crash
	next  record
}

func (n *node) newWriter(req *nodes.Request, c *crash) *writer {
	w := &writer{node: n, req: req, crash: cmp.Or(c, &crash{at: never})}
	if n.record != nil {
		w.next = *n.record
	}
	req.Save = func(memo json.RawMessage) error {
		w.setMemo(memo)
		return w.crash.save(n.gateway, w.store)
	}
	return w
}

func (w *writer) setMemo(memo json.RawMessage) {
	w.next.memo = slices.Clone(memo)
	if w.req.Prior != nil {
		w.req.Prior.Memo = w.next.memo
	}
}

func (w *writer) store() {
	if !w.crash.happened {
		w.node.record = new(w.next)
	}
}

// write records that an operation is under way, and carries it out.
func (w *writer) write(operation func() error) error {
	w.next.unfinished = true
	w.store()
	if err := w.crash.pass(w.node.gateway, beforeWork); err != nil {
		return err
	}
	if err := operation(); err != nil {
		return err
	}
	return w.crash.pass(w.node.gateway, afterWork)
}

// A log collects what drivers say, for the report of a failure.
type log struct {
	mu   sync.Mutex
	text []byte
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *log) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.Split(string(l.text), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "\n")
}
