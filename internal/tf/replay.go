package tf

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A module may compute a value afresh in each plan, as plantimestamp() and some
// data sources do, so that no second plan equals the reviewed one. `terraform apply
// FILE` applies the reviewed values all the same, and so do we: Plan.Replay gives the
// change set with the tool's plan file, and a later Plan puts it in place of its own.
//
// That file holds the state, the variables and other secrets, so it is sealed.
// The key is a digest of all that must be the same for a replay, and of every secret
// in the file. The later plan derives the key from what it sees itself. Whoever can
// unseal therefore knew those secrets already, and a file that cannot be unsealed
// is not to be replayed.

// These begin what Plan.Replay returns. The number is the format's version.
const (
	changedHeader   = "terraform replay 1\n"
	unchangedHeader = "terraform replay 1 unchanged\n"
)

const planTimeFunction = "plantimestamp"

// providerVersion finds what a lock file selects, without the checksums, of which
// two machines may have learnt different ones.
var providerVersion = regexp.MustCompile(`(?m)^\s*(provider\s+".*"|version\s*=.*)`)

// mayVary reports whether another plan, of the same inputs and state, could have
// other new values.
func (o *operation) mayVary(plan *Plan) bool {
	switch {
	case o.config.readsData || plan.prior.hasData || o.module.Source.mentions(planTimeFunction):
		return true
	case !o.config.remoteChildren:
		return false
	}
	files, err := configInPlan(plan.set.File)
	for _, text := range files {
		if bytes.Contains(text, []byte(planTimeFunction)) {
			return true
		}
	}
	return err != nil
}

// offerReplay replays the reviewed plan if it can, and sets plan.Replay.
func (o *operation) offerReplay(ctx context.Context, plan *Plan) {
	if !plan.options.Details || !o.mayVary(plan) {
		return
	}
	key := o.replayKey(plan)
	plan.Readings = readingsInPlan(plan.set.File)
	if plan.options.Reviewed != nil && plan.set.Changed {
		reviewed, ok := unsealReviewed(plan.options.Reviewed, key)
		if ok && !o.readsUpstream(ctx, plan) && o.replay(plan, reviewed) {
			plan.Replay = func() ([]byte, error) { return plan.options.Reviewed, nil }
			return
		}
	}
	set := plan.set
	plan.Replay = func() ([]byte, error) { return sealReviewed(set, key) }
}

// A replayKey derives the key for a plan with changes, or for one without, which
// needs no plan file.
type replayKey func(changed bool) (string, error)

func (o *operation) replayKey(plan *Plan) replayKey {
	m, set, prior := o.module, plan.set, plan.prior
	lock, _ := os.ReadFile(filepath.Join(o.copy.dir, lockFile))
	_, settings := o.backend.settings()
	return func(changed bool) (string, error) {
		var stored struct{ Outputs, Resources any }
		if len(bytes.TrimSpace(prior.text)) > 0 {
			if err := data.Unmarshal(prior.text, &stored); err != nil {
				return "", err
			}
		}
		parts := []any{m.digest(), plan.options.Targets, stored}
		if len(plan.options.Replace) > 0 {
			parts = append(parts, plan.options.Replace)
		}
		if !prior.empty() {
			parts = append(parts, prior.lineage, prior.serial)
		}
		for _, path := range m.Request.Inputs.Secret {
			value, _ := m.Request.Inputs.Get(path...)
			parts = append(parts, value)
		}
		if !changed {
			return data.Digest(parts), nil
		}
		secrets, err := secretsInPlan(set.shown)
		parts = append(parts, secrets, o.run.tool.String(), plan.version, providerVersion.FindAll(lock, -1))
		if files, err := configInPlan(set.File); err == nil {
			parts = append(parts, files)
		} else if o.backend.file != "" {
			parts = append(parts, lock)
		} else {
			// An encrypted file keeps its own backend and checksums.
			parts = append(parts, lock, settings)
		}
		return data.Digest(parts), err
	}
}

// sealedSet is a changeSet as it is stored. Change.Address has no JSON form.
type sealedSet struct {
	changeSet
	Addresses []string `json:"addresses"`
}

func sealReviewed(set changeSet, key replayKey) ([]byte, error) {
	header, stored := unchangedHeader, sealedSet{}
	if set.Changed {
		header, stored.changeSet = changedHeader, set
		if portable, err := portablePlan(set.File); err == nil {
			stored.File = portable
		}
		for _, change := range set.Changes {
			stored.Addresses = append(stored.Addresses, change.Address)
		}
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	passphrase, err := key(set.Changed)
	if err == nil {
		text, err = seal(text, passphrase)
	}
	if err != nil {
		return nil, fmt.Errorf("sealing its Terraform plan: %w", err)
	}
	return append([]byte(header), text...), nil
}

func unsealReviewed(sealed []byte, key replayKey) (changeSet, bool) {
	text, changed := bytes.CutPrefix(sealed, []byte(changedHeader))
	text, unchanged := bytes.CutPrefix(text, []byte(unchangedHeader))
	if changed == unchanged {
		return changeSet{}, false
	}
	passphrase, err := key(changed)
	if err == nil {
		text, err = unseal(text, passphrase)
	}
	var stored sealedSet
	if err != nil || data.Unmarshal(text, &stored) != nil ||
		stored.Changed != changed || len(stored.Addresses) != len(stored.Changes) {
		return changeSet{}, false
	}
	for i, address := range stored.Addresses {
		stored.Changes[i].Address = address
	}
	return stored.changeSet, true
}

// replay puts a reviewed change set in place of a plan's own, if the two differ
// only in new values, and reports whether it did.
func (o *operation) replay(plan *Plan, reviewed changeSet) bool {
	fresh := plan.set
	if !reviewed.Changed {
		reviewed.Changes, reviewed.Outputs = nil, plan.prior.Outputs
	}
	differing, ok := newValuesOnly(reviewed, fresh)
	// The tool would find path.cwd changed, but only halfway through the apply.
	moved := reviewed.Dir != fresh.Dir && reviewed.Changed && holdsText(reviewed.Changes, reviewed.Dir)
	if !ok || moved {
		return false
	}
	switch {
	case !reviewed.Changed:
		reviewed.File = nil
	case isReadablePlan(fresh.File):
		var err error
		if reviewed.File, err = graftPlan(reviewed.File, fresh.File); err != nil {
			return false
		}
	}
	plan.set = reviewed
	plan.set.shown = fresh.shown
	if len(differing) > 0 {
		plan.Warnings = append(plan.Warnings, "planning again gives other values for "+
			o.run.shown(strings.Join(differing, ", "))+"; the reviewed ones are used")
	}
	return true
}

// newValuesOnly reports whether other new values explain all that differs between
// two change sets, and lists where. Every reviewed step must still be wanted, from
// the same prior values. The fresh set may also change resources that the reviewed
// one left alone, as when a date has turned; that is not applied.
func newValuesOnly(reviewed, fresh changeSet) (differing []string, ok bool) {
	byAddress := map[string]nodes.Change{}
	for _, change := range fresh.Changes {
		byAddress[exactAddress(change)] = change
	}
	for _, change := range reviewed.Changes {
		now, found := byAddress[exactAddress(change)]
		nowReplaced := change.Op == nodes.Modify && now.Op == nodes.Recreate
		sameBefore := reviewed.Before[change.Path] == fresh.Before[change.Path]
		if !found || !sameBefore || !sameStep(change, now) && !nowReplaced {
			return nil, false
		}
		if nowReplaced || !sameValues(change, now) {
			differing = append(differing, change.Path)
		}
	}
	listed := map[string]bool{}
	for _, change := range reviewed.Changes {
		listed[exactAddress(change)] = true
	}
	for _, change := range fresh.Changes {
		if listed[exactAddress(change)] {
			continue
		}
		// A secret output that is left as it was may be a token that has expired.
		revalued := change.Op == nodes.Modify && !change.Secret || change.Op == nodes.Recreate
		if !revalued || fresh.drifted[change.Path] != "" {
			return nil, false
		}
		differing = append(differing, change.Path)
	}
	return differing, true
}

func sameStep(a, b nodes.Change) bool {
	return exactAddress(a) == exactAddress(b) && a.Op == b.Op && a.Destructive == b.Destructive
}

func sameValues(a, b nodes.Change) bool {
	return a.Unknown == b.Unknown && data.Equal(a.From, b.From) && data.Equal(a.To, b.To) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b nodes.Change) bool { return sameStep(a, b) && sameValues(a, b) })
}

// holdsText reports whether any new value has some text in it.
func holdsText(changes []nodes.Change, text string) bool {
	return slices.ContainsFunc(changes, func(change nodes.Change) bool {
		return holdsAny(change.To, []string{text}) || holdsText(change.Fields, text)
	})
}
