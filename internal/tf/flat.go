package tf

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/proc"
)

// planFlat plans a module whose state was made from a flat layout. The true modes
// and links change what it packages, and so may replace a resource although nobody
// edited anything. The module stays flat for as long as they alone would destroy
// something, unless the user asks for a rerun.
func (m *Module) planFlat(ctx context.Context, options PlanOptions) (*Plan, error) {
	faithful := *m
	faithful.Record.Version, faithful.Record.Flat = recordVersion, false
	plan, err := faithful.plan(ctx, options)
	if err != nil || options.Rerun || len(destroyed(plan)) == 0 {
		return plan, err
	}
	flat, err := m.plan(ctx, options)
	if err != nil {
		return nil, err
	}
	anyway := destroyed(flat)
	extra := slices.DeleteFunc(destroyed(plan), func(address string) bool { return slices.Contains(anyway, address) })
	if len(extra) == 0 {
		// Planning writes archives into the copy, and those of the last plan are applied.
		return faithful.plan(ctx, options)
	}
	list := strings.Join(extra, ", ")
	if flat.Record.Exposed {
		list = withoutKeys(list)
	}
	flat.Warnings = append(flat.Warnings, fmt.Sprintf("the module was applied from a copy with private modes and no links, "+
		"and still runs in one, because your files' own would destroy %s; to accept that, run `%s`",
		list, proc.ShellLine("orchestrate", "up", "--rerun", m.Request.Node)))
	return flat, nil
}

func destroyed(plan *Plan) (addresses []string) {
	for _, change := range plan.Changes {
		if change.Destructive {
			addresses = append(addresses, exactAddress(change))
		}
	}
	return addresses
}
