package terraform_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

func commands() map[string]harness.Command {
	return map[string]harness.Command{
		"backend":    backendCommand,
		"calls":      calls,
		"expand":     expand,
		"hosted":     hostedCommand,
		"mirror":     mirror,
		"nowhere":    nowhere,
		"private":    private,
		"publish":    publish,
		"s3":         s3Command,
		"same-state": sameState,
		"snapshot":   snapshot,
	}
}

// calls WORD... asserts the tool's subcommands, in any order, since the last
// use. With the word "..." it only starts the count anew.
func calls(ts *testscript.TestScript, _ bool, want []string) {
	text, _ := os.ReadFile(ts.MkAbs(ts.Getenv("WORK") + "/.calls")) // No file means no calls.
	ts.Check(os.WriteFile(ts.Getenv("WORK")+"/.calls", nil, 0o600))
	var got []string
	for line := range strings.Lines(string(text)) {
		got = append(got, strings.Fields(line)[0])
	}
	if !slices.Contains(want, "...") && !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		ts.Fatalf("the tool ran %v, want %v", got, want)
	}
}

// expand FILE... replaces each %NAME% by that variable.
func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		text := regexp.MustCompile(`%[A-Z_]+%`).ReplaceAllStringFunc(ts.ReadFile(file), func(name string) string {
			return ts.Getenv(strings.Trim(name, "%"))
		})
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text), 0o600))
	}
}

func eachFile(ts *testscript.TestScript, top string, visit func(name string, info fs.FileInfo, content []byte)) {
	ts.Check(filepath.Walk(ts.MkAbs(top), func(name string, info fs.FileInfo, err error) error {
		var content []byte
		if err == nil && info.Mode().IsRegular() {
			content, err = os.ReadFile(name)
		}
		if err == nil {
			visit(name, info, content)
		}
		return err
	}))
}

// snapshot DIR... prints the name, mode and digest of everything below them.
func snapshot(ts *testscript.TestScript, _ bool, dirs []string) {
	for _, dir := range dirs {
		eachFile(ts, dir, func(name string, info fs.FileInfo, content []byte) {
			_, err := fmt.Fprintf(ts.Stdout(), "%s %s %x\n", name, info.Mode(), sha256.Sum256(content))
			ts.Check(err)
		})
	}
}

// nowhere REGEXP PATH... asserts that no file at or below them matches.
func nowhere(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for _, top := range args[1:] {
		eachFile(ts, top, func(name string, _ fs.FileInfo, content []byte) {
			if found := pattern.Find(content); found != nil {
				ts.Fatalf("%s holds %q", name, found)
			}
		})
	}
}

// private DIR... asserts that only its owner can read anything at or below them.
func private(ts *testscript.TestScript, _ bool, dirs []string) {
	for _, dir := range dirs {
		eachFile(ts, dir, func(name string, info fs.FileInfo, _ []byte) {
			if info.Mode().Perm()&0o077 != 0 {
				ts.Fatalf("%s has mode %s", name, info.Mode())
			}
		})
	}
}

// mirror VERSION... makes the random provider the only one to be had, as a zip
// of each version. The usual mirror is unpacked, and so is linked, not copied.
func mirror(ts *testscript.TestScript, _ bool, versions []string) {
	var programs []string
	for _, match := range regexp.MustCompile(`path = "(.*)"`).FindAllStringSubmatch(ts.ReadFile(ts.Getenv("TF_CLI_CONFIG_FILE")), -1) {
		// Each tool has the providers under its own registry's name.
		found, err := filepath.Glob(filepath.Join(match[1], "*"+ts.Getenv("TF")+"*/hashicorp/random/*/*/terraform-provider-*"))
		ts.Check(err)
		programs = append(programs, found...)
	}
	if len(programs) == 0 {
		ts.Fatalf("the mirror has no random provider")
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	header := &zip.FileHeader{Name: "terraform-provider-random"}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	ts.Check(err)
	_, err = entry.Write([]byte(ts.ReadFile(programs[0])))
	ts.Check(err)
	ts.Check(archive.Close())

	top := ts.MkAbs(".mirror")
	host := filepath.Base(filepath.Join(programs[0], "../../../../.."))
	dir := filepath.Join(top, host, "hashicorp/random")
	ts.Check(os.MkdirAll(dir, 0o700))
	for _, version := range versions {
		name := fmt.Sprintf("terraform-provider-random_%s_%s.zip", version, filepath.Base(filepath.Dir(programs[0])))
		ts.Check(os.WriteFile(filepath.Join(dir, name), packed.Bytes(), 0o600))
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", top)
	ts.Check(os.WriteFile(top+".tfrc", []byte(config), 0o600))
	ts.Setenv("TF_CLI_CONFIG_FILE", top+".tfrc")
}

// same-state FILE FILE compares two Terraform states, but for what is random in them.
func sameState(ts *testscript.TestScript, _ bool, files []string) {
	var states [2]struct{ Resources, Outputs any }
	for i := range states {
		text := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`).ReplaceAllString(ts.ReadFile(files[i]), "random")
		ts.Check(json.Unmarshal([]byte(text), &states[i]))
	}
	if diff := cmp.Diff(states[0], states[1]); diff != "" || states[0].Resources == nil {
		ts.Fatalf("the states differ, or are empty: %s", diff)
	}
}
