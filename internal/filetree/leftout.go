package filetree

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/planfile"
)

// CacheTag is the file that marks a directory as disposable, by a convention that
// backup programs share.
const CacheTag = "CACHEDIR.TAG"

// LeftOut reports whether a file found in a directory is a tool's and not the user's.
func LeftOut(name string) bool {
	switch base := filepath.Base(name); base {
	case ".git", ".terraform", ".terragrunt-cache", ".orchestrate", "terraform.tfstate.d", ".DS_Store":
		return true
	default:
		// The last finds our own cache, which CI jobs often keep in the checkout.
		return strings.HasSuffix(base, ".tfstate") || strings.Contains(base, ".tfstate.") ||
			localfs.Exists(filepath.Join(name, CacheTag))
	}
}

// IsSavedPlan reads only the start of a file, since a plan may be large.
func IsSavedPlan(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	start, _ := io.ReadAll(io.LimitReader(f, 512))
	return planfile.Is(start)
}
