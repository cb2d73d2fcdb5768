// Package nodes defines what the engine asks of a kind of node.
//
// A Driver implements one kind. The engine hands it a Request, which holds one
// node's inputs and what was recorded about it, and gets back a Plan, which
// says what would change. Inputs and outputs travel as Values.
package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"time"
)

// A Driver implements one kind of node. One Driver serves every node of its
// kind for one command, from many goroutines, and may cache for that long.
//
// The context carries the node's timeout and the user's interrupt. When it
// ends, a method interrupts its child process once, waits for it, and returns
// an error that says what was still pending.
type Driver interface {
	// Validate checks the node offline: no network, no child process. It is
	// the only method of these that sees unknown inputs. It reports every problem, as
	// Refusals joined by errors.Join, and returns what it could learn as well.
	// It runs before every Plan, so it must be cheap to repeat.
	Validate(ctx context.Context, req *Request) (Declaration, error)

	// Plan compares the inputs with the live object. It writes nothing outside
	// req.WorkDir and req.CacheDir.
	Plan(ctx context.Context, req *Request) (*Plan, error)

	// Apply carries out a Create or Update that Plan returned for req. The
	// engine has already recorded the inputs, plan.Memo and plan.Source.
	// After a crash at any point, the next Plan must find what is left to do.
	Apply(ctx context.Context, req *Request, plan *Plan) error

	// Await returns the node's outputs once it is healthy at its inputs. It
	// follows Apply, or a Plan whose action is None, and receives that plan.
	// With a nil plan it is a probe: it looks once, writes nothing, and
	// returns an error that says why the node is not healthy.
	Await(ctx context.Context, req *Request, plan *Plan) (Values, error)

	// Delete destroys what req.Prior records and returns when it is gone. What
	// is already gone is a success; what cannot be reached is an error.
	// req.Inputs are the recorded inputs with fresh credentials.
	Delete(ctx context.Context, req *Request) error
}

// A DeletePlanner is a Driver that can say what deleting a node would destroy.
// Without it a deletion is shown, and approved, only as a whole.
type DeletePlanner interface {
	// PlanDelete takes the request that Delete would, and writes nothing. The
	// plan's Changes list what the node holds now, each as a Remove: Destructive
	// if Delete would destroy it, and otherwise with a Detail that says why it
	// stays. Its Action is None if the node holds nothing that could be destroyed.
	// Of the rest, only Notes and Warnings are read.
	//
	// It is called for the plan that is shown, when the node's dependents are
	// still there, and again just before Delete, which then may destroy only what
	// both listed. So it refuses only what no other node's deletion can mend.
	//
	// If req.OnDelete is Keep, Delete will not be called. PlanDelete then contacts
	// nothing, and refuses if dropping the record would lose something for good.
	PlanDelete(ctx context.Context, req *Request) (*Plan, error)
}

// A Preflighter is a Driver that can tell early that this machine's programs will
// not do for a node.
type Preflighter interface {
	// Preflight may start a program, but contacts nothing. It is called for a node
	// that cannot be planned yet, whose inputs are partly unknown, and for each
	// recorded node with the Storage that state is about to move to.
	Preflight(ctx context.Context, req *Request) error
}

// A Forecaster is a Driver that has something to say of a node which cannot be planned yet.
type Forecaster interface {
	// Forecast is Plan for inputs that are partly unknown. Only Changes, Notes and
	// Warnings are read. What it marks as destructive is certain to be.
	Forecast(ctx context.Context, req *Request) (*Plan, error)
}

// A Releaser is a Driver that holds on to something for a node's dependents.
type Releaser interface {
	// Release follows the Await of a plan that has Releases set, once all that was
	// downstream of the node is healthy or gone. It may call req.Save.
	Release(ctx context.Context, req *Request, plan *Plan) error
}

// An Execer is a Driver that can set up a node's context for a command of the user's.
type Execer interface {
	// Exec calls run once, unless it fails first, and then removes whatever held
	// a secret. It passes on run's error.
	Exec(ctx context.Context, req *Request, run func(Shell) error) error
}

// A Shell is where a command runs.
type Shell struct {
	// Dir is the working directory, and the user's if empty.
	Dir string
	// Env is the whole environment. The last of duplicates wins.
	Env []string
	// Inherit, if set, is a lock for the command to hold, even if we die.
	Inherit *os.File
}

// These are the values of a node's onDelete.
const (
	Destroy = "destroy"
	Keep    = "keep"
)

// A Request is one node as a Driver sees it.
type Request struct {
	// Environment and Node are names. Node may hold any character.
	Environment, Node string
	// ID is unique in the environment, safe as a file name and as a label
	// value, and stays the same when the node is renamed.
	ID string
	// Dir is the absolute directory at which relative paths start.
	Dir string
	// SourceDir, if set, has a copy of the node's files as they were at an earlier
	// run. A driver finds its sources through SourceRoot.
	SourceDir string
	// Root is set in a runner's pod. The user's files lie below it, under their absolute
	// names, and whatever is written to a file is lost with the pod.
	Root string
	// StateURL is the environment's state.url, and empty if its state is below Dir.
	StateURL string
	// Inputs are the kind's own fields, without those that every node has.
	Inputs Values
	// Prior is nil when nothing is recorded about the node.
	Prior *Prior
	// Wanted lists the outputs that the environment refers to.
	Wanted []Path
	// Optional lists those of Wanted whose existence the environment tests. While
	// one is missing, nothing at or below it may be waited for.
	Optional []Path
	// Rewritten lists the top-level input fields, "dependsOn" among them, that
	// lead to a node which was written since this one was last healthy. It
	// tells a cluster that was rebuilt from one that was swapped.
	Rewritten []string

	// Preview is set when Plan's result is shown, or feeds dependents' plans.
	// Without it a driver may leave Plan.Outputs unknown and omit values from
	// Plan.Changes, to save work. A previewed plan may still reach Apply.
	Preview bool
	// Recorded is set when Inputs come from state and not from the file. The
	// user's files may be gone, so the driver works from Prior.Source.
	Recorded bool
	// OnDelete is Destroy, Keep or empty. A kind that sets Plan.AdoptsEach
	// destroys an object that it adopted only if this is Destroy.
	OnDelete string
	// Reviewed is what Plan.Replay returned for the plan that the user approved,
	// or nil.
	Reviewed []byte
	// Rerun has the WHAT of each `--rerun NODE:WHAT`, and "" for one without. It is
	// given only to a kind that sets Declaration.Reruns.
	Rerun []string
	// Because and Run are given to Apply, masked. They are the causes that the plan
	// showed, and the run in words: "revision 7, commit 1a2b3c4".
	Because []string
	Run     string
	// Partial tells Await to overlook what follows from Plan.Lacks.
	Partial bool
	// LockTimeout is how long to wait for a lock that someone else holds.
	LockTimeout time.Duration

	// WorkDir is the node's private, disposable directory on this machine. It
	// outlives the command, may not exist yet, and may be in use by a
	// concurrent plan. Directories in it are 0700.
	WorkDir string
	// CacheDir is shared by all nodes and environments, for downloads.
	CacheDir string
	// Storage is where a child program keeps the node's durable files.
	Storage Storage

	// Save durably replaces the node's memo, and Prior.Memo with it. It works
	// in Apply, Delete, and an Await that has a plan, even after the context
	// has ended. After an error the driver must cause no further side effect.
	Save func(memo json.RawMessage) error
	// Progress reports the current step in one line.
	Progress func(step string)
	// Warn tells the user, in Apply and Delete, that something turned out
	// otherwise than a plan may have shown.
	Warn func(text string)
	// Conceal adds texts, such as a credential just obtained, to those masked
	// in all output. Secret inputs and outputs are masked already.
	Conceal func(secrets ...string)
	// Log receives the node's full log. Known secrets are masked.
	Log io.Writer
}

// SourceRoot is where the relative path of a module, a chart or another of
// Declaration.Files starts. Every other path starts at Dir.
func (r *Request) SourceRoot() string { return cmp.Or(r.SourceDir, r.Dir) }

// Prior is what state records about a node. In Apply and in the Await after
// it, Inputs and Outputs are still those that Plan saw.
type Prior struct {
	// Inputs are those of the last write that was begun. Outputs are those of
	// the last time the node was healthy, without derived ones.
	Inputs, Outputs Values
	// Memo is the driver's own record. It must carry a format version.
	Memo json.RawMessage
	// Source loads the last Plan.Source. It returns nil if there was none.
	Source func(ctx context.Context) ([]byte, error)
	// Unfinished is set when the last Apply or Delete did not return success.
	Unfinished bool
}

// Storage is a node's own area in the environment's state store. Exactly one
// of Dir and Bucket is set. `state move` copies each file below Dir to the same
// relative name below Prefix.
type Storage struct {
	// Dir is an absolute directory, which may not exist yet.
	Dir string
	// Bucket and Prefix, which ends in a slash, locate the area on S3.
	Bucket, Prefix string
	// Region is the bucket's. Endpoint is empty for AWS itself.
	Region, Endpoint string
	// Credentials returns those with which the store is reached.
	Credentials func(ctx context.Context) (id, secret, token string, err error)
	// Lease is Credentials with the time at which they expire.
	Lease func(ctx context.Context) (Lease, error)
	// Encryption is "AES256" or "aws:kms" if each write must ask S3 for that.
	// KMSKeyID may name the key.
	Encryption, KMSKeyID string
	// CABundle is a file of certificates that the endpoint is trusted by, if any,
	// and FIPS is set if AWS is to be reached at its FIPS endpoints.
	CABundle string
	FIPS     bool
}

// A Lease is a set of AWS credentials. Expires is zero if they never do.
type Lease struct {
	ID, Secret, Token string
	Expires           time.Time
}

// A Declaration is what can be learnt about a node offline.
type Declaration struct {
	// Outputs names every output the kind will provide. It is nil when that
	// cannot be known offline.
	Outputs []string
	// Claims name the real objects that the node would own, in words fit for
	// an error message. No two nodes may share one.
	Claims []string
	// Within names the input field, if any, inside which Claims are unique.
	Within string
	// Digest changes whenever a local file that the node reads changes.
	Digest string
	// Files are the absolute paths of those files, or of directories that hold them. The
	// history keeps a copy. A file that holds a key or a credential is left out.
	Files []string
	// Consults are the absolute paths of other files that the node reads if they exist, such as
	// a state to adopt. A runner's pod gets those too.
	Consults []string
	// AlwaysPlanned is set if the node follows something outside the file, so that
	// `--refresh=false` may not trust its record, nor a plan what it finds before an upstream write.
	AlwaysPlanned bool
	// Publishes is set if others act on what the node writes, so that not even `--only` may write
	// it on an unhealthy upstream. Registers is set if the node's turn tells others which of its
	// outputs are in use.
	Publishes, Registers bool
	// Reruns is set if the kind gives `--rerun` a meaning.
	Reruns bool
	// Warnings do not stop the command.
	Warnings []string
}
