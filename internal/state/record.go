package state

import (
	"encoding/json"

	"github.com/orchestrate/orchestrate/nodes"
)

// State is everything recorded about one environment.
type State struct {
	// Lineage is random, set by the first write, and empty before it.
	Lineage string
	// Serial grows with every Put and Remove, and with nothing else.
	Serial uint64
	// Records are keyed by ID. A Record is never modified once stored.
	Records map[string]*Record
}

// A Phase is how far a node's last operation got.
type Phase string

// Applying and Deleting are recorded before the first side effect.
const (
	Applying Phase = "applying"
	Applied  Phase = "applied"
	Healthy  Phase = "healthy"
	Deleting Phase = "deleting"
)

// A Record is what is known about one node, enough to delete it without the file.
type Record struct {
	// ID stays the same when the node is renamed.
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Retired marks the old object of a replaced node, which awaits deletion.
	// Among the other records, names are unique.
	Retired bool  `json:"retired,omitempty"`
	Phase   Phase `json:"phase"`

	// Inputs are those of the last write that was begun.
	Inputs nodes.Values `json:"inputs"`
	// Provided are the kind's outputs when the node was last healthy. Derived
	// are those that the file adds to them.
	Provided nodes.Values `json:"provided"`
	Derived  nodes.Values `json:"derived,omitzero"`
	// Needs are the IDs of the upstream nodes.
	Needs []string `json:"needs,omitempty"`
	// Hosts are those of Needs that the node's cluster comes from.
	Hosts []string `json:"hosts,omitempty"`
	// Outlasts, on an orphan, are the IDs of all that was downstream of it. It is
	// deleted only once those are healthy without it.
	Outlasts []string `json:"outlasts,omitempty"`
	// Wires say which inputs to fetch afresh before a deletion.
	Wires []Wire `json:"wires,omitempty"`

	// Memo belongs to the driver.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Source is the key of the archive stored by Session.PutSource.
	Source string `json:"source,omitempty"`
	// Digest fingerprints the local files that the node was applied from.
	Digest string   `json:"digest,omitempty"`
	Claims []string `json:"claims,omitempty"`

	Adopted  bool   `json:"adopted,omitempty"`
	Protect  bool   `json:"protect,omitempty"`
	OnDelete string `json:"onDelete,omitempty"`
	Timeout  string `json:"timeout,omitempty"`

	// Written is the engine's clock when a write to the node last began.
	// Confirmed is the latest Written among the node's ancestors when it was
	// last healthy.
	Written   uint64 `json:"written,omitempty"`
	Confirmed uint64 `json:"confirmed,omitempty"`
}

// A Wire says that an input is a copy of a credential or a volatile output.
type Wire struct {
	Input nodes.Path `json:"input"`
	// From is the upstream's ID. If it is empty, Output names a top-level secret.
	From   string     `json:"from,omitempty"`
	Output nodes.Path `json:"output"`
}
