package imports

import (
	"context"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

func stateField() nodes.Path { return nodes.Path{fromField, "terraform"} }

// module is one with nothing in it but the backend, so Terraform reads any state that it can.
func (n *node) module() (*tf.Module, error) {
	m := &tf.Module{Settings: *n.From.Terraform, Request: n.req, Field: stateField(), Shared: &n.shared}
	return m, m.Load((*tf.Source)(nil).Edit(nil), nil)
}

func (n *node) validateState() error {
	if n.From.Terraform == nil {
		return nil // It is not known yet.
	}
	backend := data.Below(stateField(), "backend")
	if n.req.Inputs.IsKnown(backend...) {
		local, isLocal := n.From.Terraform.Backend["local"]
		if len(n.From.Terraform.Backend) == 0 || isLocal && local["path"] == nil && local["workspace_dir"] == nil {
			return nodes.Refuse(backend, `say where the state is, as in backend: s3: {bucket: …, key: …} or backend: local: path: "…"`)
		}
	}
	m, err := n.module()
	if err != nil {
		return err
	}
	_, err = m.Validate()
	return err
}

func (n *node) readState(ctx context.Context) (*reading, error) {
	m, err := n.module()
	if err != nil {
		return nil, err
	}
	state, err := m.State(ctx)
	if err != nil {
		return nil, err
	}
	backend := strings.Join(data.Fields(n.req.Inputs, data.Below(stateField(), "backend")...), "")
	if state.Edition() == "" {
		return nil, absent("the %s backend holds no Terraform state there; its owners must apply it first, or else correct `from`", backend)
	}
	return &reading{values: state.Outputs, name: "the Terraform state", edition: func(string) string { return state.Edition() }}, nil
}
