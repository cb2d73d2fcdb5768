package history

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// userName prefers whoever started a CI job to the account that it runs under.
func userName() string {
	for _, variable := range []string{"ORCHESTRATE_USER", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "BUILDKITE_BUILD_CREATOR", "CIRCLE_USERNAME"} {
		if name := os.Getenv(variable); name != "" {
			return name
		}
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}

const gitTimeout = 20 * time.Second

// askGit describes the checkout that holds a directory. used reports whether the run uses
// a file or a directory.
func askGit(ctx context.Context, dir string, used func(name string) bool) (c Checkout) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	git := func(args ...string) (string, error) {
		out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "--no-optional-locks"}, args...)...).Output()
		return strings.TrimSuffix(string(out), "\n"), err
	}
	head, err := git("log", "-1", "--no-show-signature", "--format=%H%n%s")
	if err != nil {
		return c
	}
	c.Commit, c.Subject, _ = strings.Cut(head, "\n")
	top, err := git("rev-parse", "--show-toplevel")
	status, statusErr := git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	c.Dirty = err != nil || statusErr != nil
	for line := range strings.SplitSeq(status, "\x00") {
		if len(line) > len("XY ") {
			name := filepath.Join(top, line[len("XY "):])
			c.Dirty = c.Dirty || used(name) || !localfs.Exists(name) && used(filepath.Dir(name))
		}
	}
	return c
}
