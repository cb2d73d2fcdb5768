package tools

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// onlyOnPath leaves an empty cache, and a PATH with nothing but a terraform of that version.
func onlyOnPath(t *testing.T, version string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "terraform")
	if err := os.WriteFile(path, []byte("#!/bin/sh\necho Terraform v"+version+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(path))
	t.Setenv("ORCHESTRATE_TOOLS_DIR", t.TempDir())
	return path
}

func TestASuitableProgramOnPathIsUsed(t *testing.T) {
	want := onlyOnPath(t, "1.16.2")
	set, err := Ensure(t.Context(), io.Discard, Terraform)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.Readlink(filepath.Join(set.Bin(), "terraform")); got != want {
		t.Errorf("the set leads to %q (%v), want %s", got, err, want)
	}
}

func TestWithoutAnInstallerTheErrorSaysWhatToInstall(t *testing.T) {
	onlyOnPath(t, "1.5.7")
	_, err := Ensure(t.Context(), io.Discard, Terraform, Etcd)
	for _, want := range []string{"put terraform (version ^1.15) on PATH", "micromamba", "terraform=1.15.5", "etcd=3.4.16"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
}

func TestAnInstallationIsRedoneUntilItFinishesOnce(t *testing.T) {
	c := cache{dir: t.TempDir()}
	_, err := c.once(t.Context(), "tool", func(dir string) error {
		return errors.Join(os.MkdirAll(dir, 0o700), errors.New("interrupted"))
	})
	if err == nil {
		t.Fatal("the failure was not reported")
	}
	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			_, err := c.once(t.Context(), "tool", func(dir string) error {
				fills.Add(1)
				return os.Mkdir(dir, 0o700) // This fails on the remains of the first try.
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("installed %d times, want once", fills.Load())
	}
}
