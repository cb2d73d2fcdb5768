package imports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

func (n *node) validateExport() error {
	from, at := n.From.Address, nodes.Path{fromField, "state"}
	own := from.State == n.req.StateURL || n.req.StateURL == "" && localfs.Resolve(n.req.Dir, from.State) == n.req.Dir
	switch {
	case !n.req.Inputs.IsKnown(fromField):
	case from.IsRemote() && !strings.HasPrefix(from.State, "s3://"):
		return nodes.Refuse(at, `from.state must be "s3://BUCKET/PREFIX", or a directory`)
	case filepath.Ext(from.State) == ".cue":
		return nodes.Refuse(at, "from.state is the environment's directory; write %q", filepath.Dir(from.State))
	case own && from.Environment == n.req.Environment:
		return nodes.Refuse(at[:1], "%s is this environment's own export; refer to the nodes behind it", from)
	}
	return nil
}

func (n *node) readExport(ctx context.Context) (*reading, error) {
	from := n.From.Address
	place, err := n.exchange.Open(ctx, n.req.Dir, from)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", from, err)
	}
	export, err := place.Read(ctx)
	switch unreadable, is := errors.AsType[*exchange.UnreadableError](err); {
	case is && unreadable.Newer > 0:
		return nil, nodes.Refuse(nodes.Path{fromField}, "the export %v", err)
	case is:
		return nil, nodes.Refuse(nodes.Path{fromField}, "the export %v; `orchestrate up` in %s publishes it again", err, from.Environment)
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", place.Location(), err)
	case export == nil:
		return nil, explainMissing(ctx, place)
	}
	found := &reading{
		values: export.Marked(), name: from.String(), provenance: map[string]string{}, export: export, place: place,
		edition: func(value string) string { return export.Editions[value].Time.Format(time.RFC3339Nano) },
	}
	for name, edition := range export.Editions {
		trail := fmt.Sprintf("%s.%s ← %s", from, nodes.Path{name}, cmp.Or(edition.Because, "published"))
		if found.provenance[name] = trail; edition.Run != "" {
			found.provenance[name] += fmt.Sprintf(" (%s %s)", from.Environment, edition.Run)
		}
	}
	return found, nil
}

func explainMissing(ctx context.Context, place exchange.Place) error {
	if url := place.MovedTo(ctx); url != "" {
		return absent("the state of %s has moved to %s; set from.state to that environment's state.url", place.Environment, url)
	}
	return absent("environment %q has not published the export %q (there is no %s); its owners must declare that export "+
		"and run `orchestrate up` in %[1]s, or else correct `from`", place.Environment, place.Export, place.Location())
}
