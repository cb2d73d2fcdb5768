package kops

import (
	"context"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Exec implements nodes.Execer. The command gets a copy of the kubeconfig, which kops
// may rewrite, or an empty one while the cluster has no keys.
func (driver) Exec(ctx context.Context, req *nodes.Request, run func(nodes.Shell) error) error {
	n, err := openToWrite(ctx, req)
	if err != nil {
		return err
	}
	defer n.close()
	var text []byte
	if _, err := n.kubeconfig().write(ctx); err == nil {
		text, _ = os.ReadFile(n.kubeconfig().path()) // It has just been written.
	} else if n.memo.recorded() {
		req.Warn("the command gets no access to the cluster's API: " + err.Error())
	}
	if err := localfs.Write(filepath.Join(n.scratch, "kubeconfig"), text); err != nil {
		return err
	}
	path, given := n.in.Env["PATH"]
	if !given {
		path = os.Getenv("PATH")
	}
	if path, err = proc.Alias(filepath.Join(n.scratch, "bin"), "kops", n.program, path); err != nil {
		return err
	}
	env := append(n.store().environ(), "KOPS_CLUSTER_NAME="+n.in.Name, "PATH="+path)
	return run(nodes.Shell{Env: env, Inherit: n.lock.File()})
}

// Preflight implements nodes.Preflighter.
func (driver) Preflight(ctx context.Context, req *nodes.Request) error {
	n, err := decode(req)
	if err != nil || n.in.Target != targetTerraform || !req.Inputs.IsKnown("overlay") {
		return err
	}
	overlay, err := n.loadOverlay(ctx, req.Recorded)
	if err != nil {
		return err
	}
	return newModule(req, n.in, overlay).Preflight(ctx)
}
