//go:build linux

package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const nodeName = "machine"

// runInit isolates the machine, starts the guest, and returns its exit code.
func runInit(h handover) (int, error) {
	// A cgroup namespace is entered by one thread, which must also start the guest.
	runtime.LockOSThread()
	for _, step := range []struct {
		name string
		do   func() error
	}{
		// Until this is done, a mount could show on the host.
		{"leaving the host's mounts", func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }},
		{"joining the cgroups", h.Cgroups.join},
		{"mounting private directories", func() error { return mountDirectories(h.Dir) }},
		{"shielding the kernel", shieldKernel},
		{"mounting the cgroups", h.Cgroups.mount},
		// The kubelet's mounts must reach its containers.
		{"sharing mounts", func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }},
		{"naming the machine", func() error { return unix.Sethostname([]byte(nodeName)) }},
		{"making the network", makeNetwork},
	} {
		if err := step.do(); err != nil {
			return 0, fmt.Errorf("%s: %w", step.name, err)
		}
	}

	guest := again(context.Background())
	guest.Env = append(os.Environ(), "TMPDIR="+filepath.Join(h.Dir, "tmp"))
	if err := guest.Start(); err != nil {
		return 0, err
	}
	for {
		// containerd's shims leave their parent, and so become ours.
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, err
		case pid == guest.Process.Pid && status.Exited():
			return status.ExitStatus(), nil
		case pid == guest.Process.Pid:
			return 0, fmt.Errorf("the guest ended: %s", status.Signal())
		}
	}
}

// mountDirectories catches what the daemons write to fixed paths.
func mountDirectories(dir string) error {
	for _, sub := range []string{"lib", "log", "logs", "tmp"} {
		if err := os.Mkdir(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		mount("tmpfs", "/run", "tmpfs", 0, ""),
		bind(filepath.Join(dir, "lib"), "/var/lib"),
		bind(filepath.Join(dir, "log"), "/var/log"),
	)
}

// shieldKernel makes the host's settings read-only. Those of the network belong
// to the namespace, and stay writable.
func shieldKernel() error {
	err := errors.Join(
		mount("proc", "/proc", "proc", 0, ""),
		mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY, ""),
		bind("/proc/sys", "/proc/sys"),
		bind("/proc/sys/net", "/proc/sys/net"),
		mount("", "/proc/sys", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""),
		bind(os.DevNull, "/dev/kmsg"),
	)
	if err != nil {
		return err
	}
	// A kubelet does not start unless it reads these values or can write them.
	for setting, value := range map[string]string{
		"kernel/keys/root_maxbytes": "25000000",
		"kernel/keys/root_maxkeys":  "1000000",
		"kernel/panic":              "10",
		"kernel/panic_on_oops":      "1",
		"vm/overcommit_memory":      "1",
		"vm/panic_on_oom":           "0",
	} {
		file := filepath.Join("/run", strings.ReplaceAll(setting, "/", "."))
		if err := os.WriteFile(file, []byte(value), 0o444); err != nil {
			return err
		}
		if err := bind(file, filepath.Join("/proc/sys", setting)); err != nil {
			return err
		}
	}
	return nil
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
