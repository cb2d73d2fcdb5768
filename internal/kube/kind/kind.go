// Package kind is the prologue that the kubernetes, helm, kudo and kudo-controller
// drivers share: it reads a node's memo, connects, and settles whether the cluster
// is the recorded one.
//
// A Base is the part of a driver that does so. It gives a Target, which is one
// node's cluster with what is recorded about the node there.
//
// A cluster was rebuilt if its recorded address answers with another UID after an
// upstream node was written. What was recorded in it is then gone. A node has moved
// if the file names another cluster while the recorded one still answers. If that
// one cannot be asked, neither is known, and the node keeps its record.
package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Header begins each kind's memo. It is zero when nothing is recorded.
type Header struct {
	Version int           `json:"version"`
	Cluster kube.Identity `json:"cluster"`
}

func (h Header) header() Header { return h }

// A Memo is a struct that embeds a Header.
type Memo interface{ header() Header }

// A Base opens the nodes of one kind, whose memo is an M.
type Base[M Memo] struct {
	Pool *kube.Pool
	// Version is the memo's newest format.
	Version int
	// Pins, if set, returns the part of a memo that outlives a rebuilt cluster.
	Pins func(M) M
}

// Close drops the pool's connections.
func (b Base[M]) Close() error { return b.Pool.Close() }

// Read returns a node's memo, which is zero if it has none.
func (b Base[M]) Read(req *nodes.Request) (memo M, err error) {
	err = data.ReadMemo(req, b.Version, &memo)
	return memo, err
}

// Open begins a Plan. The caller must then ask the Target for a Replacement.
func (b Base[M]) Open(ctx context.Context, req *nodes.Request) (*Target[M], error) {
	t, err := b.connect(ctx, req)
	if err != nil {
		return nil, err
	}
	recorded, now := t.Recorded.header().Cluster, t.Header.Cluster
	t.verdict, err = judge(ctx, b.Pool, req, recorded, now)
	switch t.verdict {
	case identity.Unknown:
		return nil, explainUnknown(req, recorded, now, err)
	case identity.Gone:
		var pins M
		if b.Pins != nil {
			pins = b.Pins(t.Recorded)
		}
		t.Recorded = pins
	case identity.Same, identity.Moved:
	}
	return t, nil
}

// OpenRecorded begins a Delete. It returns nil if nothing is recorded, or if the
// cluster was rebuilt. Any other cluster than the recorded one is a Refusal.
func (b Base[M]) OpenRecorded(ctx context.Context, req *nodes.Request) (*Target[M], error) {
	if memo, err := b.Read(req); err != nil || memo.header().Version == 0 {
		return nil, err
	}
	t, err := b.connect(ctx, req)
	if err != nil {
		return nil, err
	}
	recorded, now := t.Recorded.header().Cluster, t.Header.Cluster
	// Why it is unknown does not matter here: this connection leads elsewhere.
	switch t.verdict, _ = judge(ctx, b.Pool, req, recorded, now); t.verdict {
	case identity.Same:
		return t, nil
	case identity.Gone:
		return nil, nil
	default:
		return nil, refuseAnother(req, recorded, now)
	}
}

// OpenProbe is OpenRecorded for a probe, to which a node that is not there is an error.
func (b Base[M]) OpenProbe(ctx context.Context, req *nodes.Request) (*Target[M], error) {
	t, err := b.OpenRecorded(ctx, req)
	if t == nil && err == nil {
		err = errors.New("it has not been applied to this cluster; `up` creates it")
	}
	return t, err
}

// ListDeletion is a PlanDelete. It calls list if Delete would have something to open.
func (b Base[M]) ListDeletion(
	ctx context.Context, req *nodes.Request, list func(*Target[M]) (*nodes.Plan, error),
) (*nodes.Plan, error) {
	if req.OnDelete == nodes.Keep { // The cluster holds everything, so the record can go.
		return &nodes.Plan{Action: nodes.Delete}, nil
	}
	t, err := b.OpenRecorded(ctx, req)
	plan := &nodes.Plan{Notes: []string{"nothing of it is in the cluster"}}
	if t != nil {
		plan, err = list(t)
	}
	if err != nil {
		return nil, err
	}
	plan.Action = nodes.Delete
	return plan, nil
}

func (b Base[M]) connect(ctx context.Context, req *nodes.Request) (*Target[M], error) {
	memo, err := b.Read(req)
	if err != nil {
		return nil, err
	}
	cluster, now, err := b.Pool.Identify(ctx, req)
	if err != nil {
		return nil, err
	}
	if recorded := memo.header().Cluster; now.UID == "" && now.Is(recorded) {
		now.UID = recorded.UID // Another user has read it.
	}
	return &Target[M]{Cluster: cluster, Header: Header{b.Version, now}, Recorded: memo}, nil
}

// Private returns what a kind's Plan left for its Apply and Await.
func Private[W any](plan *nodes.Plan) (*W, error) {
	if plan != nil {
		if work, ok := plan.Private.(*W); ok && work != nil {
			return work, nil
		}
	}
	return nil, fmt.Errorf("internal error: the plan holds no %T; please report it", new(W))
}

// SaveChanged is Save for a memo that may well be the stored one.
func SaveChanged(req *nodes.Request, stored, memo Memo) error {
	if data.Text(stored) == data.Text(memo) {
		return nil
	}
	return Save(req, memo)
}

// Save durably replaces a node's memo.
func Save(req *nodes.Request, memo Memo) error {
	text, err := json.Marshal(memo)
	if err != nil {
		return err
	}
	return req.Save(text)
}
