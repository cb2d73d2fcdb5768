package tf

import (
	"fmt"

	"github.com/orchestrate/orchestrate/nodes"
)

const recordVersion = 1

// A Record identifies a module's state as it was last seen. The zero Record
// means that nothing is known.
type Record struct {
	Version int `json:"version,omitempty"`
	// Place names where the state was.
	Place string `json:"place,omitempty"`
	// Lineage is empty if the state held nothing. Contents stands in for it
	// where a copy was given a new lineage, as `state push` can do.
	Lineage  string `json:"lineage,omitempty"`
	Serial   uint64 `json:"serial,omitempty"`
	Contents string `json:"contents,omitempty"`
	// Pending is set while an apply may have written more than is recorded here.
	Pending bool `json:"pending,omitempty"`
	// Stranded names the file with the newest state, if it could not be stored.
	Stranded string `json:"stranded,omitempty"`
	// Applied is a digest of the files and values that the state agrees with.
	Applied string `json:"applied,omitempty"`
	// Adopted is a digest of the local state file that the state started as.
	Adopted string `json:"adopted,omitempty"`
	// Exposed is set if the state may hold secrets that are not marked.
	Exposed bool `json:"exposed,omitempty"`
}

// seen returns the record after a look at the state in a place.
func (r Record) seen(p place, state *State) Record {
	r.Version, r.Place, r.Pending, r.Stranded = recordVersion, p.name, false, ""
	r.Lineage, r.Serial, r.Contents = state.lineage, state.serial, state.contents
	if state.empty() {
		r.Lineage, r.Serial = "", 0
	}
	return r
}

// check refuses a state that is not the recorded one, or a later version of it.
func (s *session) check(state *State) error {
	r, here := s.module.Record, s.place.name
	moved := r.Place != here
	sameContents := r.Contents != "" && r.Contents == state.contents
	sameLineage := r.Lineage == state.lineage
	switch {
	case r.Lineage == "" && r.Pending && moved && state.empty():
		return nodes.Refuse(s.placeField(), "an apply with its state in %s did not finish, and %s has no state; "+
			"go back to the former and run up before changing it", r.Place, here)
	case r.Lineage == "", sameContents, sameLineage && state.serial >= r.Serial:
		return nil
	case r.Stranded != "":
		return nodes.Refuse(nil, "the last apply could not store its Terraform state in %s, and left it in %s; "+
			"run up on that machine, or store the file with `%s state push`", r.Place, r.Stranded, s.tool)
	case sameLineage && !moved:
		return nil // An earlier version was put back, which only the user does.
	}
	found := "another state"
	switch {
	case sameLineage:
		found = "an older copy"
	case state.empty():
		found = "no state"
	}
	forget := fmt.Sprintf("or run `orchestrate state forget %s` to abandon what it tracks", s.module.Request.Node)
	if moved {
		return nodes.Refuse(s.placeField(), "the Terraform state is recorded in %s, and there is %s in %s; copy the state there, or change it back, %s",
			r.Place, found, here, forget)
	}
	if s.place.storage {
		here = s.storageAddress()
	}
	return nodes.Refuse(nil, "the recorded Terraform state (lineage %s) is gone: there is %s in %s; restore it, %s", r.Lineage, found, here, forget)
}

// placeField is the input most likely to have moved the state.
func (s *session) placeField() nodes.Path {
	switch m := s.module; {
	case len(m.BackendConfig) > 0:
		return m.field("backendConfig")
	case m.Workspace != "":
		return m.field("workspace")
	}
	return nil
}
