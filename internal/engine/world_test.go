package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

var errCrashed = errors.New("crashed")

// An object is what a node makes in the model's world.
type object struct {
	Object   string   `json:"object"`
	Value    int      `json:"value"`
	Upstream []string `json:"upstream"`
	Uses     []string `json:"uses"`

	healthy bool
}

// token is the object's output. Half of all edits leave it as it was.
func (o object) token() string { return data.Digest([]any{o.Object, o.Value / 2, o.Upstream})[:8] }

func (o object) outputs() nodes.Values {
	return nodes.Values{Data: map[string]any{"token": o.token(), "object": o.Object}}
}

// A world is a driver and a state store that can fail, and die between any two
// steps. No real program can be made to do that at a chosen instant.
type world struct {
	t *testing.T

	mu      sync.Mutex
	objects map[string]object
	records map[string][]byte

	// fuse is the number of steps until the crash, or negative.
	fuse int
	// failing names the step at which each faulty object fails.
	failing map[string]string
	// beforeWrite checks the guarantees at each write; a nil object is a deletion.
	beforeWrite func(name string, next *object)

	writes, saves int
	changing      map[string]bool
}

// step runs one atomic step, unless the process has died or the step is to fail.
func (w *world) step(kind, name string, do func()) error {
	runtime.Gosched()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fuse == 0 {
		return errCrashed
	}
	w.fuse--
	if w.failing[name] == kind {
		delete(w.changing, name)
		return fmt.Errorf("%s of %s failed", kind, name)
	}
	do()
	return nil
}

func objectIn(inputs nodes.Values) object {
	var spec struct{ Vars object }
	if err := inputs.Decode(&spec); err != nil {
		panic(err)
	}
	return spec.Vars
}

func (w *world) Validate(context.Context, *nodes.Request) (nodes.Declaration, error) {
	return nodes.Declaration{Outputs: []string{"object", "token"}}, nil
}

func (w *world) Plan(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	if !req.Inputs.IsKnown() {
		w.t.Errorf("%s was planned with unknown inputs", req.Node)
	}
	want := objectIn(req.Inputs)
	plan := &nodes.Plan{Outputs: want.outputs(), Claims: []string{want.Object}}
	return plan, w.step("plan", want.Object, func() {
		live, exists := w.objects[want.Object]
		switch {
		case req.Prior != nil && objectIn(req.Prior.Inputs).Object != want.Object:
			plan.Action = nodes.Replace
		case !exists:
			plan.Action, plan.Outputs = nodes.Create, nodes.Values{Unknown: []nodes.Path{{}}}
		case data.Text(live) != data.Text(want):
			plan.Action = nodes.Update
			plan.Changes = []nodes.Change{{Path: "spec", Op: nodes.Modify, From: data.Text(live), To: data.Text(want)}}
		default:
			plan.Action = nodes.None
		}
		plan.Adopt = exists && req.Prior == nil
	})
}

func (w *world) Apply(_ context.Context, req *nodes.Request, _ *nodes.Plan) error {
	want := objectIn(req.Inputs)
	err := w.step("apply", want.Object, func() {
		w.changing[want.Object] = true
		w.beforeWrite(want.Object, &want)
		w.objects[want.Object] = want
		w.writes++
	})
	return errors.Join(err, w.step("return", want.Object, func() {}))
}

func (w *world) Await(_ context.Context, req *nodes.Request, _ *nodes.Plan) (outputs nodes.Values, err error) {
	name := objectIn(req.Inputs).Object
	err = w.step("await", name, func() {
		live := w.objects[name]
		live.healthy = true
		w.objects[name], outputs = live, live.outputs()
		delete(w.changing, name)
	})
	return outputs, err
}

func (w *world) Delete(_ context.Context, req *nodes.Request) error {
	name := objectIn(req.Inputs).Object
	return w.step("delete", name, func() {
		w.beforeWrite(name, nil)
		delete(w.objects, name)
		w.writes++
	})
}

func (w *world) Put(_ context.Context, record *state.Record) error {
	text, err := json.Marshal(record)
	return errors.Join(err, w.step("put", "", func() { w.records[record.ID] = text; w.saves++ }))
}

func (w *world) Remove(_ context.Context, id string) error {
	return w.step("put", "", func() { delete(w.records, id); w.saves++ })
}

func (w *world) PutSource(context.Context, []byte) (string, error) {
	return "", errors.New("the model has no sources")
}

// read returns the state as a new process would find it.
func (w *world) read() *state.State {
	found := &state.State{Records: map[string]*state.Record{}}
	for id, text := range w.records {
		found.Records[id] = &state.Record{}
		if err := json.Unmarshal(text, found.Records[id]); err != nil {
			w.t.Fatal(err)
		}
	}
	return found
}

// untracked lists the objects that state has lost sight of.
func (w *world) untracked() []string {
	lost := slices.Sorted(maps.Keys(w.objects))
	for _, record := range w.read().Records {
		lost = slices.DeleteFunc(lost, func(name string) bool { return name == objectIn(record.Inputs).Object })
	}
	return lost
}
