// Package terraform is the kind of node that applies a Terraform or OpenTofu
// root module. Package tf runs the tool; this one decodes a request, finds the
// module and turns tf's answers into the engine's.
//
// The memo is the node's own record: which Terraform state is its, and a pin. A
// pin says that the recorded module was downloaded, and from which address, so
// that it is not downloaded again until the address changes.
package terraform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

const memoVersion = 1

// New returns the driver for one command. It reads or downloads each module
// once, however many nodes use it.
func New() nodes.Driver { return &driver{} }

type driver struct {
	// sources are keyed by directory or address.
	sources await.Once[string, download]
	memory
	shared tf.Shared
}

type inputs struct {
	tf.Settings
	Source   string   `json:"source"`
	Version  string   `json:"version"`
	VarFiles []string `json:"varFiles"`
}

type memo struct {
	Version int       `json:"version"`
	State   tf.Record `json:"state"`
	Pin     pin       `json:"pin,omitzero"`
}

// A node is a request, decoded.
type node struct {
	inputs
	memo   memo
	local  bool
	module *tf.Module
}

func (d *driver) newNode(req *nodes.Request) (*node, error) {
	n := &node{}
	if err := req.Inputs.Decode(&n.inputs); err != nil {
		return nil, fmt.Errorf("reading the inputs: %w", err)
	}
	if err := data.ReadMemo(req, memoVersion, &n.memo); err != nil {
		return nil, err
	}
	n.module = &tf.Module{Settings: n.Settings, Request: req, Record: n.memo.State, Shared: &d.shared}
	n.module.Save = func(record tf.Record) error { return n.module.Request.Save(n.encodeMemo(record)) }

	if n.local = n.isLocal(); n.local {
		n.module.Dir = withoutLinks(localfs.ResolveIn(req.Root, req.Dir, n.Source))
	}
	return n, nil
}

func withoutLinks(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir) // The directory may be gone.
	return cmp.Or(resolved, dir)
}

// resolve finds one of the node's sources.
func (n *node) resolve(name string) string {
	return localfs.ResolveIn(n.module.Request.Root, n.module.Request.SourceRoot(), name)
}

func (n *node) encodeMemo(record tf.Record) json.RawMessage {
	return json.RawMessage(data.Text(memo{Version: memoVersion, State: record, Pin: n.memo.Pin}))
}
