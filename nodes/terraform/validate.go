package terraform

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

func (d *driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	n, err := d.newNode(req)
	if err != nil || !req.Inputs.IsKnown("source") {
		return nodes.Declaration{Reruns: true}, err
	}
	declared, err := d.declare(n)
	declared.Reruns = true
	for _, name := range n.VarFiles {
		if name != "" { // One that is not known yet is empty.
			declared.Files = append(declared.Files, n.resolve(name))
		}
	}
	if n.local {
		declared.Files = append(declared.Files, n.resolve(n.Source))
	}
	return declared, err
}

func (d *driver) declare(n *node) (nodes.Declaration, error) {
	if !n.local {
		files, err := n.readVarFiles()
		if n.module.Request.Inputs.IsSecret("source") {
			err = errors.Join(err, tf.CheckSecretAddress(n.Source))
		}
		return nodes.Declaration{Digest: data.Digest(files)}, errors.Join(err, n.module.CheckSettings())
	}
	if err := d.loadLocal(n); err != nil {
		return nodes.Declaration{}, err
	}
	return n.validate()
}

func (n *node) validate() (nodes.Declaration, error) {
	if n.module.IsEmpty() {
		// Applying an empty module would destroy everything in its state.
		return nodes.Declaration{}, nodes.Refuse(nodes.Path{"source"},
			"%s holds no Terraform files; name the module's own directory", n.Source)
	}
	return n.module.Validate()
}

// Preflight downloads nothing, so it passes a remote module that is not recorded.
func (d *driver) Preflight(ctx context.Context, req *nodes.Request) error {
	n, err := d.newNode(req)
	if err == nil {
		_, err = tf.Replacements(req.Rerun)
	}
	switch {
	case err != nil || !req.Inputs.IsKnown("source") || req.Storage.Bucket == "":
		return err
	case req.Recorded:
		err = n.loadRecorded(ctx)
	case n.local:
		err = d.loadLocal(n)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return n.module.Preflight(ctx)
}
