// Package command implements the kind "command": a program of the user's.
//
// There is no live object to compare with, so the record is all there is. A plan compares
// inputs and the checksums of files with the recorded ones, and runs nothing. The memo holds
// those checksums, and the outputs of the last `up` that succeeded.
//
// A script is the file that a command line runs, if a relative path names it: the program
// itself, or what an interpreter is given. The scripts and `files` are recorded, so that
// `down` still works when they are gone.
package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

const memoVersion = 1

// These fields hold command lines.
const (
	upField    = "up"
	downField  = "down"
	checkField = "check"
)

// New returns the driver.
func New() nodes.Driver { return driver{} }

type driver struct{}

type inputs struct {
	Up            []string          `json:"up"`
	Down          []string          `json:"down"`
	Check         []string          `json:"check"`
	Inputs        map[string]any    `json:"inputs"`
	Env           map[string]string `json:"env"`
	Files         []string          `json:"files"`
	SecretOutputs []string          `json:"secretOutputs"`
	Before        string            `json:"before"`
}

func (in inputs) line(field string) []string {
	return map[string][]string{upField: in.Up, downField: in.Down, checkField: in.Check}[field]
}

type memo struct {
	Version int `json:"version"`
	// Begun is set once `up` may have run.
	Begun bool `json:"begun,omitempty"`
	// Watched has the checksums of the files whose change runs `up`, by name. Recorded is a
	// digest of those and of the other scripts.
	Watched  map[string]string `json:"watched,omitempty"`
	Recorded string            `json:"recorded,omitempty"`
	Outputs  nodes.Values      `json:"outputs,omitzero"`
}

// A node is a request, decoded.
type node struct {
	inputs
	req  *nodes.Request
	memo memo
}

func newNode(req *nodes.Request) (*node, error) {
	n := &node{req: req}
	if err := data.ReadMemo(req, memoVersion, &n.memo); err != nil {
		return nil, err
	}
	if err := req.Inputs.Decode(&n.inputs); err != nil {
		return nil, fmt.Errorf("reading the inputs: %w", err)
	}
	return n, nil
}

func (n *node) outputs() nodes.Values {
	outputs := n.memo.Outputs
	if outputs.Data == nil {
		outputs.Data = map[string]any{}
	}
	for _, name := range data.Union(n.SecretOutputs) {
		if _, found := outputs.Data[name]; found {
			outputs.Secret = append(outputs.Secret, nodes.Path{name})
		}
	}
	return outputs
}

// planned returns the node of a plan, whose memo is the one that the plan recorded.
func planned(plan *nodes.Plan) (*node, error) {
	n, ok := plan.Private.(*node)
	if !ok {
		return nil, errors.New("the plan was not made by the command driver")
	}
	return n, nil
}

// Apply runs `up`, and records its outputs.
func (driver) Apply(ctx context.Context, req *nodes.Request, plan *nodes.Plan) error {
	n, err := planned(plan)
	if err != nil {
		return err
	}
	outputs, err := n.run(ctx, upField)
	if err != nil {
		return err
	}
	n.memo.Outputs = nodes.Values{Data: outputs}
	return req.Save([]byte(data.Text(n.memo)))
}

const checkInterval = 2 * time.Second

// Await waits for `check`. That of a node with `before` is about one run, so it follows only that.
func (driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	n, err := newNode(req)
	if plan != nil {
		n, err = planned(plan)
	}
	if err != nil {
		return nodes.Values{}, err
	}
	if n.Check == nil || n.Before != "" && (plan == nil || plan.Action == nodes.None) {
		return n.outputs(), nil
	}
	var last error
	for pause := checkInterval / 16; ; pause = min(2*pause, checkInterval) {
		_, err := n.run(ctx, checkField)
		switch {
		case err == nil:
			return n.outputs(), nil
		case plan == nil || problem.IsRefusal(err):
			return nodes.Values{}, err
		case ctx.Err() == nil || last == nil: // An attempt that was cut short says less than the one before.
			last = err
		}
		if req.Progress("waiting for its check to pass"); !await.Sleep(ctx, pause) {
			return nodes.Values{}, last
		}
	}
}

// PlanDelete runs nothing. What `down` destroys cannot be known, so it is shown itself.
func (driver) PlanDelete(_ context.Context, req *nodes.Request) (*nodes.Plan, error) {
	n, err := newNode(req)
	if err != nil {
		return nil, err
	}
	if n.Down == nil || !n.memo.Begun || req.OnDelete == nodes.Keep {
		return &nodes.Plan{Action: nodes.None}, nil
	}
	return &nodes.Plan{Action: nodes.Delete, Changes: []nodes.Change{
		{Path: downField, Op: nodes.Remove, Destructive: true, Detail: "runs " + proc.ShellLine(n.Down...)},
	}}, nil
}

// Delete runs `down`, if `up` may have run.
func (driver) Delete(ctx context.Context, req *nodes.Request) error {
	n, err := newNode(req)
	if err == nil && n.Down != nil && n.memo.Begun {
		_, err = n.run(ctx, downField)
	}
	return err
}

// Exec gives a command the variables that the node's own programs get.
func (driver) Exec(ctx context.Context, req *nodes.Request, run func(nodes.Shell) error) error {
	n, err := newNode(req)
	if err != nil {
		return err
	}
	s, err := n.openScratch(ctx, true)
	if err != nil {
		return err
	}
	return errors.Join(run(nodes.Shell{Dir: req.Dir, Env: s.env, Inherit: s.lock.File()}), s.close())
}
