package tf

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/nodes"
)

// Format 1 differs only in that it is always Flat.
const recordVersion = 2

// A Record identifies a module's state as it was last seen. The zero Record
// means that nothing is known.
type Record struct {
	Version int `json:"version,omitempty"`
	// Location names where the state was.
	Location string `json:"place,omitempty"`
	// Lineage is empty if the state held nothing. Contents stands in for it
	// where a copy was given a new lineage, as `state push` can do.
	Lineage  string `json:"lineage,omitempty"`
	Serial   uint64 `json:"serial,omitempty"`
	Contents string `json:"contents,omitempty"`
	// Pending is set while an apply may have written more than is recorded here.
	Pending bool `json:"pending,omitempty"`
	// Errored names the file with the newest state, if it could not be stored.
	Errored string `json:"stranded,omitempty"`
	// Applied is a digest of the files and values that the state agrees with.
	Applied string `json:"applied,omitempty"`
	// Adopted is a digest of the local state file that the state started as.
	Adopted string `json:"adopted,omitempty"`
	// Exposed is set if the state may hold secrets that are not marked.
	Exposed bool `json:"exposed,omitempty"`
	// Flat is set if the state was made from a flat layout.
	Flat bool `json:"flat,omitempty"`

	// Creating is set from the start of an apply until its state is known to be
	// stored. Untracked is what earlier applies left in doubt, until one succeeds.
	Creating  creations `json:"creating,omitempty"`
	Untracked creations `json:"untracked,omitempty"`
	// Unreported is set until a run has stopped to tell of Untracked.
	Unreported bool `json:"unreported,omitempty"`
	// Preempted is set if another writer came to the empty state before our first
	// apply did. Whatever it holds then is not the node's.
	Preempted bool `json:"preempted,omitempty"`
}

func (r Record) isFlat() bool { return r.Flat || r.Version == 1 }

// at returns the record in the present format, for a location.
func (r Record) at(where location) Record {
	r.Flat = r.isFlat()
	r.Version, r.Location = recordVersion, where.name
	return r
}

// seen returns the record after a look at the state in a location.
func (r Record) seen(where location, state *State) Record {
	r = r.at(where)
	r.Pending, r.Errored, r.Preempted = false, "", false
	r.Lineage, r.Serial, r.Contents = state.lineage, state.serial, state.contents
	if state.empty() {
		r.Lineage, r.Serial = "", 0
	}
	return r
}

// older reports whether a state is an earlier version of the recorded one.
func (r Record) older(state *State) bool {
	return r.Lineage != "" && r.Lineage == state.lineage && state.serial < r.Serial && r.Contents != state.contents
}

// errNotAsked stands for the answer of a location that the file no longer names.
// Its settings and credentials are not recorded.
var errNotAsked = errors.New("the recorded location cannot be asked")

// judge compares the state found in a location with the recorded one.
func (r Record) judge(where location, state *State) identity.Verdict {
	moved := r.Location != where.name
	evidence := identity.Evidence{Recorded: r.Lineage, Named: identity.Found(state.lineage)}
	if moved {
		evidence.AskRecorded = func() identity.Answer { return identity.Failed(errNotAsked) }
	}
	older := r.Lineage == state.lineage && state.serial < r.Serial
	switch {
	case r.Lineage == "" && r.Pending && moved && state.empty():
		evidence.Named = identity.Absent()
	case r.Lineage == "":
	case r.Contents != "" && r.Contents == state.contents:
		evidence.Named = identity.Found(r.Lineage)
	case state.empty() && (older || r.Lineage != state.lineage):
		evidence.Named = identity.Absent()
	case older && (moved || r.Errored != ""):
		// Otherwise an earlier version was put back, which only the user does.
		evidence.Named = identity.Found("an older copy")
	}
	verdict, _ := identity.Judge(evidence) // checkState has more to say than the error does.
	return verdict
}

// checkState refuses a state that is not the recorded one, or a later version of
// it. Gone is refused too: it is the state that is gone, and not its resources.
func checkState(m *Module, where location, state *State) error {
	r := m.Record
	if r.judge(where, state) == identity.Same {
		return nil
	}
	found := "another state"
	switch {
	case r.Lineage == state.lineage:
		found = "an older copy"
	case state.empty():
		found = "no state"
	}
	forget := fmt.Sprintf("or run `orchestrate state forget %s` to abandon what it tracks", m.Request.Node)
	switch {
	case r.Lineage == "":
		return nodes.Refuse(locatingField(m), "an apply with its state in %s did not finish, and %s has no state; "+
			"go back to the former and run up before changing it", r.Location, where.name)
	case r.Errored != "":
		return nodes.Refuse(nil, "the last apply could not store its Terraform state in %s, and left it in %s; "+
			"run up on that machine, or store the file with `state push`, %s", r.Location, r.Errored, forget)
	case r.Location != where.name:
		return nodes.Refuse(locatingField(m), "the Terraform state is recorded in %s, and there is %s in %s; "+
			"copy the state there, or change it back, %s", r.Location, found, where.name, forget)
	}
	return nodes.Refuse(nil, "the recorded Terraform state (lineage %s) is gone: there is %s in %s; restore it, %s",
		r.Lineage, found, cmp.Or(where.address, where.name), forget)
}

// locatingField is the input most likely to have moved the state.
func locatingField(m *Module) nodes.Path {
	switch {
	case len(m.BackendConfig)+len(m.Backend) > 0:
		return m.field(m.backendField()...)
	case m.Workspace != "":
		return m.field("workspace")
	}
	return nil
}
