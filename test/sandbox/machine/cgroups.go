//go:build linux

package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroups are the machine's own, one in each hierarchy. A cgroup namespace makes
// them its roots, so the kubelet sees and changes no others.
type cgroups []cgroup

type cgroup struct {
	// Controllers is as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or "" for v2.
	Controllers string
	// Dir is the path on the host.
	Dir string
}

// makeCgroups returns those that it made, even with an error.
func makeCgroups(name string) (made cgroups, err error) {
	var root unix.Statfs_t
	if err := unix.Statfs(cgroupRoot, &root); err != nil {
		return nil, fmt.Errorf("%s: %w", cgroupRoot, err)
	}
	v2 := root.Type == unix.CGROUP2_SUPER_MAGIC
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		c := cgroup{Controllers: fields[1]}
		if v2 != (c.Controllers == "") {
			continue
		}
		// Below the caller's cgroup, the caller's limits still apply.
		parent := filepath.Join(c.mountPoint(), fields[2])
		if v2 {
			if parent, err = delegatingAncestor(parent); err != nil {
				return made, err
			}
		}
		c.Dir = filepath.Join(parent, name)
		if err := os.Mkdir(c.Dir, 0o755); err != nil {
			return made, err
		}
		made = append(made, c)
		if err := c.inheritCPUs(); err != nil {
			return made, err
		}
	}
	return made, nil
}

func (c cgroup) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(c.Controllers, "name="))
}

// delegatingAncestor returns the nearest v2 cgroup that gives its children what
// a kubelet needs. That is seldom the caller's: one that holds processes cannot.
func delegatingAncestor(dir string) (string, error) {
	needed := []string{"cpu", "cpuset", "memory", "pids"}
	for ; strings.HasPrefix(dir, cgroupRoot); dir = filepath.Dir(dir) {
		text, err := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		if err != nil {
			return "", err
		}
		given := strings.Fields(string(text))
		if !slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(given, name) }) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no cgroup above this process has %s in its cgroup.subtree_control", strings.Join(needed, ", "))
}

// inheritCPUs fills a new v1 cpuset, which takes no process while it is empty.
func (c cgroup) inheritCPUs() error {
	if !slices.Contains(strings.Split(c.Controllers, ","), "cpuset") {
		return nil
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(c.Dir), name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(c.Dir, name), value, 0); err != nil {
			return err
		}
	}
	return nil
}

// join moves this process into the cgroups, and makes them the calling thread's roots.
func (all cgroups) join() error {
	for _, c := range all {
		if err := enter(c.Dir); err != nil {
			return err
		}
	}
	return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP))
}

func enter(dir string) error { return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0) }

// mount shows the cgroups at the usual place. It must follow join, on its thread.
func (all cgroups) mount() error {
	if len(all) == 1 && all[0].Controllers == "" {
		if err := mount("cgroup2", cgroupRoot, "cgroup2", 0, ""); err != nil {
			return err
		}
		// The root must be empty before the kubelet can hand its controllers on.
		daemons := filepath.Join(cgroupRoot, "daemons")
		if err := os.Mkdir(daemons, 0o755); err != nil {
			return err
		}
		return enter(daemons)
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, ""); err != nil {
		return err
	}
	for _, c := range all {
		options := c.Controllers
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := os.Mkdir(c.mountPoint(), 0o755); err != nil {
			return err
		}
		if err := mount("cgroup", c.mountPoint(), "cgroup", 0, options); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the cgroups and their descendants, which stay busy for a moment
// after their last process has ended.
func (all cgroups) remove() error {
	var errs []error
	for _, c := range all {
		var last error
		_ = wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
			last = removeCgroup(c.Dir)
			return !errors.Is(last, unix.EBUSY), nil
		})
		errs = append(errs, last)
	}
	return errors.Join(errs...)
}

// removeCgroup removes only directories, since a cgroup's files cannot be.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Type() == fs.ModeDir {
			if err := removeCgroup(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.Remove(dir)
}
