package tf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// erroredName is where the tool leaves a state that its backend would not take.
const erroredName = "errored.tfstate"

// erroredFiles are where such a state may wait, safest first. The last are for a
// full disk, on which the record cannot name the file either, so their names are
// fixed. They are in directories that all users share, and count only while
// nobody else could have written them; with create, those are made.
func erroredFiles(req *nodes.Request, create bool) []string {
	names := []string{filepath.Join(req.WorkDir, erroredName)}
	if dir := req.Storage.Dir; dir != "" {
		names = slices.Insert(names, 0, filepath.Join(dir, erroredName))
	}
	for _, shared := range []string{os.TempDir(), "/dev/shm"} {
		dir := filepath.Join(shared, fmt.Sprintf("orchestrate-%d", os.Getuid()))
		if create {
			_ = os.Mkdir(dir, 0o700) // What counts is what is there afterwards.
		}
		if isPrivateDir(dir) {
			names = append(names, filepath.Join(dir, data.Digest(req.WorkDir)[:16]+"-"+erroredName))
		}
	}
	return names
}

func isPrivateDir(name string) bool {
	info, err := os.Lstat(name)
	if err != nil || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return false
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(owner.Uid) == os.Getuid()
}

// takeErroredState moves the tool's file out of the working copy, which may be
// wiped. The tool may have left it there after our own death. One that the tool
// could not finish either is of no use.
func takeErroredState(c *workingCopy, workDir string) error {
	name := filepath.Join(c.lastDir(), erroredName)
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := os.ReadFile(name)
	switch {
	case err != nil:
		return err
	case !json.Valid(text):
		return os.Remove(name)
	}
	return errors.Join(os.Chmod(name, 0o600), os.Rename(name, filepath.Join(workDir, erroredName)))
}

// readErroredState returns nil if there is none.
func readErroredState(req *nodes.Request) (*unpushedState, error) {
	// If there are two, the safer one is a copy or is older.
	for _, name := range slices.Backward(erroredFiles(req, false)) {
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
			continue
		}
		var errored *unpushedState
		if err == nil {
			errored, err = parseErroredState(name, text)
		}
		if err != nil {
			return nil, nodes.Refuse(nil, "an apply could not store its Terraform state and left it in %s, but %v; "+
				"repair it, or remove it and import what it tracked", name, err)
		}
		return errored, nil
	}
	return nil, nil
}

func parseErroredState(name string, text []byte) (*unpushedState, error) {
	state, err := parseState(text)
	if err != nil && !errors.Is(err, errEncrypted) {
		return nil, err
	}
	return &unpushedState{origin: fromErrored, path: name, text: text, state: state, encrypted: err != nil}, nil
}

// keepErroredState writes the state to the safest file that takes it, and sets
// its path to that. A state that was only printed has no path before.
func keepErroredState(req *nodes.Request, errored *unpushedState) error {
	var problems []error
	for _, name := range erroredFiles(req, errored.path == "") {
		if name == errored.path {
			return nil
		}
		err := localfs.Replace(name, errored.text)
		if err == nil {
			old := errored.path
			errored.path = name
			if old != "" {
				_ = os.Remove(old) // A second copy does no harm.
			}
			return nil
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func dropErroredState(req *nodes.Request) error {
	var problems []error
	for _, name := range erroredFiles(req, false) {
		problems = append(problems, localfs.Remove(name))
	}
	return errors.Join(problems...)
}

// checkStored refuses while the newest state is not in its backend. It looks only
// at the record and at this machine's files.
func checkStored(m *Module) error {
	names := erroredFiles(m.Request, false)
	if dir := (&workingCopy{top: filepath.Join(m.Request.WorkDir, mainCopy)}).lastDir(); dir != "" {
		names = append(names, filepath.Join(dir, erroredName))
	}
	if backup := findBackup(m, storeLocation(m).file); backup != nil {
		names = slices.Insert(names, 0, backup.path)
	}
	found := m.Record.Errored
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			found = name
		}
	}
	if found == "" {
		return nil
	}
	return nodes.Refuse(nil, "the only copy of its Terraform state is %s, which an apply could not store; "+
		"run up on the machine that has the file, or save the file and run `orchestrate state forget %s`",
		found, m.Request.Node)
}
