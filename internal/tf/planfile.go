package tf

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The tool's plan file is a zip, unless OpenTofu encrypts it. Its form is private,
// so every reader here fails on what it does not know, and has a slower or stricter
// way to fall back on.
const (
	// changesEntry is a protocol buffer with the changes, the variables, and in
	// backendField the backend's settings.
	changesEntry = "tfplan"
	backendField = protowire.Number(13)
	// storedEntry is the state as it was stored, but without its lineage.
	// refreshedEntry is the state after refreshing, but with planned outputs.
	storedEntry, refreshedEntry = "tfstate-prev", "tfstate"
	configEntries               = "tfconfig/"
)

var errPlanForm = errors.New("the plan file is of a form that is not known")

func openPlan(file []byte) (*zip.Reader, error) {
	return zip.NewReader(bytes.NewReader(file), int64(len(file)))
}

func isReadablePlan(file []byte) bool {
	_, err := openPlan(file)
	return err == nil
}

// readPlan returns the entries that want picks.
func readPlan(file []byte, want func(name string) bool) (map[string][]byte, error) {
	archive, err := openPlan(file)
	if err != nil {
		return nil, err
	}
	entries := map[string][]byte{}
	for _, entry := range archive.File {
		if want(entry.Name) {
			if entries[entry.Name], err = fs.ReadFile(archive, entry.Name); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

func writePlan(entries map[string][]byte) ([]byte, error) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, err := archive.Create(name)
		if err == nil {
			_, err = entry.Write(entries[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return file.Bytes(), err
}

// stateInPlan reads the state that a plan started from, which spares `output`
// and `state pull`.
func stateInPlan(file []byte) (*State, error) {
	entries, err := readPlan(file, func(name string) bool { return name == storedEntry || name == refreshedEntry })
	if err != nil || len(entries) != 2 {
		return nil, errors.Join(errPlanForm, err)
	}
	stored, err := parseState(entries[storedEntry])
	if err != nil {
		return nil, err
	}
	refreshed, err := parseState(entries[refreshedEntry])
	if err != nil {
		return nil, err
	}
	stored.lineage, stored.serial, stored.hasData = refreshed.lineage, refreshed.serial, refreshed.hasData
	return stored, nil
}

// configInPlan returns the text of every module, downloaded ones included.
func configInPlan(file []byte) (map[string][]byte, error) {
	return readPlan(file, func(name string) bool {
		return strings.HasPrefix(name, configEntries+"m-") && path.Base(name) != overrideFile
	})
}

// portablePlan keeps of a plan file only what graftPlan takes from it. That leaves
// out the backend's credentials.
func portablePlan(file []byte) ([]byte, error) {
	entries, err := readPlan(file, func(name string) bool { return name == changesEntry || name == refreshedEntry })
	if err != nil {
		return nil, err
	}
	if entries[changesEntry], _, err = cutBackend(entries[changesEntry]); err != nil {
		return nil, err
	}
	return writePlan(entries)
}

// graftPlan returns the fresh plan file with the reviewed one's changes, and the
// refreshed state that they rest on. What ties a plan to a machine and a moment
// stays the fresh one's: the backend, the providers' checksums, and the lineage and
// serial by which the tool finds a plan stale.
func graftPlan(reviewed, fresh []byte) ([]byte, error) {
	all := func(string) bool { return true }
	from, errFrom := readPlan(reviewed, all)
	onto, errOnto := readPlan(fresh, all)
	if err := errors.Join(errFrom, errOnto); err != nil {
		return nil, err
	}
	changes, _, errFrom := cutBackend(from[changesEntry])
	_, backend, errOnto := cutBackend(onto[changesEntry])
	var state, current map[string]json.RawMessage
	err := errors.Join(errFrom, errOnto,
		json.Unmarshal(from[refreshedEntry], &state), json.Unmarshal(onto[refreshedEntry], &current))
	if err != nil || len(changes) == 0 || len(backend) == 0 || state == nil || current["serial"] == nil {
		return nil, errors.Join(errPlanForm, err)
	}
	state["lineage"], state["serial"] = current["lineage"], current["serial"]
	if onto[refreshedEntry], err = json.Marshal(state); err != nil {
		return nil, err
	}
	onto[changesEntry] = append(changes, backend...)
	return writePlan(onto)
}

// cutBackend splits a message's fields. Joined again in any order, they are a message.
func cutBackend(message []byte) (rest, backend []byte, err error) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, nil, protowire.ParseError(size)
		}
		if number == backendField {
			backend = append(backend, message[:size]...)
		} else {
			rest = append(rest, message[:size]...)
		}
		message = message[size:]
	}
	return rest, backend, nil
}
