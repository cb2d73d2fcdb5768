// Package graph turns an environment's CUE into a directed acyclic graph.
//
// An Env holds Nodes. An Edge says that a node needs another, and its Flows say
// which values travel along it. Given what is Known of its upstream outputs, an
// Env evaluates one node's inputs.
//
// The CUE itself is read by the packages below internal/cue. This one adds what holds
// between nodes: their order, cycles, groups and moves.
package graph

import (
	"regexp"
	"time"

	"github.com/orchestrate/orchestrate/internal/cue/diag"
	"github.com/orchestrate/orchestrate/internal/cue/eval"
	"github.com/orchestrate/orchestrate/internal/cue/source"
	"github.com/orchestrate/orchestrate/nodes"
)

// Options adjust Load.
type Options struct {
	// Tags are "key=value" settings for CUE's @tag attributes.
	Tags []string
	// CopyOf is set when the files that are loaded are a copy of an environment's
	// earlier ones. It is that environment's Dir.
	CopyOf string
}

// An Env is a loaded environment. It is safe for concurrent use.
type Env struct {
	Name string
	// Dir is the absolute directory at which relative paths start.
	Dir string
	// SourceDir is where the paths of modules, charts and other sources start. It is
	// Dir, unless Options.CopyOf was set.
	SourceDir string
	// Tags are those of Options.
	Tags []string
	// Digest changes when any loaded file's content, or a tag, does. It does not
	// depend on Dir.
	Digest string
	// Nodes are in dependency order, with ties broken by name.
	Nodes   []*Node
	State   State
	Groups  map[string]Group
	Secrets map[string]Secret
	// KeptRuns is how many runs the history holds.
	KeptRuns int
	// Warnings say what may be a mistake, but does not keep the Env from being used.
	Warnings []string

	cue   *eval.Environment
	files *source.Files
	// byName holds the same nodes as Nodes.
	byName map[string]member
}

// A member is a node, and what evaluating it takes.
type member struct {
	node *Node
	cue  *eval.Node
}

// State says where state is kept, and how it is encrypted.
type State struct {
	URL        string     `json:"url"`
	Encryption Encryption `json:"encryption"`
	// ServerSideEncryption is asked of S3 with every write.
	ServerSideEncryption ServerSideEncryption `json:"serverSideEncryption"`
}

// ServerSideEncryption is off when it has no Algorithm.
type ServerSideEncryption struct {
	// Algorithm is "AES256" or "aws:kms". KMSKeyID is for the second.
	Algorithm string `json:"algorithm"`
	KMSKeyID  string `json:"kmsKeyID"`
}

// Encryption is off when it has neither Recipients nor a Passphrase.
type Encryption struct {
	// Recipients are age public keys. Identity holds a matching private key.
	Recipients []string `json:"recipients"`
	Identity   *Secret  `json:"identity"`
	Passphrase *Secret  `json:"passphrase"`
}

// A Group limits how many of its members change at once.
type Group struct {
	Limit int
	// Order lists every member, and never puts a node before one that it needs.
	Order []string
}

// A Node holds the fields that every kind has. None of them may use an output.
type Node struct {
	Name, Kind string
	Pos        Position
	// Needs has one edge for each upstream node, sorted by name.
	Needs []Edge
	// Wanted lists the node's outputs that anything refers to, itself included,
	// as far as the references' labels are static.
	Wanted []nodes.Path
	// Optional lists those of Wanted that the environment tests with `!= _|_` or
	// `== _|_`. While one is missing, nothing at or below it is needed.
	Optional []nodes.Path

	Timeout, Soak time.Duration
	Group         string
	Protect       bool
	// OnDelete is "destroy", "keep" or unset.
	OnDelete  string
	MovedFrom string
	// Completes names an upstream node that cannot be healthy without this one.
	Completes string
	// Approval is "always", "destructive" or unset.
	Approval string
	Paused   bool
	// Retry is nil for a node that is tried once.
	Retry *Retry
	// Before names an upstream node. This one then runs only when that one is about to
	// change, and ahead of the change.
	Before string
	// Secrets names the top-level secrets that the node's fields are made from.
	Secrets []string
}

// Retry says when a node that failed is tried again.
type Retry struct {
	// Attempts counts the first one too.
	Attempts int
	// On is empty if any error will do.
	On    []*regexp.Regexp
	Delay time.Duration
}

// An Edge leads from an upstream node to the node that holds it.
type Edge struct {
	From  string
	Flows []Flow
}

// A Flow is one reason for an Edge.
type Flow struct {
	// Field is in the dependent: {"vars", "cidr"}, or {"dependsOn"}.
	Field nodes.Path
	// Source is in the upstream node: {"outputs", "uri"}, an input such as
	// {"vars", "name"}, or empty for dependsOn and for the node as a whole.
	Source nodes.Path
	Pos    Position
}

// Known is what evaluation may rely on. Whatever it lacks is unknown.
type Known struct {
	// Outputs returns what a node's kind provides, without derived outputs, and
	// false if nothing is known. It may be asked about any ancestor, and may be nil.
	Outputs func(node string) (nodes.Values, bool)
	// Secrets are the values of the top-level secrets. One that is not UTF-8 is
	// of CUE's type bytes.
	Secrets map[string]string
}

// A Result is the part of a node that may use the node's own outputs.
type Result struct {
	// Derived holds the outputs that the file adds to those of the kind.
	Derived nodes.Values
	// Checks has the node's list of checks under the key "checks", if it has any.
	Checks nodes.Values
}

// A Position is a place in a file, named relative to the working directory.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return diag.Position(p).String() }

// An Error is one problem in an environment. Several are joined by errors.Join.
// Its message never holds a secret, or anything derived from one.
type Error struct {
	Pos     Position
	Node    string
	Message string
}

func (e *Error) Error() string {
	return (&diag.Error{Pos: diag.Position(e.Pos), Node: e.Node, Message: e.Message}).Error()
}
