package filetree

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomTree makes directories and files below top, and links, absolute and relative, to any of them.
func randomTree(t *testing.T, random *rand.Rand, top string) (dirs, names []string) {
	dirs = []string{top}
	for i := range 40 {
		name := filepath.Join(dirs[random.IntN(len(dirs))], fmt.Sprint("n ", i))
		switch choice := random.IntN(4); {
		case choice == 0 && len(names) > 0:
			target := names[random.IntN(len(names))]
			if random.IntN(2) == 0 {
				parent, _ := filepath.EvalSymlinks(filepath.Dir(name))
				target, _ = filepath.Rel(parent, target)
			}
			must(t, os.Symlink(target, name))
		case choice == 1:
			must(t, os.Mkdir(name, 0o755))
		default:
			must(t, os.WriteFile(name, []byte(name), []fs.FileMode{0o644, 0o755}[random.IntN(2)]))
		}
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			dirs = append(dirs, name)
		}
		names = append(names, name)
	}
	return dirs, names
}

func TestACopyHasWhatEachRelativePathLedTo(t *testing.T) {
	for seed := range uint64(100) {
		random, top := rand.New(rand.NewPCG(seed, 0)), filepath.Join(t.TempDir(), "top")
		must(t, os.Mkdir(top, 0o755))
		dirs, names := randomTree(t, random, top)
		base := dirs[random.IntN(len(dirs))]
		read := func(from string) *Tree {
			tree := New(from)
			for _, name := range names[:10] {
				relative, _ := filepath.Rel(base, name)
				must(t, tree.Add(filepath.Join(from, relative)))
			}
			return tree
		}
		original := read(base)
		archive, err := original.Archive()
		must(t, err)
		must(t, os.RemoveAll(top))
		copied, err := Extract(archive, t.TempDir())
		must(t, err)
		if got, want := read(copied).Sums(), original.Sums(); !maps.Equal(got, want) || len(want) == 0 {
			t.Fatalf("seed %d: the copy has %v, want %v", seed, got, want)
		}
	}
}

func TestToolsFilesAndSkippedOnesAreLeftOut(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"main.tf", "key", ".git/HEAD", "a/terraform.tfstate", "cache/" + CacheTag, "cache/big"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, os.Symlink("key", filepath.Join(dir, "alias")))
	tree := New(dir, filepath.Join(dir, "key"))
	must(t, tree.Add(dir))
	if sums := tree.Sums(); len(sums) != 1 || sums["main.tf"] == "" {
		t.Errorf("it holds %v", sums)
	}
}

func TestAnArchiveCannotWriteOutsideItsDirectory(t *testing.T) {
	outside := t.TempDir()
	tree := New("/")
	tree.entries["/a"] = entry{fs.ModeSymlink, []byte(outside)}
	tree.entries["/a/file"] = entry{0o644, nil}
	archive, err := tree.Archive()
	must(t, err)
	if _, err := Extract(archive, t.TempDir()); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("got %v", err)
	}
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}
