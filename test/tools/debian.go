package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// unpack extracts a tool's Debian packages, with the dependencies that this
// host lacks. Nothing is installed on the host.
func (c cache) unpack(ctx context.Context, tool Tool, p pin) (string, error) {
	name := string(tool) + "-" + digest(append([]string{runtime.GOARCH}, p.debian...)...)
	return c.once(ctx, name, func(prefix string) error {
		_, _ = fmt.Fprintf(c.log, "unpacking %s into %s\n", strings.Join(p.debian, " "), prefix)
		downloads := filepath.Join(prefix, "downloads")
		files, err := download(ctx, downloads, append([]string{"--reinstall"}, p.debian...))
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := run(exec.CommandContext(ctx, "dpkg-deb", "--extract", file, prefix)); err != nil {
				return err
			}
		}
		return os.RemoveAll(downloads)
	})
}

// download puts into dir what "apt-get install" would fetch for args, and
// returns all the packages there, by name.
func download(ctx context.Context, dir string, args []string) ([]string, error) {
	if err := os.MkdirAll(filepath.Join(dir, "partial"), 0o755); err != nil {
		return nil, err
	}
	err := run(exec.CommandContext(ctx, "apt-get", append([]string{
		"install", "--download-only", "--no-install-recommends", "--yes", "--quiet",
		"--option=Dir::Cache::archives=" + dir,
		// These keep apt from writing the host's locks and caches.
		"--option=Debug::NoLocking=true", "--option=Dir::Cache::pkgcache=", "--option=Dir::Cache::srcpkgcache=",
	}, args...)...))
	if err != nil {
		return nil, fmt.Errorf("this needs Debian 12, with package lists from \"apt-get update\": %w", err)
	}
	return filepath.Glob(filepath.Join(dir, "*.deb"))
}

// downloadBare puts packages into dir without their dependencies.
func downloadBare(ctx context.Context, dir string, packages []string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil || len(packages) == 0 {
		return err
	}
	cmd := exec.CommandContext(ctx, "apt-get", append([]string{"download", "--quiet"}, packages...)...)
	cmd.Dir = dir
	return run(cmd)
}

// Libraries returns the LD_LIBRARY_PATH for one of the set's programs that came
// from Debian, under which it finds the libraries that were unpacked with it.
func (s *Set) Libraries(program string) string {
	usr := filepath.Dir(filepath.Dir(s.Path(program)))
	var dirs []string
	for _, root := range []string{usr, filepath.Dir(usr)} {
		found, _ := filepath.Glob(filepath.Join(root, "lib", "*-linux-gnu")) // The pattern is valid.
		dirs = append(dirs, found...)
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}
