package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/internal/state"
)

const largestPlan = 256 << 20

// writePlan replaces a file, or writes to a pipe or a device.
func writePlan(path string, text []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, text, 0o600)
	}
	return localfs.Replace(path, text)
}

// checkPlanPath refuses, before the work of planning, a place where a plan cannot
// be saved or would overwrite something else.
func checkPlanPath(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		if dir, err := os.Stat(filepath.Dir(path)); err != nil || !dir.IsDir() {
			return fmt.Errorf("--out: there is no directory %s", filepath.Dir(path))
		}
	case info.IsDir():
		return fmt.Errorf("--out: %s is a directory; name a file", path)
	case info.Mode().IsRegular() && slices.Contains([]string{".cue", ".tf", ".tofu", ".tfvars", ".tfstate"}, filepath.Ext(path)):
		return fmt.Errorf("--out: the plan would overwrite %s; name another file, such as review.plan", path)
	}
	return nil
}

// isSavedPlan reports whether a file is a saved plan that is not encrypted.
func isSavedPlan(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_, err := readPlan(path, func() (*state.Store, error) { return nil, errors.ErrUnsupported })
	return err == nil
}

// readPlan reads a saved plan. store is opened only if the plan is encrypted.
func readPlan(path string, store func() (*state.Store, error)) (*plan.Saved, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, largestPlan+1))
	if err == nil && len(text) > largestPlan {
		err = fmt.Errorf("a saved plan is at most %d MiB", largestPlan>>20)
	}
	if err == nil && len(text) > 0 && text[0] != '{' {
		var opened *state.Store
		if opened, err = store(); err == nil {
			text, err = opened.Unseal(text)
		}
	}
	var saved *plan.Saved
	if err == nil {
		saved, err = plan.Decode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}
