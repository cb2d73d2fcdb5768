package tf

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// HCP Terraform and its like keep the state, and may run the plan too. Whether they
// do is a setting of the workspace, on their side. Such a run cannot be saved,
// compared or resumed here, so it must not even start.

// isHosted reports whether the state is behind a cloud block or the remote backend.
func (b *backend) isHosted() bool {
	block := b.config.backend
	return b.file == "" && block != nil && (block.kind == cloudKind || block.kind == "remote")
}

// onlyLocally returns a flag for plan and apply that changes nothing of note in a
// local run, and that a remote one rejects before it uploads anything.
func (b *backend) onlyLocally(command string) []string {
	if !b.isHosted() || strings.Contains(b.run.env["TF_CLI_ARGS_"+command]+b.run.env["TF_CLI_ARGS"], "-parallelism") {
		return nil
	}
	return []string{"-parallelism=9"}
}

// explainRemoteRun puts the rejection of that flag into words.
func (b *backend) explainRemoteRun(err error) error {
	if err == nil || !b.isHosted() || !strings.Contains(err.Error(), "Custom parallelism") {
		return err
	}
	return b.refuseRemoteRun()
}

func (b *backend) refuseRemoteRun() error {
	return nodes.Refuse(nil, "the workspace in %s uses remote execution, and orchestrate has to run the plan itself; "+
		"set the workspace's execution mode to local", b.name)
}

// needsWorkspaceAtInit reports whether a cloud block leaves the choice of its
// workspace wholly to TF_WORKSPACE.
func (b *backend) needsWorkspaceAtInit() bool {
	block := b.config.backend
	return b.isHosted() && block.kind == cloudKind &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(block.expressions)), func(name string) bool {
			return name == "workspaces.name" || name == "workspaces.tags"
		})
}
