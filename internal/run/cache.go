package run

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// cacheDir is where downloads and working copies go. All of it is disposable.
func cacheDir() (string, error) {
	if dir := os.Getenv("ORCHESTRATE_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserCacheDir()
	if err == nil {
		dir := filepath.Join(base, "orchestrate")
		if os.MkdirAll(dir, 0o700) == nil {
			return dir, nil
		}
	}
	return privateTempDir()
}

// privateTempDir serves a user without a writable home, as in a container.
func privateTempDir() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("orchestrate-%d", os.Getuid()))
	err := os.MkdirAll(dir, 0o700)
	if info, statErr := os.Lstat(dir); err != nil || statErr != nil || !info.IsDir() || !ownedByUs(info) {
		return "", fmt.Errorf("no private cache directory (%w); set ORCHESTRATE_CACHE_DIR", cmp.Or(err, statErr, os.ErrPermission))
	}
	return dir, nil
}

func ownedByUs(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm() == 0o700
}
