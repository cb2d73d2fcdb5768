package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// An apply that dies before it stores its state may leave untracked resources:
// they exist, and no state lists them. Nobody can find them but the user, so what
// an apply is to create is recorded first, and compared with the state later.
//
//	the apply                           the next up or down
//	stored its state, even on failing   goes on
//	was killed on this machine          warns, and goes on
//	was on a machine that is lost       stops once to say so; after that, warns
//
// A lock that the apply left stops every write besides, until the user releases it.

// applyingFile is in WorkDir while the tool writes, and identifies the apply.
const applyingFile = "applying"

// creations are the addresses that an apply is to create. Each gives a digest of
// the id of the object that it replaces, if any.
type creations map[string]string

func creationsOf(changes []nodes.Change, state *State) creations {
	planned := creations{}
	for _, change := range changes {
		if change.Op != nodes.Add && change.Op != nodes.Recreate || isOutput(change) {
			continue
		}
		planned[change.Path] = ""
		if id, exists := state.objects[change.Path]; exists {
			planned[change.Path] = data.Digest(id)[:16]
		}
	}
	return planned
}

// missingFrom returns those for which a state has no new object.
func (c creations) missingFrom(state *State) creations {
	missing := creations{}
	for address, replaced := range c {
		if id, exists := state.objects[address]; !exists || data.Digest(id)[:16] == replaced {
			missing[address] = replaced
		}
	}
	return missing
}

// observe returns the record after a look at the state, before any write.
func (o *operation) observe(state *State) Record {
	r := o.module.Record.seen(o.backend.location, state)
	missing := r.Creating.missingFrom(state)
	if len(missing) > 0 {
		mark, _ := os.ReadFile(filepath.Join(o.module.Request.WorkDir, applyingFile))
		r.Unreported = r.Unreported || string(mark) != data.Digest(r.Creating)
	}
	maps.Copy(missing, r.Untracked.missingFrom(state))
	r.Creating, r.Untracked, r.Unreported = nil, missing, r.Unreported && len(missing) > 0
	return r
}

// stateWarnings say why a state may not list all that exists.
func (o *operation) stateWarnings(state *State) []string {
	var warnings []string
	if untracked := o.observe(state).Untracked; len(untracked) > 0 {
		warnings = append(warnings, untracked.describe(o.run.hides))
	}
	if r := o.module.Record; r.older(state) {
		warnings = append(warnings, fmt.Sprintf("the Terraform state in %s has serial %d, and had %d; "+
			"it does not track what was created in between", o.backend.name, state.serial, r.Serial))
	}
	return warnings
}

func (c creations) describe(hideKeys bool) string {
	const most = 20
	addresses := slices.Sorted(maps.Keys(c))
	if len(addresses) > most {
		addresses = append(addresses[:most], fmt.Sprintf("and %d more", len(c)-most))
	}
	list := strings.Join(addresses, ", ")
	if hideKeys {
		list = withoutKeys(list)
	}
	return fmt.Sprintf("an apply did not finish, and may have created what the Terraform state does not list: %s; "+
		"import or delete by hand any that exist", list)
}

// reportUntracked stops the first write after a machine was lost.
func (o *operation) reportUntracked(ctx context.Context) error {
	r := o.module.Record
	if !r.Unreported {
		return nil
	}
	locked := o.backend.checkUnlocked(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.Unreported = false
	stop := nodes.Refuse(nil, "%s, then run the same command again, which will go on", r.Untracked.describe(o.run.hides))
	return errors.Join(stop, locked, o.module.save(r))
}

// beginWrite records what the tool is about to create.
func beginWrite(m *Module, creating creations) error {
	if err := localfs.Write(filepath.Join(m.Request.WorkDir, applyingFile), []byte(data.Digest(creating))); err != nil {
		return err
	}
	r := m.Record
	r.Creating = creating
	return m.save(r)
}

// endWrite saves the record of a write that has ended.
func endWrite(m *Module, r Record) error {
	if err := m.save(r); err != nil || len(r.Creating) > 0 {
		return err
	}
	return localfs.Remove(filepath.Join(m.Request.WorkDir, applyingFile))
}

// writeWasCutShort reports whether a write may have begun and not ended.
func writeWasCutShort(m *Module) bool {
	return m.Record.Pending || localfs.Exists(filepath.Join(m.Request.WorkDir, applyingFile))
}
