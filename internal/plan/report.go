package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// ReportVersion is the version of Report's JSON.
const ReportVersion = 1

// A Report is a Plan as people read it, node by node. It is what `plan --json` prints.
type Report struct {
	Version     int    `json:"version"`
	Environment string `json:"environment"`
	// EmptyState is set when nothing is recorded about the environment.
	EmptyState bool `json:"emptyState"`
	// Revision is set when the plan is for the files of that earlier run.
	Revision int `json:"revision,omitempty"`
	// Nodes are in the order of the run: upstream first, deletions last.
	Nodes []*NodeReport `json:"nodes"`
}

// A NodeReport is what a run would do to one node.
type NodeReport struct {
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
	// Deposed is set on the deletion of a replaced node's old object.
	Deposed bool `json:"retired,omitempty"`
	// NeedsPrune is set when the action will not be taken without --prune.
	NeedsPrune bool   `json:"needsPrune,omitempty"`
	MovedFrom  string `json:"movedFrom,omitempty"`
	// Held says why the node is left unwritten, if it is.
	Held Held `json:"held,omitempty"`
	// NeedsApproval is set when `up --yes` will not take the action.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// Reaches names the other environments that use something which changes.
	Reaches []string `json:"reaches,omitempty"`
	// Settings is set when protect, onDelete or approval changes. Because says how.
	Settings bool `json:"settings,omitempty"`
	// Unfinished is set when the node has not been healthy since it was last written.
	Unfinished bool     `json:"unfinished,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	// Error says why the node could not be planned. Its action is then Deferred.
	Error string `json:"error,omitempty"`
}

// Pending reports whether the node's plan is anything but "leave it as it is".
func (p *NodeReport) Pending() bool {
	return p.Action != nodes.None || p.Adopt || p.MovedFrom != "" || p.Settings || p.Unfinished
}

// Pending reports whether any node's plan is.
func (p *Report) Pending() bool {
	for _, node := range p.Nodes {
		if node.Pending() {
			return true
		}
	}
	return false
}

// Errors joins the errors of the nodes that could not be planned.
func (p *Report) Errors() error {
	var errs []error
	for _, node := range p.Nodes {
		if node.Error != "" {
			errs = append(errs, errors.New(node.Error))
		}
	}
	return errors.Join(errs...)
}

// Report returns the plan's report.
func (p *Plan) Report() *Report {
	report := &Report{Version: ReportVersion, Environment: p.Environment, EmptyState: p.EmptyState, Revision: p.Revision, Nodes: []*NodeReport{}}
	byNode, removals := p.Split()
	for _, steps := range byNode {
		node := reportOn(steps.Write)
		if steps.Removal != nil {
			addReplaced(node, reportOn(*steps.Removal))
			node.NeedsPrune = !p.Prune
		}
		report.Nodes = append(report.Nodes, node)
	}
	for _, step := range removals {
		node := reportOn(step)
		node.NeedsPrune = !p.Prune
		report.Nodes = append(report.Nodes, node)
	}
	return report
}

func reportOn(step Step) *NodeReport {
	node := &NodeReport{
		Name: step.Node, Kind: step.Kind, Action: step.Action(), Destructive: step.Destructive(), Adopt: step.Adopt,
		Changes: []nodes.Change{}, Because: append([]string{}, step.Because...),
		Keep: step.Keeps(), Deposed: step.Deposed,
		MovedFrom: step.MovedFrom, Settings: step.Settings, Unfinished: step.Unfinished,
		Held: step.Held, NeedsApproval: step.Gated(),
		Notes: step.Notes, Warnings: step.Warnings, Error: step.Error,
	}
	for _, change := range step.Changes {
		node.Changes, node.Drift = append(node.Changes, change.Change), node.Drift || change.Drift
		node.Reaches = data.Union(node.Reaches, change.UsedBy)
	}
	return node
}

// addReplaced adds the removal of a node's old object to its report.
func addReplaced(node, old *NodeReport) {
	node.Keep, node.Destructive = old.Keep, node.Destructive || old.Destructive
	node.NeedsApproval, node.Reaches = node.NeedsApproval || old.NeedsApproval, data.Union(node.Reaches, old.Reaches)
	node.Notes, node.Warnings = slices.Concat(node.Notes, old.Notes), slices.Concat(node.Warnings, old.Warnings)
	for _, change := range old.Changes {
		change.Detail = strings.TrimSuffix("of the old object; "+change.Detail, "; ")
		node.Changes = append(node.Changes, change)
	}
}
