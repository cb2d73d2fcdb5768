package tf

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/filetree"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	top := t.TempDir()
	for name, text := range files {
		if err := localfs.Write(filepath.Join(top, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func mustRead(t *testing.T, dir string) *Source {
	t.Helper()
	source, err := ReadSource(dir)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestSourceHoldsOnlyWhatTheModuleUses(t *testing.T) {
	files := map[string]string{
		"envs/app/main.tf":                    `module "m" { source = "../../lib" }`,
		"envs/app/terraform.tfstate":          "{}",
		"envs/app/.terraform/x":               "",
		"envs/app/.orchestrate/x":             "",
		"envs/app/cache/" + filetree.CacheTag: "",
		"envs/neighbour/main.tf":              "",
		"lib/main.tf.json":                    `{"locals": {"x": "${file(\"${path.module}/../data.txt\")}"}}`,
		"data.txt":                            "",
		"envs/app/templates/nested/file.tpl":  "",
	}
	top := writeTree(t, map[string]string{})
	for _, checkout := range []string{"one/repo", "two/repo"} {
		if err := os.CopyFS(filepath.Join(top, checkout), os.DirFS(writeTree(t, files))); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(".", filepath.Join(top, checkout, "envs/app/loop")); err != nil {
			t.Fatal(err)
		}
	}
	source := mustRead(t, filepath.Join(top, "one/repo/envs/app"))
	want := []string{
		"repo/data.txt", "repo/envs/app/main.tf", "repo/envs/app/templates/nested/file.tpl", "repo/lib/main.tf.json",
	}
	if got := slices.Sorted(maps.Keys(source.files)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	archive, err := source.Archive()
	if err != nil {
		t.Fatal(err)
	}
	if other, _ := mustRead(t, filepath.Join(top, "two/repo/envs/app")).Archive(); !bytes.Equal(archive, other) {
		t.Error("another checkout gives another archive")
	}
	unpacked, err := Unpack(archive)
	if err != nil || unpacked.Digest() != source.Digest() ||
		!maps.Equal(unpacked.terraform.requirements, source.terraform.requirements) {
		t.Errorf("the archive does not give the source back: %v", err)
	}
}

func TestArchiveMayNotLeaveItsDirectory(t *testing.T) {
	archive, err := (*Source)(nil).Edit(map[string][]byte{"../../outside": {}}).Archive()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Unpack(archive); err == nil || !strings.Contains(err.Error(), "lies outside") {
		t.Errorf("got %v", err)
	}
}

func TestOversizedModuleIsRefusedUnread(t *testing.T) {
	dir := writeTree(t, map[string]string{"main.tf": "", "disk.img": ""})
	if err := os.Truncate(filepath.Join(dir, "disk.img"), maxSourceBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadSource(dir); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzModuleText(f *testing.F) {
	f.Add(`variable "x" { type = list(object({a = optional(string, 1)})) }`)
	f.Add(`module "m" { source = "./" }`)
	f.Add(`module "m" { source = "./m/../../x" }`)
	f.Add("terraform {\n backend \"s3\" { key = null }\n}")
	f.Add(`{"terraform": {"cloud": {"workspaces": [{"name": 1}]}}, "output": {"o": {"sensitive": []}}}`)
	f.Add(`{`)
	f.Add(`variable "x" {`)
	f.Fuzz(func(_ *testing.T, text string) {
		for _, name := range []string{"main.tf", "main.tf.json", "a.auto.tfvars", "a.auto.tfvars.json"} {
			(*Source)(nil).Edit(map[string][]byte{name: []byte(text)})
		}
	})
}
