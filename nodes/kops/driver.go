// Package kops drives the kops program as a kind of node.
//
// A store is a kops state store, which holds a cluster's manifest and its keys. A
// scratch store is a directory that is one for a moment, so that kops can judge a
// manifest before anything is written.
//
// A manifest is the Cluster and InstanceGroup objects of one cluster. The patch is
// the fields of them that the file sets. kops generates its defaults only once, so
// the desired manifest is the stored one with the patch merged in. The memo keeps
// the patch's field set, to tell a field that left the file from one that was
// never in it:
//
//	stored     kubelet: {anonymousAuth: false, maxPods: 50}
//	field set  kubelet.maxPods
//	patch      kubelet: {podPidsLimit: 4096}
//	desired    kubelet: {anonymousAuth: false, podPidsLimit: 4096}
//
// The target is what changes the cloud: kops itself, or Terraform on the files
// that kops generates. The overlay is the user's own Terraform beside those. To
// roll a group is to replace its machines that are out of date, or stale.
//
// Add-ons are the workloads that kops installs, such as CoreDNS. kops only stores
// them; the control plane applies them a minute later, and may then mark machines
// as stale.
package kops

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/awsenv"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// New returns the driver of kops nodes.
func New() nodes.Driver { return driver{} }

type driver struct{}

// scratchPrefix names a scratch directory after the process that uses it.
const scratchPrefix = "scratch-%d-"

// A node is the subject of one call to the driver.
type node struct {
	req  *nodes.Request
	in   inputs
	memo memo
	// program is the absolute path of kops.
	program string
	// scratch is a private directory that close removes.
	scratch string
	// lock is held while the call writes, and by a kops that outlives us.
	lock *proc.Lock
	// pool holds the connection to the cluster's API, if one is made.
	pool *kube.Pool
}

// decode reads a request, and touches nothing.
func decode(req *nodes.Request) (*node, error) {
	in, err := decodeInputs(req.Inputs)
	if err != nil {
		return nil, err
	}
	n := &node{req: req, in: in, pool: kube.NewPool()}
	return n, data.ReadMemo(req, memoVersion, &n.memo)
}

// open returns a node that can run kops until it is closed.
func open(req *nodes.Request) (*node, error) {
	n, err := decode(req)
	if err != nil {
		return nil, err
	}
	if err := awsenv.CheckProfile(req.Inputs, nodes.Path{"env"}); err != nil {
		return nil, err
	}
	if n.program, err = n.findProgram(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(req.WorkDir, 0o700); err != nil {
		return nil, err
	}
	n.scratch, err = os.MkdirTemp(req.WorkDir, fmt.Sprintf(scratchPrefix, os.Getpid()))
	return n, err
}

// openToWrite also waits for any kops that a killed run left at work.
func openToWrite(ctx context.Context, req *nodes.Request) (*node, error) {
	n, err := open(req)
	if err != nil {
		return nil, err
	}
	if n.lock, err = proc.Acquire(ctx, filepath.Join(req.WorkDir, "kops.lock"), req.Progress); err != nil {
		n.close()
		return nil, err
	}
	n.sweep()
	return n, nil
}

// sweep removes the scratch directories of killed runs, which may hold secrets.
func (n *node) sweep() {
	entries, _ := os.ReadDir(n.req.WorkDir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), scratchPrefix, &pid); err == nil && proc.Gone(pid) {
			_ = os.RemoveAll(filepath.Join(n.req.WorkDir, entry.Name()))
		}
	}
}

func (n *node) close() {
	if n.lock != nil {
		n.lock.Release()
	}
	_ = n.pool.Close()          // It only drops idle connections.
	_ = os.RemoveAll(n.scratch) // WorkDir is disposable.
}

func (n *node) findProgram() (string, error) {
	name := n.in.Binary
	if strings.ContainsRune(name, '/') {
		name = localfs.Resolve(n.req.Dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", nodes.Refuse(nodes.Path{"binary"},
			"cannot find the program %q; install kops, or set binary to its path", n.in.Binary)
	}
	return filepath.Abs(path)
}

func (n *node) progress(format string, args ...any) {
	if n.req.Progress != nil {
		n.req.Progress(fmt.Sprintf(format, args...))
	}
}

// pause waits between two looks at the cluster.
func (n *node) pause(ctx context.Context) error {
	if await.Sleep(ctx, duration(n.in.Validation.Interval)) {
		return nil
	}
	return context.Cause(ctx)
}
