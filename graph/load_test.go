package graph_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
)

const module = "module: \"example.com/m\"\nlanguage: version: \"v0.16.0\"\n"

// summary loads an environment, and gives b's needs and variables.
func summary(path string, tags ...string) string {
	env, err := graph.Load(path, graph.Options{Tags: tags})
	if err != nil {
		return err.Error()
	}
	values, err := env.Inputs("b", graph.Known{Outputs: unitOutputs})
	return fmt.Sprint(needs(env.Node("b")), at(values, "vars"), text(err))
}

func TestSpellingsOfOneFile(t *testing.T) {
	const clean = prelude + "nodes: b: vars: X: \"\"\"\n\tone\n\t\\(nodes.a.outputs.uri)\n\t\"\"\"\n"
	const want = `[a]{"X":"one\na:2181"}`
	digests := map[string]bool{}
	for name, content := range map[string]string{
		"env.cue":                 clean,
		"bom/env.cue":             "\ufeff" + clean,
		"crlf/env.cue":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"mes données/été 1.cue":   clean,
		"a:b/c#d [e]/env:1#2.cue": clean,
		"_hidden/.env.cue":        clean,
		"env_test.cue":            clean,
		"env_tool.cue":            clean,
		"-env.cue":                clean,
		"no-extension":            clean,
	} {
		t.Run(name, func(t *testing.T) {
			write(t, name, content)
			absolute, _ := filepath.Abs(name)
			equal(t, "relative", summary(name), want)
			equal(t, "absolute", summary(absolute), want)
			if env, err := graph.Load(name, graph.Options{}); err == nil {
				equal(t, "dir", env.Dir, filepath.Dir(absolute))
				equal(t, "position", env.Node("b").Pos.File, name)
				digests[env.Digest] = true
			}
		})
	}
	if len(digests) != 1 {
		t.Errorf("one content has %d digests", len(digests))
	}
}

func TestBareCarriageReturnCannotHideANode(t *testing.T) {
	write(t, "env.cue", "name: \"x\"\r\nnodes: {} // note\rnodes: b: kind: \"terraform\"\n")
	equal(t, "error", summary("env.cue"), "env.cue:2:18: a line ends in a bare CR; save the file with LF or CRLF line ends")
}

func TestEmptyDataFileIsReportedAtItsFirstLine(t *testing.T) {
	write(t, "env.yaml", "")
	if got := summary("env.yaml"); !strings.HasPrefix(got, "env.yaml:1:1: ") || strings.Contains(got, ":0") {
		t.Errorf("got %s", got)
	}
}

func TestPackagesModulesAndTags(t *testing.T) {
	files := []string{
		"cue.mod/module.cue", module,
		"lib/lib.cue", `package lib
_suffix: "!"
#App: {_secret: "lib", up: _, vars: X: "\(up.outputs.uri)\(_suffix)\(_secret)", late: [for h in up.outputs.hosts {h + _secret}]}`,
		"envs/shared.cue", "package env\n" + prelude,
		"envs/prod/settings.cue", "package env\npeer: *\"a\" | string @tag(peer)\nsize: *1 | int @tag(size,type=int)",
		"envs/prod/debug.cue", "@if(debug)\n\npackage env\nnodes: b: dependsOn: [\"zk-eu\"]",
		"envs/prod/main.cue", `package env
import "example.com/m/lib"
_app: lib.#App & {up: nodes[peer], _secret: "mine"}
nodes: b: vars: _app.vars & {N: size, L: [for h in nodes[peer].outputs.hosts {(lib.#App & {up: nodes[peer], _secret: h}).late[0]}][0]}`,
	}
	files[len(files)-1] = strings.Replace(files[len(files)-1], "_app.vars & {", "{_app.vars, ", 1)
	write(t, files...)
	equal(t, "defaults", summary("envs/prod"), `[a]{"L":"a-0lib","N":1,"X":"a:2181!lib"}`)
	equal(t, "tags", summary("envs/prod", "peer=c", "size=3", "debug"),
		`[c zk-eu]{"L":"c-0lib","N":3,"X":"c:2181!lib"}`)
	equal(t, "unknown tag", summary("envs/prod", "pear=c"), `no tag for "pear"`)
	if got := summary("envs/prod", "size=big"); !strings.Contains(got, "big") {
		t.Errorf("a tag of the wrong type gave %q", got)
	}

	digest := func(tags ...string) string {
		env, err := graph.Load("envs/prod", graph.Options{Tags: tags})
		if err != nil {
			t.Fatal(err)
		}
		return env.Digest
	}
	before := digest()
	if digest() != before || digest("size=3") == before {
		t.Error("the digest must change with a tag, and only then")
	}
	if err := os.WriteFile("lib/lib.cue", []byte(strings.Replace(files[3], "!", "?", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if digest() == before {
		t.Error("the digest ignores an imported file")
	}
}

func TestDirectoryWithoutPackageClause(t *testing.T) {
	write(t, "dir/env.cue", prelude+"nodes: b: vars: X: nodes.a.outputs.uri", "empty/README", "")
	equal(t, "directory", summary("dir"), `[a]{"X":"a:2181"}`)
	equal(t, "empty", summary("empty"), "empty holds no .cue file")
	equal(t, "missing", summary("nope.cue"), "nope.cue does not exist; name an environment's file or directory, or run `orchestrate init`")
}

func TestDataFiles(t *testing.T) {
	const body = `
_services: _ @embed(file="my services.yaml")
_sizes: _ @embed(glob="sizes/*.json")
_note: _ @embed(file=note.txt, type=text)
for k, s in _services {nodes: (k): vars: {X: nodes[s.after].outputs.uri, n: _sizes["sizes/\(k).json"].n, text: s.text, note: _note}}`
	const want = `[c]{"X":"c:2181","n":12345678901234567890,"note":"hi\n","text":"\\(no) é"}`
	files := func(yaml string, more ...string) []string {
		return append([]string{"my services.yaml", yaml, "sizes/b.json", "\ufeff{\"n\": 12345678901234567890}\r\n",
			"note.txt", "hi\n"}, more...)
	}
	const yaml = "\ufeffb:\r\n  after: c\r\n  text: \\(no) é\r\n"

	write(t, files(yaml, "env.cue", prelude+body)...)
	equal(t, "in a single file", summary("env.cue"), want)
	first, _ := graph.Load("env.cue", graph.Options{})

	write(t, files(yaml, "cue.mod/module.cue", module, "env.cue", "@extern(embed)\n\npackage env\n"+prelude+body)...)
	equal(t, "in a module", summary("."), want)

	write(t, files(strings.Replace(yaml, "after: c", "after: a", 1), "env.cue", prelude+body)...)
	if second, err := graph.Load("env.cue", graph.Options{}); err != nil || first == nil ||
		first.Digest == second.Digest {
		t.Errorf("the digest must change with an embedded file (%v)", err)
	}

	write(t, files("b: [", "env.cue", prelude+body)...)
	if got := summary("env.cue"); !strings.HasPrefix(got, "env.cue:5:14: ") ||
		!strings.Contains(got, "my services.yaml:1") {
		t.Errorf("broken YAML gave %q", got)
	}

	write(t, files("b:\r  after: c\r  text: x\r", "env.cue", prelude+body)...)
	equal(t, "bare CRs", summary("env.cue"), `env.cue:5:14: @embed(file="my services.yaml"): cannot read the file; check that its lines end in LF or CRLF`)

	write(t, "env.yaml", "name: x\nnodes:\n  a: {kind: terraform, source: .}\n  b: {kind: terraform, source: ., dependsOn: [a], vars: {n: 1}}",
		"env.json", `{"name": "x", "nodes": {"b": {"kind": "terraform", "source": ".", "varz": {}}}}`)
	equal(t, "YAML", summary("env.yaml"), `[a]{"n":1}`)
	equal(t, "JSON", summary("env.json"), `env.json:1:68: b: unknown field varz (did you mean "vars"?)`)
}

func TestLimits(t *testing.T) {
	var many strings.Builder
	for i := range 20_001 {
		fmt.Fprintf(&many, "nodes: n%d: {}\n", i)
	}
	huge := strings.Repeat(" ", 16<<20+1)
	for want, files := range map[string][]string{
		"env.cue is larger than 16 MiB":  {"env.cue", huge},
		"big.json is larger than 16 MiB": {"env.cue", prelude + "x: _ @embed(file=big.json)", "big.json", huge},
		"nest more than 100 levels deep": {"env.cue",
			prelude + "x: " + strings.Repeat("[", 101) + strings.Repeat("]", 101)},
		"values nest more than 100 levels": {"env.cue", prelude + "x: _ @embed(file=deep.json)", "deep.json",
			strings.Repeat("[", 200) + strings.Repeat("]", 200)},
		"env.cue:4:":            {"env.cue", prelude + "x: " + strings.Repeat("(", 1_000_000)},
		"more than 20000 nodes": {"env.cue", prelude + many.String()},
	} {
		t.Run(want, func(t *testing.T) {
			write(t, files...)
			if got := summary("env.cue"); !strings.Contains(got, want) {
				t.Errorf("got %.300q", got)
			}
		})
	}
}

func TestBrokenNodesLeaveTheRestUsable(t *testing.T) {
	write(t, "env.cue", prelude+`state: url: "s3://\(name)"
nodes: a: timeout: 5
nodes: b: vars: {X: nodes.a.outputs.uri, Y: 1}`, "worse.cue", `name: "case"
state: url: "s3://\(name)"
nodes: a: vars: X: nowhere
for h in nodes.a.outputs.hosts {nodes: (h): {}}`)
	env, err := graph.Load("env.cue", graph.Options{})
	if err == nil || env == nil || env.Node("a") != nil || len(env.Nodes) != 4 {
		t.Fatalf("got %+v, %v", env, err)
	}
	equal(t, "inputs", at(inputs(t, env, "b", graph.Known{}), "vars"), `{"Y":1}`)

	for _, name := range []string{"env.cue", "worse.cue"} {
		env, err := graph.LoadState(name, graph.Options{})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, name, env.Name+" "+env.State.URL, "case s3://case")
	}
}

func TestFileRunAloneWarnsOfItsPackage(t *testing.T) {
	warnings := func(path string) string {
		env, err := graph.Load(path, graph.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(env.Warnings, "\n")
	}
	write(t, "cue.mod/module.cue", module, "shared.cue", "package e\n",
		"prod/env.cue", "package e\n"+prelude, "prod/size.cue", "\ufeff// Sizes.\r\npackage e\r\n",
		"prod/other.cue", "package other\n"+prelude, "prod/plain.cue", prelude, "prod/bare.cue", "",
		"prod/env_test.cue", "package e\n", "prod/_draft.cue", "package e\n", "prod/old.cue/README", "",
		"whole/a.cue", "package w\n"+prelude, "whole/b.cue", "package w\n")
	equal(t, "one file", warnings("prod/env.cue"), "prod/env.cue is read alone, without the rest of package e "+
		"(prod/size.cue, shared.cue); to read the whole package, name its directory: prod")
	for _, path := range []string{"prod/other.cue", "prod/plain.cue", "whole"} {
		equal(t, path, warnings(path), "")
	}
}
