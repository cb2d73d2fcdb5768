package tf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A localState is a state file. The tool empties it before each write, so a full
// disk or a kill can leave it with nothing, or half.
type localState string

func (l localState) backup() string { return string(l) + ".backup" }

// backUp readies the file for a write, which must not begin unless the backup is
// on the disk. It also sees to the mode: the tool keeps that of a file that
// exists, and would make a new one readable by all.
func (l localState) backUp() error {
	text, err := os.ReadFile(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		err = localfs.Write(string(l), nil)
	}
	switch {
	case err != nil:
	case len(text) > 0:
		err = localfs.Replace(l.backup(), text)
	case localfs.Exists(l.backup()):
		// It is of a former state, and must not be taken for this one's.
		err = os.Rename(l.backup(), l.backup()+".old")
	}
	if err != nil {
		return fmt.Errorf("backing up the Terraform state: %w", err)
	}
	return nil
}

// torn reports whether the file is there, and is not a whole document. An empty
// one counts if it had a state before, or if something was written to it.
func (l localState) torn(written bool) bool {
	text, err := os.ReadFile(string(l))
	return err == nil && !json.Valid(text) && (len(text) > 0 || written || localfs.Exists(l.backup()))
}

// restore puts the backup in place of a torn file. It needs no free space. What
// was written is kept beside it, since it may name what the apply created.
func (l localState) restore() error {
	if info, err := os.Stat(string(l)); err == nil && info.Size() > 0 {
		if err := os.Rename(string(l), string(l)+".torn"); err != nil {
			return err
		}
	}
	if err := os.Rename(l.backup(), string(l)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// findBackup returns the state from before a write that tore the file.
func findBackup(m *Module, file string) *unpushedState {
	l := localState(file)
	if file == "" || !writeWasCutShort(m) || !l.torn(false) {
		return nil
	}
	text, _ := os.ReadFile(l.backup()) // There is none before the first apply.
	state, err := parseState(text)
	if err != nil && !errors.Is(err, errEncrypted) {
		return nil
	}
	r := m.Record
	if r.Lineage == "" && !state.empty() || r.Lineage != "" && (state.lineage != r.Lineage || state.serial < r.Serial) {
		return nil
	}
	return &unpushedState{origin: fromBackup, path: l.backup(), text: text, state: state, encrypted: err != nil}
}
