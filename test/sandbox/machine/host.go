//go:build linux

// Package machine runs a program on a one-node cluster whose containers are real.
//
// The sandbox's control plane, containerd, a kubelet, kube-proxy and CoreDNS
// run in namespaces and cgroups of their own, with no route to anywhere else.
// The cluster can be reached only from in there, so the program runs three
// times, and Main gives each its stage:
//
//	host       fetches tools and images, and makes and removes cgroups and files
//	└ init     is PID 1: it arranges the mounts and the network, and reaps orphans
//	  └ guest  starts the cluster and does the caller's work
//
// When init ends, the kernel ends every process in the machine, and frees its
// mounts, links and firewall rules.
package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

// handoverVariable holds a handover in JSON, in every stage but the first.
const handoverVariable = "ORCHESTRATE_MACHINE"

// A handover is what the host has prepared for the later stages.
type handover struct {
	Dir string
	// Images are the paths of archives.
	Images  []string
	Cgroups cgroups
}

// Options say what a machine holds.
type Options struct {
	// Images returns all that pods may run. It is called outside the machine,
	// where there is a network.
	Images func(context.Context) ([]tools.Image, error)
	// Logs, if set, is a directory that receives the logs of the machine's
	// programs and of its remaining pods.
	Logs string
}

// Main calls work inside a new machine and returns its exit code. Everything
// that the program does before Main happens once for each stage.
func Main(options Options, work func(*Machine) int) int {
	code, err := runStage(options, work)
	if err != nil {
		fmt.Fprintln(os.Stderr, "machine:", err)
		return 1
	}
	return code
}

func runStage(options Options, work func(*Machine) int) (int, error) {
	text := os.Getenv(handoverVariable)
	if text == "" {
		return host(options)
	}
	var h handover
	if err := json.Unmarshal([]byte(text), &h); err != nil {
		return 0, fmt.Errorf("$%s: %w", handoverVariable, err)
	}
	if os.Getpid() == 1 {
		return runInit(h)
	}
	m, err := start(context.Background(), h)
	if err != nil {
		return 0, err
	}
	return work(m), nil
}

func host(options Options) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("real containers need root, to make namespaces, cgroups and mounts")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var h handover
	if h.Images, err = fetch(ctx, options); err != nil {
		return 0, err
	}
	if h.Dir, err = os.MkdirTemp("", "orchestrate-machine-"); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, keepLogs(h.Dir, options.Logs), os.RemoveAll(h.Dir)) }()
	h.Cgroups, err = makeCgroups(filepath.Base(h.Dir))
	defer func() { err = errors.Join(err, h.Cgroups.remove()) }()
	if err != nil {
		return 0, err
	}
	return launch(ctx, h)
}

func programs() []tools.Tool {
	return append(sandbox.Options{Machine: &sandbox.Machine{}}.Tools(),
		tools.CNI, tools.Containerd, tools.CoreDNS, tools.Kubelet, tools.Nftables, tools.Runc)
}

// fetch fills the cache, since the guest cannot, and returns the images' archives.
func fetch(ctx context.Context, options Options) ([]string, error) {
	if _, err := tools.Ensure(ctx, os.Stderr, programs()...); err != nil {
		return nil, err
	}
	images, err := options.Images(ctx)
	if err != nil {
		return nil, err
	}
	var archives []string
	for _, image := range append(images, pauseImage()) {
		archive, err := image.Build(ctx, os.Stderr)
		if err != nil {
			return nil, err
		}
		archives = append(archives, archive)
	}
	return archives, nil
}

// launch runs init in new namespaces until it or ctx ends.
func launch(ctx context.Context, h handover) (int, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return 0, err
	}
	cmd := again(ctx)
	cmd.Env = append(os.Environ(), handoverVariable+"="+string(text))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
	}
	// Pdeathsig follows the thread, which the runtime might otherwise retire.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return 0, errors.Join(context.Cause(ctx), err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// again returns this program's own command.
func again(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func keepLogs(dir, to string) error {
	if to == "" {
		return nil
	}
	to = filepath.Join(to, filepath.Base(dir))
	fmt.Fprintln(os.Stderr, "machine: logs are in", to)
	return tools.CopySources(filepath.Join(dir, "logs"), to)
}
