package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

var errCrashed = errors.New("crashed")

// A world is a driver and a state store that can fail, and die between any two
// steps. No real program can be made to do that at a chosen instant.
type world struct {
	mu sync.Mutex
	// objects are by key: the cluster, a slash and the name.
	objects    map[string]*object
	records    map[string][]byte
	tombstones map[string]state.Tombstone
	serial     uint64

	// feed stands for a data source: it gives an object more resources than the file does.
	feed map[string][]string
	// epoch changes every cluster's token.
	epoch int
	// outage names a cluster that cannot be reached.
	outage string
	// fuse is the number of steps until the crash, or negative.
	fuse int
	// failing names the step at which each faulty object fails.
	failing map[string]string
	// sabotage names a fault in the driver, for showing that the checks can fail.
	sabotage string
	// pause, if set, is called before each plan, without the lock.
	pause func(req *nodes.Request)

	observer
	writes, saves int
	changing      map[string]bool
}

// An observer is told of each effect just before it happens.
type observer interface {
	writing(key string, next spec)
	destroying(req *nodes.Request, key, resource string)
	deleting(req *nodes.Request, key string)
	forgetting(record *state.Record)
}

func newWorld(o observer) *world {
	return &world{
		objects: map[string]*object{}, records: map[string][]byte{}, tombstones: map[string]state.Tombstone{},
		feed: map[string][]string{}, fuse: -1, observer: o, changing: map[string]bool{},
	}
}

// A spec is what the file asks of an object.
type spec struct {
	Name  string `json:"name"`
	Value int    `json:"value"`
	// Generation replaces the resource "core" when it changes.
	Generation int `json:"generation"`
	// Hidden keeps the addresses of resources out of the plan.
	Hidden   bool     `json:"hidden"`
	Upstream []string `json:"upstream"`
	Uses     []string `json:"uses"`
}

// version is an object's output. Half of all edits leave it as it was.
func (s spec) version() string { return data.Digest([]any{s.Name, s.Value / 2, s.Upstream})[:8] }

type object struct {
	spec
	resources []string
	healthy   bool
}

// A target is a request's inputs. Only the kind helm has a cluster.
type target struct {
	Vars, Values *spec
	Cluster      struct{ Host, Token string }
}

func targetOf(inputs nodes.Values) (t target) {
	if err := inputs.Decode(&t); err != nil {
		panic(err)
	}
	if t.Values == nil {
		t.Values = t.Vars
	}
	return t
}

func (t target) key() string { return t.Cluster.Host + "/" + t.Values.Name }

func (w *world) token(cluster string) string { return fmt.Sprintf("token.%s.%d", cluster, w.epoch) }

func (w *world) outputs(t target) nodes.Values {
	return nodes.Values{Secret: []nodes.Path{{"token"}}, Volatile: []nodes.Path{{"token"}}, Data: map[string]any{
		"version": t.Values.version(), "key": t.key(), "host": t.Values.Name, "token": w.token(t.Values.Name),
	}}
}

func (w *world) reach(t target) error {
	switch host := t.Cluster.Host; {
	case host == "":
	case host == w.outage:
		return fmt.Errorf("injected: %s is unreachable", host)
	case t.Cluster.Token != w.token(host):
		return fmt.Errorf("%s rejected the credentials", host)
	}
	return nil
}

// step runs one atomic step, unless the process has died or the step is to fail.
func (w *world) step(kind string, t target, do func() error) error {
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fuse == 0 {
		return errCrashed
	}
	w.fuse--
	if t.Values != nil && w.failing[t.Values.Name] == kind {
		delete(w.changing, t.key())
		return fmt.Errorf("injected: %s of %s failed", kind, t.key())
	}
	if err := w.reach(t); err != nil {
		return err
	}
	return do()
}

// store is a step that changes the state.
func (w *world) store(do func()) error {
	return w.step("", target{}, func() error {
		do()
		w.saves++
		w.serial++
		return nil
	})
}

// change gives the exact address in Detail, which is how the checks know what was shown.
func (w *world) change(s spec, key, resource string, op nodes.Op) nodes.Change {
	change := nodes.Change{Path: resource, Op: op, Destructive: op != nodes.Add, Detail: key + "#" + resource}
	if s.Hidden {
		if change.Path = "resource[…]"; w.sabotage != "drops addresses" {
			change.Address = resource
		}
	}
	return change
}

func (w *world) Validate(context.Context, *nodes.Request) (nodes.Declaration, error) {
	return nodes.Declaration{Outputs: []string{"host", "key", "token", "version"}}, nil
}

func (w *world) Plan(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if !req.Inputs.IsKnown() {
		panic("planned with unknown inputs")
	}
	if w.pause != nil {
		w.pause(req)
	}
	t := targetOf(req.Inputs)
	plan := &nodes.Plan{Action: nodes.None, Claims: []string{t.key()}}
	return plan, w.step("plan", t, func() error {
		if req.Prior != nil && targetOf(req.Prior.Inputs).key() != t.key() {
			plan.Action = nodes.Replace
			if old := targetOf(req.Prior.Inputs); old.Cluster.Host != t.Cluster.Host {
				return w.reach(old)
			}
			return nil
		}
		live, exists := w.objects[t.key()]
		plan.Outputs, plan.Adopt = w.outputs(t), exists && req.Prior == nil
		if !exists {
			live, plan.Action, plan.Outputs = &object{}, nodes.Create, nodes.Values{Unknown: []nodes.Path{{}}}
		}
		wanted := append([]string{"core"}, w.feed[t.Values.Name]...)
		if plan.Private, plan.Changes = wanted, w.compare(t, live, wanted); exists && len(plan.Changes) > 0 {
			plan.Action = nodes.Update
		}
		return nil
	})
}

func (w *world) compare(t target, live *object, wanted []string) (changes []nodes.Change) {
	if from, to := data.Text(live.spec), data.Text(t.Values); from != to {
		changes = append(changes, nodes.Change{Path: "spec", Op: nodes.Modify, From: from, To: to})
	}
	for _, resource := range data.Union(live.resources, wanted) {
		switch {
		case !slices.Contains(live.resources, resource):
			changes = append(changes, w.change(*t.Values, t.key(), resource, nodes.Add))
		case !slices.Contains(wanted, resource):
			changes = append(changes, w.change(*t.Values, t.key(), resource, nodes.Remove))
		case resource == "core" && live.Generation != t.Values.Generation:
			changes = append(changes, w.change(*t.Values, t.key(), resource, nodes.Recreate))
		}
	}
	return changes
}

func (w *world) Apply(_ context.Context, req *nodes.Request, plan *nodes.Plan) error {
	t, wanted := targetOf(req.Inputs), plan.Private.([]string)
	err := w.step("apply", t, func() error {
		w.changing[t.key()] = true
		w.writing(t.key(), *t.Values)
		if live := w.objects[t.key()]; live != nil {
			for _, resource := range live.resources {
				recreated := resource == "core" && (live.Generation != t.Values.Generation || w.sabotage == "recreates unasked")
				if recreated || !slices.Contains(wanted, resource) {
					w.destroying(req, t.key(), resource)
				}
			}
		}
		w.objects[t.key()] = &object{spec: *t.Values, resources: wanted}
		w.writes++
		return nil
	})
	return errors.Join(err, w.step("return", t, func() error { return nil }))
}

func (w *world) Await(_ context.Context, req *nodes.Request, plan *nodes.Plan) (outputs nodes.Values, err error) {
	t := targetOf(req.Inputs)
	err = w.step("await", t, func() error {
		live := w.objects[t.key()]
		if live == nil {
			return errors.New("it does not exist")
		}
		if outputs = w.outputs(t); plan == nil {
			// Only planning renews a token.
			outputs = req.Prior.Outputs
			return nil
		}
		live.healthy = true
		delete(w.changing, t.key())
		return nil
	})
	return outputs, err
}

// recorded is the guard of a deletion: it refuses any cluster but the recorded one.
func (w *world) recorded(kind string, req *nodes.Request, do func(key string, live *object)) error {
	t := targetOf(req.Inputs)
	if t.key() != targetOf(req.Prior.Inputs).key() {
		return nodes.Refuse(nodes.Path{"cluster"}, "another cluster")
	}
	err := w.step(kind, t, func() error {
		if live := w.objects[t.key()]; live != nil {
			do(t.key(), live)
		}
		return nil
	})
	if w.sabotage == "takes unreachable for gone" {
		return nil
	}
	return err
}

func (w *world) PlanDelete(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	plan := &nodes.Plan{}
	if req.OnDelete == nodes.Keep {
		return plan, nil
	}
	return plan, w.recorded("list", req, func(key string, live *object) {
		for _, resource := range live.resources {
			plan.Changes = append(plan.Changes, w.change(live.spec, key, resource, nodes.Remove))
		}
	})
}

func (w *world) Delete(_ context.Context, req *nodes.Request) error {
	return w.recorded("delete", req, func(key string, live *object) {
		w.deleting(req, key)
		for _, resource := range live.resources {
			w.destroying(req, key, resource)
		}
		delete(w.objects, key)
		w.writes++
	})
}

func (w *world) Put(_ context.Context, record *state.Record) error {
	text, err := json.Marshal(record)
	return errors.Join(err, w.store(func() {
		w.records[record.ID] = text
		delete(w.tombstones, record.ID)
	}))
}

func (w *world) Remove(_ context.Context, id string) error {
	return w.store(func() { delete(w.records, id) })
}

func (w *world) Forget(_ context.Context, id, name string) error {
	return w.store(func() {
		w.forgetting(w.read().Records[id])
		delete(w.records, id)
		w.tombstones[id] = state.Tombstone{Name: name, Serial: w.serial}
	})
}

func (w *world) PutSource(context.Context, []byte) (string, error) {
	return "", errors.New("the world has no sources")
}

// read returns the state as a new process would find it.
func (w *world) read() *state.State {
	found := &state.State{Serial: w.serial, Records: map[string]*state.Record{}, Tombstones: maps.Clone(w.tombstones)}
	for id, text := range w.records {
		found.Records[id] = &state.Record{}
		if err := json.Unmarshal(text, found.Records[id]); err != nil {
			panic(err)
		}
	}
	return found
}

// tracked returns the record of each object that has one, by key.
func (w *world) tracked() map[string]*state.Record {
	byKey := map[string]*state.Record{}
	for _, record := range w.read().Records {
		byKey[targetOf(record.Inputs).key()] = record
	}
	return byKey
}
