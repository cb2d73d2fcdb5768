package tf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// In every command the tool computes the checksum of each provider, and then starts
// it once only to read all its schemas. For AWS that is a gigabyte and two thousand
// types, and most of the command's time.
//
// So once init has verified a large provider against the lock file, a launcher takes
// its place in the working copy: a script that executes it. The copy's lock file has
// the script's checksum, and we see to it that the provider's files stay as they
// were verified. The launcher also lets us answer that first start; see briefing.go.

// largeProvider is the size from which that saves more than it costs.
const largeProvider = 100 << 20

// directVariable, if it is set in the shell or in a node's env, turns launchers off.
const directVariable = "ORCHESTRATE_DIRECT_PROVIDERS"

// launchersDir is in the root module's directory. It has a directory for each launcher.
const launchersDir = ".terraform/orchestrate-launchers"

// launcherScript takes the name of that directory. It is the same on every machine.
// Of the starts during one command, only the first can claim an offer.
const launcherScript = `#!/bin/sh
orchestrate_dir=${0%%/*}/../../../../../../../` + launchersDir + `/%s
if [ -p "$orchestrate_dir/done" ] && (set -C; : >"$orchestrate_dir/claimed") 2>/dev/null; then
	read -r orchestrate_line <"$orchestrate_dir/handshake"
	echo "$orchestrate_line"
	read -r orchestrate_line <"$orchestrate_dir/done"
	exit 0
fi
IFS= read -r orchestrate_line <"$orchestrate_dir/program"
exec "$orchestrate_line" "$@"
`

const verifiedVersion = 1

// A verified is a provider's package in the plugin cache that init has accepted.
type verified struct {
	Version   int       `json:"version"`
	Selection selection `json:"selection"`
	Program   string    `json:"program"`
	// Files fingerprints the package by its files' inodes, sizes and times.
	Files string `json:"files"`
}

func (v verified) name() string { return data.Digest(v.Selection.Address)[:16] }

func (v verified) unchanged() bool {
	files, _ := fingerprint(filepath.Dir(v.Program))
	return v.Version == verifiedVersion && files == v.Files
}

func fingerprint(dir string) (digest string, size int64) {
	var files []any
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Stat(name)
		if err == nil && !info.IsDir() {
			size += info.Size()
			files = append(files, name, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
		}
		return err
	})
	if err != nil {
		return "", 0
	}
	return data.Digest(files), size
}

func readVerified(name string) (v verified, ok bool) {
	text, err := os.ReadFile(name)
	ok = err == nil && json.Unmarshal(text, &v) == nil && v.unchanged()
	return v, ok
}

// launchers installs them in one working copy.
type launchers struct {
	// dir is the root module's. plugins is the plugin cache, and records is where
	// what has been verified in it is noted.
	dir, plugins, records string
}

func (l launchers) record(s selection) string {
	return filepath.Join(l.records, data.Digest([]any{l.plugins, s}))
}

// remember notes the large providers that init has just installed by this lock
// file, which it completed from given.
func (l launchers) remember(lock, given []byte) error {
	for _, s := range selections(lock) {
		// A package that is no link into the cache is this copy's alone, or a launcher.
		link := filepath.Join(l.dir, s.dir())
		if _, err := os.Readlink(link); err != nil {
			continue
		}
		dir := realPath(link)
		files, size := fingerprint(dir)
		entries, _ := os.ReadDir(dir)
		// The tool takes the first file with such a name.
		first := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), "terraform-provider-") })
		if size < largeProvider || first < 0 || strings.Contains(dir, "\n") {
			continue
		}
		for _, accepted := range append(selections(given), s) {
			if accepted.Address != s.Address || accepted.Version != s.Version {
				continue
			}
			v := verified{Version: verifiedVersion, Selection: s, Program: filepath.Join(dir, entries[first].Name()), Files: files}
			if err := localfs.Replace(l.record(accepted), []byte(data.Text(v))); err != nil {
				return err
			}
		}
	}
	return nil
}

// install puts a launcher in place of each provider of a lock file that has been
// verified, and writes the lock file to match. It returns the providers' own checksums.
func (l launchers) install(lock []byte) (own map[string][]string, err error) {
	own, ofLaunchers := map[string][]string{}, map[string][]string{}
	for _, s := range selections(lock) {
		v, ok := readVerified(l.record(s))
		if !ok {
			continue
		}
		dir, notes := filepath.Join(l.dir, s.dir()), filepath.Join(l.dir, launchersDir, v.name())
		script := filepath.Join(dir, filepath.Base(v.Program))
		err := errors.Join(
			os.RemoveAll(dir), localfs.Write(script, fmt.Appendf(nil, launcherScript, v.name())), os.Chmod(script, 0o700),
			localfs.Write(filepath.Join(notes, "program"), []byte(v.Program+"\n")),
			localfs.Write(filepath.Join(notes, "verified"), []byte(data.Text(v))),
		)
		hash, errHash := dirhash.HashDir(dir, "", dirhash.Hash1)
		if err := errors.Join(err, errHash); err != nil {
			return nil, err
		}
		own[s.Address], ofLaunchers[s.Address] = v.Selection.Hashes, []string{hash}
	}
	return own, os.WriteFile(filepath.Join(l.dir, lockFile), withHashes(lock, ofLaunchers), usualFileMode)
}

// installedLaunchers returns the providers that have one in a root module's
// directory, and whether all are as they were verified.
func installedLaunchers(dir string) (providers []verified, unchanged bool) {
	entries, _ := os.ReadDir(filepath.Join(dir, launchersDir)) // Most copies have none.
	for _, entry := range entries {
		v, ok := readVerified(filepath.Join(dir, launchersDir, entry.Name(), "verified"))
		if !ok {
			return nil, false
		}
		providers = append(providers, v)
	}
	return providers, true
}

func removeLaunchers(dir string) error {
	if !localfs.Exists(filepath.Join(dir, launchersDir)) {
		return nil
	}
	return errors.Join(os.RemoveAll(filepath.Join(dir, providersDir)), os.RemoveAll(filepath.Join(dir, launchersDir)))
}
