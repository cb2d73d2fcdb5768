package nodes

import (
	"encoding/json"
	"fmt"
)

// An Action is what a run does to a whole node.
type Action string

// A Driver plans None, Create, Update or Replace. The engine adds the others.
const (
	None   Action = "none"
	Create Action = "create"
	Update Action = "update"
	// Replace means that the inputs name another object than the recorded one.
	// It never reaches Apply: the engine plans again without a Prior, and
	// deletes the old object afterwards, or first if the two share a claim.
	Replace  Action = "replace"
	Delete   Action = "delete"
	Deferred Action = "deferred"
)

// A Plan is a Driver's answer to "what would change?".
type Plan struct {
	Action Action
	// Adopt is set when the object exists but is not recorded as the node's.
	// The action is then Update, or None if taking it over needs no write.
	Adopt bool
	// AdoptsEach means that the memo records adoption for each of the node's
	// objects, and that Delete leaves the adopted ones. Otherwise Adopt makes the
	// whole node one that is kept by default.
	AdoptsEach bool
	// Changes are in a stable order. A reviewed plan holds only while planning
	// again gives the same ones, so they carry no timestamps or random text.
	Changes []Change
	// Outputs are what Await will return. Whatever is not certain is unknown.
	Outputs Values
	// Claims name the live objects the node owns, uniquely in the world: a
	// Kubernetes object's claim includes its cluster's UID. Apply may add those
	// that could not be known before.
	Claims []string
	// Lacks names, as in "a CNI", something without which the node cannot be healthy
	// and which only a dependent can install. If the engine knows that dependent, it
	// calls Await with Request.Partial, runs the dependent, and calls Await again.
	Lacks string
	// Because gives the causes of the plan that lie in neither the inputs nor the files.
	Because []string
	// Provenance says, for an output that comes from outside the environment, where from
	// and why it last changed: "network/shared.vpc_id ← vpc.outputs.id ← vpc: cidr changed".
	Provenance map[string]string
	// Instant is set if Await will return at once, and contact nothing.
	Instant bool
	// Releases asks for a call of Releaser.Release.
	Releases bool
	// Notes are shown with the plan. Warnings are shown even if nothing changes.
	Notes, Warnings []string
	// Memo is recorded before Apply, and after a None. Nil keeps the old one.
	Memo json.RawMessage
	// Source, if set, returns an archive of the user's files that a later
	// Delete needs. It is recorded with Memo. Equal files give equal bytes.
	Source func() ([]byte, error)
	// Replay, if set, returns what Plan needs in Request.Reviewed to give this
	// plan again where it would only compute other new values, as a timestamp
	// does. It goes into saved plans, so it carries a format version and reveals
	// no secret. The engine checks a replayed plan like any other.
	Replay func() ([]byte, error)
	// Private is for the driver's own use in Apply and Await.
	Private any
	// Discard, if set, is called once when the engine is done with the plan.
	Discard func()
}

// An Op is what happens to one thing inside a node.
type Op string

// Run is a step, such as a rolling update, and not a difference of values.
const (
	Add      Op = "add"
	Modify   Op = "modify"
	Remove   Op = "remove"
	Recreate Op = "recreate"
	Run      Op = "run"
)

// A Change is one line of a plan: a field, a resource or a step.
type Change struct {
	// Path names the thing: "parameters.NODE_COUNT", "aws_vpc.main".
	Path string `json:"path"`
	// Address is the thing's exact name where Path hides part of it, as in
	// `aws_iam_user.this["alice"]` shown without its key. Approval binds to it.
	// It is never shown or stored.
	Address string `json:"-"`
	Op      Op     `json:"op"`
	// From and To are plain data as in Values, and nil where they do not apply.
	From any `json:"from,omitempty"`
	To   any `json:"to,omitempty"`
	// Unknown means that To is known only after applying.
	Unknown bool `json:"unknown,omitempty"`
	// Secret makes the engine withhold From and To, here and in Fields.
	Secret bool `json:"secret,omitempty"`
	// Drift means that the live object changed, and not the file.
	Drift bool `json:"drift,omitempty"`
	// Destructive means that a real resource, or data, is destroyed. It is what
	// protect refuses and what needs consent; set it on top-level changes.
	Destructive bool `json:"destructive,omitempty"`
	// UsedBy names the other environments that use the thing. Destroying it then needs
	// --allow-destroy.
	UsedBy []string `json:"usedBy,omitempty"`
	// Detail is one line of explanation.
	Detail string `json:"detail,omitempty"`
	// Fields are the differences inside a resource.
	Fields []Change `json:"fields,omitempty"`
}

// A Refusal is an error that only the user can mend: bad input, a missing tool,
// or something unsafe. Met while planning, it stops the whole run before any
// write, whereas another error fails just the node and skips its dependents.
type Refusal struct {
	// Field is the input at fault, or empty. The engine adds its file and line
	// and the node's name, so Message repeats neither.
	Field   Path
	Message string
	// Provisional means that an upstream node's write may remove the cause. While
	// one is pending, the node is deferred and the run goes ahead.
	Provisional bool
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a Refusal. The message gives the cause and what to do next.
func Refuse(field Path, format string, args ...any) error {
	return &Refusal{Field: field, Message: fmt.Sprintf(format, args...)}
}
