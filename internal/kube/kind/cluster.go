package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/identity"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// judge compares the cluster that has just answered with the recorded one.
func judge(
	ctx context.Context, pool *kube.Pool, req *nodes.Request, recorded, now kube.Identity,
) (identity.Verdict, error) {
	if recorded == (kube.Identity{}) {
		return identity.Same, nil
	}
	found := func(id kube.Identity) identity.Answer {
		if id.Is(recorded) {
			return identity.Found(recorded.Proof())
		}
		return identity.Found(id.Server + " " + id.Proof())
	}
	return identity.Judge(identity.Evidence{
		Recorded: recorded.Proof(), Named: found(now), Rebuilt: upstreamWritten(req),
		AskRecorded: func() identity.Answer {
			old, err := now, error(nil)
			if !data.Equal(req.Prior.Inputs.Data[kube.Field], req.Inputs.Data[kube.Field]) {
				former := *req
				former.Inputs = req.Prior.Inputs
				_, old, err = pool.Identify(ctx, &former)
			}
			switch {
			case err == nil && old.Is(recorded) && (recorded.UID == "" || now.UID == ""):
				// Two addresses may be one cluster's, whose objects a move would then delete.
				err = errors.New("without permission to get the namespace kube-system, the two cannot be told apart")
			case err == nil && (old.Is(recorded) || old.Server == recorded.Server):
				return found(old)
			case now.Server == recorded.Server: // A rebuilt cluster rejects the old credentials.
				return found(now)
			case err == nil:
				err = fmt.Errorf("%s no longer leads there", recorded.Name)
			}
			return identity.Failed(err)
		},
	})
}

func upstreamWritten(req *nodes.Request) bool {
	return slices.Contains(req.Rewritten, kube.Field) || slices.Contains(req.Rewritten, "dependsOn")
}

// explainUnknown refuses a cluster that was swapped under an unchanged file. An old
// cluster that cannot be asked fails only this node, so the cause is not wrapped:
// it may be a Refusal, which would stop the whole run.
func explainUnknown(req *nodes.Request, recorded, now kube.Identity, cause error) error {
	unchanged := data.Equal(req.Prior.Inputs.Data[kube.Field], req.Inputs.Data[kube.Field])
	if errors.Is(cause, identity.ErrSwapped) || unchanged && !upstreamWritten(req) {
		return refuseAnother(req, recorded, now)
	}
	return fmt.Errorf("it is recorded in the cluster at %s, and its cluster is now a different one, at %s. "+
		"The recorded one cannot be asked whether it still exists (%s): make it reachable or, "+
		"if it is gone for good, run `orchestrate state forget %s`",
		recorded.Server, now.Server, cause.Error(), req.Node)
}

func refuseAnother(req *nodes.Request, recorded, now kube.Identity) error {
	return nodes.Refuse(nodes.Path{kube.Field},
		"%s now leads to a different cluster (%s, %s) than the recorded one (%s, %s): "+
			"point it at the recorded cluster, or, if that is gone for good, run `orchestrate state forget %s`",
		now.Name, now.Server, now.Proof(), recorded.Server, recorded.Proof(), req.Node)
}
