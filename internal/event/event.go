// Package event is what a run tells whoever shows it.
//
// An Event is one thing that happened to one node during `up` or `down`. One
// stream of them feeds the live view, the plain lines and the JSON output. A
// Status is one node's health, as `status` found it.
package event

import (
	"slices"
	"time"

	"github.com/orchestrate/orchestrate/nodes"
)

// A Type is the "event" field of the JSON stream.
type Type string

// Every node of a run is Queued first and ends with exactly one of Healthy,
// Unchanged, Failed, Skipped, Deleted or Forgotten. The old object of a replaced
// node has events of its own, with Deposed set.
const (
	// Queued announces a node, with its Kind, planned Action and Needs.
	Queued Type = "queued"
	// Waiting says in Message what holds back a node whose Needs are met.
	Waiting Type = "waiting"
	// Checking means that the node's turn has come and it is being planned.
	Checking Type = "checking"
	// Started precedes the first write to the node.
	Started Type = "started"
	// Progress gives the current step in Message.
	Progress Type = "progress"
	Warning  Type = "warning"
	// Applied means written, and not yet healthy.
	Applied Type = "applied"
	Healthy Type = "healthy"
	// Unchanged means healthy without a write.
	Unchanged Type = "unchanged"
	// Failed has the cause in Message, led by the node's name, and the Log.
	Failed  Type = "failed"
	Skipped Type = "skipped"
	Deleted Type = "deleted"
	// Forgotten means dropped from state, with the real object kept.
	Forgotten Type = "forgotten"
)

// Ends reports whether an event is its subject's last.
func (t Type) Ends() bool {
	return slices.Contains([]Type{Healthy, Unchanged, Failed, Skipped, Deleted, Forgotten}, t)
}

// A SkipReason says why a node did not run.
type SkipReason string

// Message names the node or group concerned.
const (
	UpstreamFailed   SkipReason = "upstream-failed"
	DependentRemains SkipReason = "dependent-remains"
	GroupStopped     SkipReason = "group-stopped"
	Interrupted      SkipReason = "interrupted"
	NotPruned        SkipReason = "not-pruned"
	Paused           SkipReason = "paused"
	Excluded         SkipReason = "excluded"
	// AwaitsApproval is given to a node with `approval`, and to what has to wait for it.
	AwaitsApproval SkipReason = "awaits-approval"
	// UpstreamUnhealthy follows a paused or excluded node that is not healthy.
	UpstreamUnhealthy SkipReason = "upstream-unhealthy"
)

// An Event is one thing that happened in a run. Secrets are already masked, but
// its text may hold any character. Events are delivered one at a time.
type Event struct {
	Time    time.Time    `json:"time"`
	Node    string       `json:"node"`
	Event   Type         `json:"event"`
	Kind    string       `json:"kind,omitempty"`
	Deposed bool         `json:"retired,omitempty"`
	Action  nodes.Action `json:"action,omitempty"`
	// Needs are the nodes that must end first: in a deletion, the dependents.
	Needs   []string   `json:"needs,omitempty"`
	Message string     `json:"message,omitempty"`
	Reason  SkipReason `json:"reason,omitempty"`
	// Log is the path of the node's full log, if it wrote one.
	Log string `json:"log,omitempty"`
}
