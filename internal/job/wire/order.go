package wire

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/orchestrate/orchestrate/internal/problem"
	"github.com/orchestrate/orchestrate/internal/runner"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Op is a method of runner.Runner.
type Op string

// Apply and Await follow a Plan in the same Job. Each other one is the first order of its own.
const (
	Plan       Op = "plan"
	Apply      Op = "apply"
	Await      Op = "await"
	Probe      Op = "probe"
	PlanDelete Op = "plan-delete"
	Delete     Op = "delete"
)

// Writes reports whether the operation must be carried through if the command is lost.
func (op Op) Writes() bool { return op == Apply || op == Delete }

// An Order is one call. Its message's blob is a filetree archive of the node's files.
type Order struct {
	Op      Op            `json:"op"`
	Call    runner.Call   `json:"call"`
	Timeout time.Duration `json:"timeout"`
	// Setting comes with a first order.
	Setting *Setting `json:"setting,omitempty"`
	// Recipient is the age key for which the Outcome of a write is sealed.
	Recipient string `json:"recipient,omitempty"`
}

// A Setting is what a driver would find on the command's machine.
type Setting struct {
	Environment string        `json:"environment"`
	StateURL    string        `json:"stateURL"`
	Store       Store         `json:"store"`
	LockTimeout time.Duration `json:"lockTimeout"`
	// WorkDir is the command's, which the worker names in place of its own.
	WorkDir string `json:"workDir"`
	Kept    Kept   `json:"kept,omitempty"`
	// Recollection is runner.Recollector's.
	Recollection json.RawMessage `json:"recollection,omitempty"`
}

// Store is the data of a nodes.Storage on S3.
type Store struct {
	Bucket, Prefix, Region, Endpoint, Encryption, KMSKeyID string
	FIPS                                                   bool
	// Authorities is the content of the CABundle.
	Authorities []byte
}

// A Result ends an order. It has an Error, or what the method returns.
type Result struct {
	Error  []Problem   `json:"error,omitempty"`
	Plan   *PlanResult `json:"plan,omitempty"`
	Claims []string    `json:"claims,omitempty"`
	// Outputs also come with a Plan that needs no write, and with an Apply, if the plan is Instant.
	Outputs      *nodes.Values   `json:"outputs,omitempty"`
	Recollection json.RawMessage `json:"recollection,omitempty"`
	// Memo and Kept are the latest, after a write.
	Memo json.RawMessage `json:"memo,omitempty"`
	Kept Kept            `json:"kept,omitempty"`
}

// A Problem is one of some joined errors.
type Problem struct {
	Message     string     `json:"message"`
	Refusal     bool       `json:"refusal,omitempty"`
	Field       nodes.Path `json:"field,omitempty"`
	Provisional bool       `json:"provisional,omitempty"`
}

// Problems turns an error into data. reword is given each message.
func Problems(err error, reword func(string) string) (problems []Problem) {
	if err == nil {
		return nil
	}
	for _, one := range problem.Split(err) {
		p := Problem{Message: reword(one.Error())}
		if refusal, refused := errors.AsType[*nodes.Refusal](one); refused {
			p.Refusal, p.Field, p.Provisional = true, refusal.Field, refusal.Provisional
		}
		problems = append(problems, p)
	}
	return problems
}

// Err is the reverse of Problems.
func (r *Result) Err() error {
	errs := make([]error, len(r.Error))
	for i, p := range r.Error {
		if errs[i] = errors.New(p.Message); p.Refusal {
			errs[i] = &nodes.Refusal{Field: p.Field, Message: p.Message, Provisional: p.Provisional}
		}
	}
	return errors.Join(errs...)
}

// A PlanResult is the data of a nodes.Plan. Its message's blob is the plan's Source.
type PlanResult struct {
	Action                           nodes.Action
	Adopt, AdoptsEach, Instant       bool
	Changes                          []nodes.Change
	Outputs                          nodes.Values
	Claims, Because, Notes, Warnings []string
	Memo                             json.RawMessage `json:",omitempty"`
	Replay                           []byte
	// Addresses are those of Changes, which have no JSON form.
	Addresses []string
}

// FromPlan turns a plan into data.
func FromPlan(p *nodes.Plan) (r *PlanResult, err error) {
	r = &PlanResult{
		Action: p.Action, Adopt: p.Adopt, AdoptsEach: p.AdoptsEach, Instant: p.Instant, Changes: p.Changes, Outputs: p.Outputs,
		Claims: p.Claims, Because: p.Because, Notes: p.Notes, Warnings: p.Warnings, Memo: p.Memo,
	}
	for _, change := range p.Changes {
		r.Addresses = append(r.Addresses, change.Address)
	}
	if p.Replay != nil {
		r.Replay, err = p.Replay()
	}
	return r, err
}

// ToPlan is the reverse of FromPlan.
func (r *PlanResult) ToPlan(source []byte) *nodes.Plan {
	p := &nodes.Plan{
		Action: r.Action, Adopt: r.Adopt, AdoptsEach: r.AdoptsEach, Instant: r.Instant, Changes: r.Changes, Outputs: r.Outputs,
		Claims: r.Claims, Because: r.Because, Notes: r.Notes, Warnings: r.Warnings, Memo: r.Memo,
	}
	for i := range min(len(p.Changes), len(r.Addresses)) {
		p.Changes[i].Address = r.Addresses[i]
	}
	if r.Replay != nil {
		p.Replay = func() ([]byte, error) { return r.Replay, nil }
	}
	if source != nil {
		p.Source = func() ([]byte, error) { return source, nil }
	}
	return p
}
