// Package history records each run that changes something, and answers from that record.
//
// A Run is one entry, and its revision is its number. For each node that it touched it has
// the plan's line, the result, and the Values: the inputs and outputs that differ in state
// afterwards. Beside the entry lie two archives, of the CUE files and of the nodes' sources.
// Runs with equal files share one. A Recorder writes all that, a Log reads it, and Why
// follows a value back through it.
package history

import (
	"time"

	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// Version is that of an entry's format, and of the JSON that `history` and `why` print.
const Version = 1

// A Result says how a run ended.
type Result string

// A run is Unfinished while it lasts, and stays so if it is killed.
const (
	Unfinished       Result = "unfinished"
	Succeeded        Result = "succeeded"
	Failed           Result = "failed"
	Interrupted      Result = "interrupted"
	AwaitingApproval Result = "awaiting-approval"
)

// A Run holds no secret.
type Run struct {
	Stamp
	Ended time.Time `json:"ended,omitzero"`
	// Command is "up", "down" or "state forget".
	Command string   `json:"command"`
	Tags    []string `json:"tags,omitempty"`
	Nodes   []*Node  `json:"nodes"`
}

// A Stamp says which run something is from.
type Stamp struct {
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	User     string    `json:"user"`
	Result   Result    `json:"result"`
	Checkout
	// Restores is the revision that --revision named.
	Restores int `json:"restores,omitempty"`
}

// A Checkout is what git says of the environment's files. It is empty outside a repository.
type Checkout struct {
	Commit  string `json:"commit,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Dirty is set if a file that the run used differs from the commit.
	Dirty bool `json:"dirty,omitempty"`
}

// ShortCommit is the commit as people write it.
func (c Checkout) ShortCommit() string { return c.Commit[:min(7, len(c.Commit))] }

// A Node is what a run did to one.
type Node struct {
	plan.NodeReport
	// ID is that of the node's record, which a rename keeps.
	ID string `json:"id"`
	// Result is the node's last event, such as "healthy" or "failed", and Message is that
	// event's. Both are empty if the run did not get that far.
	Result  string `json:"result,omitempty"`
	Message string `json:"message,omitempty"`
	// At is the node's file and line.
	At     string  `json:"at,omitempty"`
	Values []Value `json:"values,omitempty"`
	// Abridged is set if there were too many changes or values to record them all.
	Abridged bool `json:"abridged,omitempty"`
}

// A Value is an input or an output that a run changed.
type Value struct {
	// Field is {"vars", "cidr"}, or {"outputs", "id"}.
	Field nodes.Path `json:"field"`
	Op    nodes.Op   `json:"op"`
	// From and To are left out if the value is Secret, or too Large to record.
	From   any  `json:"from,omitempty"`
	To     any  `json:"to,omitempty"`
	Secret bool `json:"secret,omitempty"`
	Large  bool `json:"large,omitempty"`
	// At is the file and line of an input, and Sources are what it is made from.
	At      string   `json:"at,omitempty"`
	Sources []Source `json:"sources,omitempty"`
	// Provenance is nodes.Plan's, for an output that comes from another environment.
	Provenance string `json:"provenance,omitempty"`
}

// A Source is a field of an upstream node.
type Source struct {
	Node  string     `json:"node"`
	ID    string     `json:"id"`
	Field nodes.Path `json:"field"`
}

const outputsField = "outputs"

func isOutput(field nodes.Path) bool { return len(field) > 0 && field[0] == outputsField }

// An entry is a Run as it is stored.
type entry struct {
	Version int `json:"version"`
	Run
	// Entry is the file or the directory that was loaded, from the environment's directory.
	Entry string `json:"entry,omitempty"`
	// IDs has, by name, those of the file's nodes that do not follow from the name.
	IDs map[string]string `json:"ids,omitempty"`
	// CUE and Sources are zero for a run that works from state, or that could not keep them.
	CUE     archiveRef `json:"cue,omitzero"`
	Sources archiveRef `json:"sources,omitzero"`
}

// An archiveRef leads to an archive.
type archiveRef struct {
	// Revision is that of the run which stored it.
	Revision int    `json:"revision"`
	Digest   string `json:"digest"`
}

// These are the state.RunFile parts of the archives.
const (
	cuePart     = "cue"
	sourcesPart = "sources"
)
