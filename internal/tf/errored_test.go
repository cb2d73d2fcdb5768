package tf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

func TestPrintedStateOutlivesAFullDisk(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	// Nothing can be written below a link that leads nowhere, not even by root.
	full := filepath.Join(t.TempDir(), "full")
	if err := os.Symlink("nowhere/at/all", full); err != nil {
		t.Fatal(err)
	}
	req := &nodes.Request{WorkDir: filepath.Join(full, "work"), Storage: nodes.Storage{Dir: filepath.Join(full, "a")}}
	printed, err := parseErroredState("", []byte(`{"version": 4, "lineage": "newest"}`))
	if err == nil {
		err = keepErroredState(req, printed)
	}
	if err != nil || !strings.HasPrefix(printed.path, temporary) {
		t.Fatalf("it is in %q: %v", printed.path, err)
	}
	// The next run finds it, although no record names it.
	if found, err := readErroredState(req); err != nil || found == nil || found.state.lineage != "newest" {
		t.Errorf("got %+v, %v", found, err)
	}
	if err := checkStored(&Module{Request: req}); err == nil || !strings.Contains(err.Error(), printed.path) {
		t.Errorf("keeping the node gives %v", err)
	}
	// A file that others could have written is never taken for the state.
	if err := os.Chmod(filepath.Join(temporary, fmt.Sprint("orchestrate-", os.Getuid())), 0o777); err != nil {
		t.Fatal(err)
	}
	if found, err := readErroredState(req); found != nil || err != nil {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestKeepingANodeWarnsOfAnUnfinishedApply(t *testing.T) {
	m := &Module{
		Request: &nodes.Request{OnDelete: nodes.Keep, WorkDir: t.TempDir()},
		Record:  Record{Creating: creations{`a.b["hunter2"]`: ""}, Exposed: true},
	}
	plan, err := m.PlanDestroy(t.Context())
	if err != nil || !strings.Contains(fmt.Sprint(plan.Warnings), "does not list: a.b[(secret)];") {
		t.Errorf("got %+v, %v", plan, err)
	}
}
