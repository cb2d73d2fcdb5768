package tf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// erroredFile is where the tool leaves a state that its backend would not take.
const erroredFile = "errored.tfstate"

// An incoming is a state file that has yet to be copied to the module's place:
// one found in the user's directory, or one that an apply could not store.
type incoming struct {
	path  string
	text  []byte
	state *State
	// digest is set for a file of the user's.
	digest string
}

// findStray returns the state with resources that the user's directory holds
// for this workspace, unless that file is the module's place.
func (m *Module) findStray(p place) (*incoming, error) {
	name := filepath.Join(m.Dir, stateFile)
	if m.workspace() != defaultWorkspace {
		name = filepath.Join(m.Dir, "terraform.tfstate.d", m.workspace(), stateFile)
	}
	if m.Dir == "" || name == p.file {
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
	if err != nil {
		return nil, nodes.Refuse(m.field("source"), "cannot tell what the Terraform state in %s tracks: %v; repair it or move it away", name, err)
	}
	if len(state.Resources) == 0 {
		return nil, nil
	}
	return &incoming{path: name, text: text, state: state, digest: data.Digest(text)}, nil
}

// findIncoming returns the state that must be put in place before an apply.
func (s *session) findIncoming(ctx context.Context) (in *incoming, warnings []string, err error) {
	if in, err := s.findRescued(ctx); in != nil || err != nil {
		return in, nil, err
	}
	m := s.module
	stray, err := m.findStray(s.place)
	if stray == nil {
		return nil, nil, err
	}
	unused := []string{fmt.Sprintf("%s is not used: the Terraform state is in %s; remove the file, so that nobody applies from it", stray.path, s.place.name)}
	if m.Record.Lineage != "" {
		if m.Record.Adopted != "" && m.Record.Adopted != stray.digest {
			return nil, nil, nodes.Refuse(m.field("source"), "%s has changed since it was adopted, so two states now track the same resources; "+
				"import what it gained, then remove the file", stray.path)
		}
		return nil, unused, nil
	}
	stored, err := s.state(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case !stored.empty():
		return nil, unused, nil
	case stored.lineage == stray.state.lineage && stored.serial > stray.state.serial:
		return nil, nil, nodes.Refuse(m.field("source"), "what %s tracks was adopted and has since been destroyed; remove the file", stray.path)
	case !s.place.storage:
		return nil, nil, nodes.Refuse(m.field("source"), "%s tracks resources, and there is no state in %s; "+
			"move it there with `%s init -migrate-state`, or remove the file", stray.path, s.place.name, s.tool)
	}
	return stray, nil, nil
}

// rescueFiles are where a state that could not be stored waits, safest first.
func (m *Module) rescueFiles() []string {
	names := []string{filepath.Join(m.Request.WorkDir, erroredFile)}
	if dir := m.Request.Storage.Dir; dir != "" {
		names = slices.Insert(names, 0, filepath.Join(dir, erroredFile))
	}
	return names
}

// keepErroredState moves the tool's last resort out of the copy, which may be
// wiped. The tool may have left it there after our own death.
func (s *session) keepErroredState() error {
	root := s.module.Source.root
	if listed, err := s.readManifest(); err == nil {
		root = listed.Root
	}
	name := filepath.Join(s.slot, "files", root, erroredFile)
	if !localfs.Exists(name) {
		return nil
	}
	return errors.Join(os.Chmod(name, 0o600), os.Rename(name, filepath.Join(s.module.Request.WorkDir, erroredFile)))
}

func (s *session) readRescued() (*incoming, error) {
	// The one in the work directory is the newer, if there are two.
	for _, name := range slices.Backward(s.module.rescueFiles()) {
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var state *State
		if err == nil {
			state, err = parseState(text)
		}
		if err != nil {
			return nil, nodes.Refuse(nil, "an apply could not store its Terraform state and left it in %s, but %v; "+
				"store it with `%s state push`, then remove the file", name, err, s.tool)
		}
		return &incoming{path: name, text: text, state: state}, nil
	}
	return nil, nil
}

// findRescued returns a state that could not be stored, unless it has been since.
func (s *session) findRescued(ctx context.Context) (*incoming, error) {
	in, err := s.readRescued()
	if in == nil {
		return nil, err
	}
	stored, err := s.state(ctx)
	if err != nil && s.place.file == "" {
		return nil, err
	}
	// A local file that could not be written may well be damaged too.
	if err == nil && !stored.empty() && (stored.lineage != in.state.lineage || stored.serial > in.state.serial) {
		if stored.contents == in.state.contents {
			return nil, nil
		}
		return nil, nodes.Refuse(nil, "an apply could not store its Terraform state and left it in %s, and the state in %s has changed since; "+
			"import what only the file tracks, then remove it", in.path, s.place.name)
	}
	return in, nil
}

// store copies an incoming state to the module's place.
func (s *session) store(ctx context.Context, in *incoming) error {
	if s.place.file != "" {
		return localfs.Replace(s.place.file, in.text)
	}
	name, err := s.writePrivate("incoming.tfstate", in.text)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"state", "push"}, s.earlyVars(), []string{name})
	return s.whenReady(ctx, func() error { return s.runPlain(ctx, s.backendWorkspace(), args...) })
}

func (s *session) dropRescued() error {
	var problems []error
	for _, name := range s.module.rescueFiles() {
		problems = append(problems, localfs.Remove(name))
	}
	return errors.Join(problems...)
}

// rescue looks after a state that a failed write left behind. It returns an
// error that says where the state is, if it still cannot be stored.
func (s *session) rescue(ctx context.Context) error {
	if err := s.keepErroredState(); err != nil {
		return err
	}
	in, err := s.readRescued()
	if in == nil {
		return err
	}
	if s.store(ctx, in) == nil {
		return s.dropRescued()
	}
	if safest := s.module.rescueFiles()[0]; safest != in.path && localfs.Replace(safest, in.text) == nil {
		err, in.path = localfs.Remove(in.path), safest
	}
	record := s.module.Record.seen(s.place, in.state)
	record.Stranded = in.path
	return errors.Join(
		fmt.Errorf("the Terraform state could not be stored in %s, and is kept in %s; the next up on this machine stores it", s.place.name, in.path),
		err, s.module.save(record))
}
