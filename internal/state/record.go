package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/suggest"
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
	// Tombstones are keyed by the ID of a record that was forgotten.
	Tombstones map[string]Tombstone
}

// A Tombstone reserves the ID of a forgotten node. What the node made still
// exists, with its Terraform state and its labels under that ID, so the ID must
// go back to that node and to no other.
type Tombstone struct {
	// Name is the node's last name. It is empty for a deposed object.
	Name string `json:"name,omitempty"`
	// Serial is the state's when the record was forgotten.
	Serial uint64 `json:"serial"`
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
	// LaterName is set while `--revision` has given the node an earlier name. The file may still have this one.
	LaterName string `json:"laterName,omitempty"`
	// Deposed marks the old object of a replaced node, which awaits deletion.
	// Among the other records, names are unique. Stored formats, JSON output and
	// flags spell it "retired".
	Deposed bool `json:"retired,omitempty"`
	// Successor is the ID of the record that took a deposed one's place.
	Successor string `json:"successor,omitempty"`
	Phase     Phase  `json:"phase"`

	// Inputs are those of the last write that was begun.
	Inputs nodes.Values `json:"inputs"`
	// Provided are the kind's outputs when the node was last healthy. Derived
	// are those that the file adds to them.
	Provided nodes.Values `json:"provided"`
	Derived  nodes.Values `json:"derived,omitzero"`
	// NoOutputs tells a node that has given none from one that has yet to.
	NoOutputs bool `json:"noOutputs,omitempty"`
	// Needs are the IDs of the upstream nodes.
	Needs []string `json:"needs,omitempty"`
	// Hosts are those of Needs that the node's cluster comes from.
	Hosts []string `json:"hosts,omitempty"`
	// Outlasts, on an orphan, are the IDs of all that was downstream of it. It is
	// deleted only once those are healthy without it.
	Outlasts []string `json:"outlasts,omitempty"`
	// Origins say which inputs to fetch afresh before a deletion.
	Origins []Origin `json:"wires,omitempty"`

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
	Approval string `json:"approval,omitempty"`
	Timeout  string `json:"timeout,omitempty"`

	// Job is set while a runner's Job may be writing the node, and after that if it was lost.
	Job *Job `json:"job,omitempty"`

	// Commands counts those that `exec` has run since the node was last planned and
	// recorded. While there are any, the record is not trusted.
	Commands int `json:"commands,omitempty"`

	// Written is the engine's clock when a write to the node last began.
	// Confirmed is the latest Written among the node's ancestors when it was
	// last healthy.
	Written   uint64 `json:"written,omitempty"`
	Confirmed uint64 `json:"confirmed,omitempty"`
}

// A Job is a Kubernetes Job that has been told to write.
type Job struct {
	// Version is that of what its worker says and leaves.
	Version   int    `json:"version"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Op is "apply" or "delete".
	Op string `json:"op"`
	// Key opens the outcome in its pod's log.
	Key string `json:"key,omitempty"`
	// Lost says why its end is not known. It is empty while the Job may be at work.
	Lost string `json:"lost,omitempty"`
}

// An Origin says where an input that holds a credential or a volatile output came from.
// Several with the same Input and Part are candidates, whose values were equal.
type Origin struct {
	Input nodes.Path `json:"input"`
	// From is the upstream's ID. If it is empty, Output names a top-level secret,
	// and any further labels lead into it as a JSON or YAML document.
	From   string     `json:"from,omitempty"`
	Output nodes.Path `json:"output"`
	// Part is the value that was found there, if it is only part of the input:
	// the token in "Bearer TOKEN".
	Part string `json:"part,omitempty"`
}

// Outputs returns the record's outputs, provided and derived.
func (r *Record) Outputs() nodes.Values { return data.Merge(r.Provided, r.Derived) }

// Sorted returns the records by name.
func (s *State) Sorted() []*Record {
	return slices.SortedFunc(maps.Values(s.Records), func(a, b *Record) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

// Find returns a node's record, or that of the object which it replaced.
func (s *State) Find(name string, deposed bool) (*Record, error) {
	var names []string
	for _, record := range s.Sorted() {
		if record.Name == name && record.Deposed == deposed {
			return record, nil
		}
		names = append(names, record.Name)
	}
	switch {
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("state records no node %q%s; see `orchestrate state list`", name, suggest.DidYouMean(name, names))
	case deposed:
		return nil, fmt.Errorf("%s: state records no replaced object; leave out --retired", name)
	}
	return nil, fmt.Errorf("%s: state records only its replaced object; pass --retired", name)
}

// HasLiveJob reports whether the record names a Job that may still be at work.
func (r *Record) HasLiveJob() bool { return r.Job != nil && r.Job.Lost == "" }
