package terraform

import (
	"context"

	"github.com/orchestrate/orchestrate/nodes"
)

func (d *driver) Exec(ctx context.Context, req *nodes.Request, run func(nodes.Shell) error) error {
	n, err := d.load(ctx, req)
	if err != nil {
		return err
	}
	return n.module.Exec(ctx, run)
}
