package tf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

type origin int

const (
	// fromUser is a terraform.tfstate in the user's directory, to be adopted.
	fromUser origin = iota
	// fromErrored is what an apply could not store.
	fromErrored
	// fromBackup is the state from before a write that tore a local file.
	fromBackup
)

// An unpushedState is a state file that has yet to go to the backend.
type unpushedState struct {
	origin origin
	path   string
	text   []byte
	// state has only a lineage and a serial while encrypted is set.
	state     *State
	encrypted bool
}

func (m *Module) userStateFile() string {
	if m.workspace() == defaultWorkspace {
		return filepath.Join(m.Dir, stateName)
	}
	return filepath.Join(m.Dir, "terraform.tfstate.d", m.workspace(), stateName)
}

// localStates are the files that the module may find a state in: the user's own, if it is there,
// and those that its text names.
func (m *Module) localStates() (paths []string) {
	if m.Dir == "" {
		return nil
	}
	for _, name := range m.Source.states {
		paths = append(paths, filepath.Join(m.Dir, name))
	}
	if localfs.Exists(m.userStateFile()) {
		paths = append(paths, m.userStateFile())
	}
	return paths
}

// findUserState returns the state with resources that the user's directory holds
// for this workspace, unless that file is the module's location. An encrypted one
// may turn out to have none.
func findUserState(m *Module, where location) (*unpushedState, error) {
	name := m.userStateFile()
	if m.Dir == "" || name == where.file {
		return nil, nil
	}
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var state *State
	if err == nil {
		state, err = parseState(text)
	}
	encrypted := errors.Is(err, errEncrypted)
	if err != nil && !encrypted {
		return nil, nodes.Refuse(m.field("source"),
			"cannot tell what the Terraform state in %s tracks: %v; repair it or move it away", name, err)
	}
	if len(state.Resources) == 0 && !encrypted {
		return nil, nil
	}
	return &unpushedState{origin: fromUser, path: name, text: text, state: state, encrypted: encrypted}, nil
}

// findAdoptable returns the user's state file if the backend has no state yet.
func (o *operation) findAdoptable(ctx context.Context) (_ *unpushedState, warnings []string, _ error) {
	m, source := o.module, o.module.field("source")
	found, err := findUserState(m, o.backend.location)
	if found == nil {
		return nil, nil, err
	}
	unused := []string{fmt.Sprintf("%s is not used: the Terraform state is in %s; "+
		"remove the file, so that nobody applies from it", found.path, o.backend.name)}
	if m.Record.Lineage != "" {
		if m.Record.Adopted != "" && m.Record.Adopted != data.Digest(found.text) {
			return nil, nil, nodes.Refuse(source, "%s has changed since it was adopted, so two states now track "+
				"the same resources; import what it gained, then remove the file", found.path)
		}
		return nil, unused, nil
	}
	if err := o.decrypt(ctx, found); err != nil {
		return nil, nil, nodes.Refuse(source, "%v; give the node OpenTofu and the encryption settings that wrote the file", err)
	}
	if len(found.state.Resources) == 0 {
		return nil, nil, nil
	}
	stored, err := o.backend.read(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case !stored.empty():
		return nil, unused, nil
	case stored.lineage == found.state.lineage && stored.serial > found.state.serial:
		return nil, nil, nodes.Refuse(source,
			"what %s tracks was adopted and has since been destroyed; remove the file", found.path)
	case !o.backend.inStore:
		return nil, nil, nodes.Refuse(source, "%s tracks resources, and there is no state in %s; "+
			"move it there with `%s init -migrate-state`, or remove the file", found.path, o.backend.name, o.run.tool)
	}
	return found, nil, nil
}

// findRecovered returns the newest state that is known, if an earlier write left
// the backend without it.
func (o *operation) findRecovered(ctx context.Context) (*unpushedState, error) {
	errored, err := readErroredState(o.module.Request)
	if err != nil {
		return nil, err
	}
	if errored == nil {
		backup := findBackup(o.module, o.backend.file)
		return backup, o.decrypt(ctx, backup)
	}
	if err := o.decrypt(ctx, errored); err != nil {
		return nil, err
	}
	stored, err := o.backend.read(ctx)
	switch {
	case err != nil && o.backend.file == "":
		return nil, err
	case err != nil: // A local file that could not be written may well be torn.
	case stored.empty() && stored.lineage != errored.state.lineage:
	case stored.lineage == errored.state.lineage && stored.serial <= errored.state.serial:
	case stored.contents == errored.state.contents:
		return nil, nil // It has been stored since.
	default:
		return nil, nodes.Refuse(nil, "an apply could not store its Terraform state and left it in %s, and the state "+
			"in %s has changed since; import what only the file tracks, then remove it", errored.path, o.backend.name)
	}
	// The apply did end, and this lists all that it made.
	o.module.Record.Creating = nil
	return errored, nil
}

// decrypt has OpenTofu read a file that it encrypted.
func (o *operation) decrypt(ctx context.Context, unpushed *unpushedState) error {
	if unpushed == nil || !unpushed.encrypted {
		return nil
	}
	standIn, err := o.withStandIn(unpushed.text)
	if err != nil {
		return err
	}
	state, err := standIn.backend.read(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w", unpushed.path, err)
	}
	unpushed.state, unpushed.encrypted = state, false
	return nil
}

func (o *operation) push(ctx context.Context, unpushed *unpushedState) error {
	if unpushed.origin == fromBackup {
		return localState(o.backend.file).restore()
	}
	if o.backend.file == "" {
		if err := o.decrypt(ctx, unpushed); err != nil {
			return err
		}
	}
	return o.backend.push(ctx, unpushed)
}
