package engine

import "github.com/orchestrate/orchestrate/nodes"

// PlanVersion is the version of Plan's JSON.
const PlanVersion = 1

// A Plan is what a run would do. It holds no secret, and is what `plan --json`
// prints.
type Plan struct {
	Version     int    `json:"version"`
	Environment string `json:"environment"`
	// EmptyState is set when nothing is recorded about the environment.
	EmptyState bool `json:"emptyState"`
	// Nodes are in the order of the run: upstream first, deletions last.
	Nodes []*NodePlan `json:"nodes"`
}

// A NodePlan is what a run would do to one node.
type NodePlan struct {
	Name   string       `json:"name"`
	Kind   string       `json:"kind"`
	Action nodes.Action `json:"action"`
	// Destructive is set when the node, or something in it, is destroyed.
	Destructive bool `json:"destructive"`
	Adopt       bool `json:"adopt"`
	// Changes have no From or To where they are Secret.
	Changes []nodes.Change `json:"changes"`
	// Because gives each cause as one line, without the node's own name:
	// "parameters.URI ← zookeeper.outputs.uri ← zookeeper: NODE_COUNT 3 → 5".
	Because []string `json:"because"`
	// Drift is set when some change undoes one made outside the file.
	Drift bool `json:"drift,omitempty"`
	// Keep is set on a deletion or replacement that leaves the old object alone.
	Keep bool `json:"keep,omitempty"`
	// Retired is set on the deletion of a replaced node's old object.
	Retired bool `json:"retired,omitempty"`
	// NeedsPrune is set when the action will not be taken without --prune.
	NeedsPrune bool   `json:"needsPrune,omitempty"`
	MovedFrom  string `json:"movedFrom,omitempty"`
	// Settings is set when protect or onDelete changes. Because says how.
	Settings bool     `json:"settings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Error says why the node could not be planned. Its action is then Deferred.
	Error string `json:"error,omitempty"`
}

// Pending reports whether the node's plan is anything but "leave it as it is".
func (p *NodePlan) Pending() bool {
	return p.Action != nodes.None || p.Adopt || p.MovedFrom != "" || p.Settings
}

// Pending reports whether any node's plan is.
func (p *Plan) Pending() bool {
	for _, node := range p.Nodes {
		if node.Pending() {
			return true
		}
	}
	return false
}

// Health is a node's live condition.
type Health string

// Absent is a node of the file that has never been applied.
const (
	IsHealthy   Health = "healthy"
	IsUnhealthy Health = "unhealthy"
	IsAbsent    Health = "absent"
)

// A NodeStatus is one row of `status`.
type NodeStatus struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Health Health `json:"health"`
	// Orphan is set for a recorded node that the file no longer declares.
	Orphan  bool   `json:"orphan,omitempty"`
	Message string `json:"message,omitempty"`
}
