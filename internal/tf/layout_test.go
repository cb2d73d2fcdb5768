package tf

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// randomTree makes a module among other directories, with links in all directions.
func randomTree(t *testing.T, random *rand.Rand) (module string) {
	top := realPath(t.TempDir())
	dirs := []string{"repo/envs/app", "repo/envs/app/a", "repo/envs/app/a/b", "repo/shared", "repo/shared/c", "far/away"}
	var targets []string
	for _, dir := range dirs {
		dir = filepath.Join(top, dir)
		file := filepath.Join(dir, "file")
		err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, []fs.FileMode{0o755, 0o775, 0o750}[random.IntN(3)]),
			os.WriteFile(file, []byte(dir), 0o600), os.Chmod(file, []fs.FileMode{0o644, 0o664, 0o755, 0o444, 0o600}[random.IntN(5)]))
		if err != nil {
			t.Fatal(err)
		}
		targets = append(targets, dir, file)
	}
	for i := range 4 {
		dir, text := filepath.Join(top, dirs[random.IntN(len(dirs))]), targets[random.IntN(len(targets))]
		if random.IntN(4) > 0 {
			text, _ = filepath.Rel(dir, text)
		}
		name := filepath.Join(dir, fmt.Sprint("link", i))
		if err := os.Symlink(text, name); err != nil {
			t.Fatal(err)
		}
		targets = append(targets, name)
	}
	return filepath.Join(top, dirs[0])
}

// view is what a program can see from a directory, a few levels down.
func view(t *testing.T, dir, below string) (seen []string) {
	entries, err := os.ReadDir(dir + "/" + below)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := filepath.Join(below, entry.Name())
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(filepath.Join(dir, name))
		real, _ := filepath.Rel(dir, realPath(filepath.Join(dir, name)))
		seen = append(seen, fmt.Sprint(name, " ", entry.Type(), " ", info.Mode(), " at ", real, ": ", string(content)))
		if info.IsDir() && strings.Count(name, "/") < 3 {
			seen = append(seen, view(t, dir, name)...)
		}
	}
	return seen
}

func TestCopyLooksLikeTheOriginal(t *testing.T) {
	c := &workingCopy{top: filepath.Join(realPath(t.TempDir()), mainCopy)}
	for seed := range uint64(60) {
		module := randomTree(t, rand.New(rand.NewPCG(seed, 0)))
		archive, err := mustRead(t, module).Archive()
		if err != nil {
			t.Fatal(err)
		}
		source, err := Unpack(archive)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// One copy serves all seeds, so each is an edit of the one before.
		files := source.layout(false)
		if err := errors.Join(c.fill(source.layout(seed%2 == 0)), c.fill(files)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if diff := cmp.Diff(view(t, module, ""), view(t, c.file(files.root), "")); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestDigestIgnoresTheUmask(t *testing.T) {
	dir := writeTree(t, map[string]string{"main.tf": ""})
	digestWith := func(mode fs.FileMode) string {
		if err := os.Chmod(filepath.Join(dir, "main.tf"), mode); err != nil {
			t.Fatal(err)
		}
		return mustRead(t, dir).Digest()
	}
	if usual := digestWith(0o644); usual != digestWith(0o664) || usual == digestWith(0o755) {
		t.Error("the digest should depend on the owner's x bit and on no other")
	}
}

func TestArchiveOfTheFirstFormatGetsTheUsualModes(t *testing.T) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, f := range []struct {
		name, text string
		mode       int64
	}{{"index.json", `{"version":1,"root":"m"}`, 0o600}, {"m/main.tf", "", 0o600}, {"m/bin/run", "", 0o700}} {
		err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.text))})
		if _, errWrite := archive.Write([]byte(f.text)); err != nil || errWrite != nil {
			t.Fatal(err, errWrite)
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	source, err := Unpack(packed.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	for flat, want := range map[bool][]fs.FileMode{false: {0o644, 0o755, 0o755}, true: {0o600, 0o700, 0o700}} {
		e := source.layout(flat).entries
		if got := []fs.FileMode{e["m/main.tf"].mode, e["m/bin"].mode.Perm(), e["m/bin/run"].mode}; !slices.Equal(got, want) {
			t.Errorf("flat %t: got %v", flat, got)
		}
	}
}
