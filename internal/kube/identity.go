package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	identifyTimeout  = 90 * time.Second // Leaves room for a slow credential plugin.
	identifyPatience = 2 * time.Second
)

// An Identity says which cluster a node lives in. It belongs in the node's
// memo, and holds no credential.
type Identity struct {
	// UID is that of the namespace kube-system.
	UID string `json:"uid"`
	// Name is how the file named the cluster.
	Name string `json:"name"`
	// Server is the API server's address.
	Server string `json:"server"`
}

// A Relation compares the cluster that a node names with the recorded one.
type Relation int

const (
	// Same means the recorded cluster, or that none is recorded.
	Same Relation = iota
	// Rebuilt means that an upstream node made the cluster anew, so that what
	// was recorded is gone. Plan as if there were no Prior.
	Rebuilt
	// Replaced means that the file names another cluster. Plan nodes.Replace.
	Replaced
)

// A Target is the cluster that a node names, as found just now.
type Target struct {
	*Cluster
	Identity Identity
	Relation Relation
}

// Open connects to a node's cluster and compares it with the recorded one,
// which is zero if there is none. Another cluster that nothing explains is a Refusal.
func (p *Pool) Open(ctx context.Context, req *nodes.Request, recorded Identity) (*Target, error) {
	target, err := p.identify(ctx, req)
	if err != nil {
		return nil, err
	}
	switch now := target.Identity; {
	case recorded.UID == "" || recorded.UID == now.UID:
	case rebuilt(req, recorded, now):
		target.Relation = Rebuilt
		if p.stillStands(ctx, req, recorded) {
			target.Relation = Replaced
		}
	case recorded.Name != now.Name:
		target.Relation = Replaced
	default:
		return nil, anotherCluster(req, recorded, now)
	}
	return target, nil
}

// OpenRecorded is the guard for Delete and for probes. It returns the recorded
// cluster, or gone if an upstream node has rebuilt it. Any other is a Refusal.
func (p *Pool) OpenRecorded(ctx context.Context, req *nodes.Request, recorded Identity) (cluster *Cluster, gone bool, err error) {
	target, err := p.identify(ctx, req)
	switch {
	case err != nil:
		return nil, false, err
	case recorded.UID == "" || recorded.UID == target.Identity.UID:
		return target.Cluster, false, nil
	case rebuilt(req, recorded, target.Identity) && !p.stillStands(ctx, req, recorded):
		return nil, true, nil
	}
	return nil, false, anotherCluster(req, recorded, target.Identity)
}

// Confirm checks that the address still leads to the cluster that was planned
// for. A plan may wait a long time for its turn.
func (c *Cluster) Confirm(ctx context.Context, req *nodes.Request, planned Identity) error {
	return Retry(ctx, req, func() error {
		uid, err := c.UID(ctx)
		if err == nil && uid != planned.UID {
			return fmt.Errorf("the cluster at %s is no longer the one that was planned for: run the command again", planned.Server)
		}
		return err
	})
}

func rebuilt(req *nodes.Request, recorded, now Identity) bool {
	return slices.Contains(req.Rewritten, Field) ||
		slices.Contains(req.Rewritten, "dependsOn") && recorded.Server == now.Server
}

// stillStands tells an upstream node that moved to another cluster from one
// that rebuilt its own: after a move, the recorded inputs still reach the old one.
func (p *Pool) stillStands(ctx context.Context, req *nodes.Request, recorded Identity) bool {
	if req.Prior == nil || data.Equal(req.Prior.Inputs.Data[Field], req.Inputs.Data[Field]) {
		return false
	}
	old, err := p.ConnectTo(req, req.Prior.Inputs.Data[Field], nil)
	if err != nil {
		return false
	}
	uid, err := old.UID(ctx)
	return err == nil && uid == recorded.UID
}

func anotherCluster(req *nodes.Request, recorded, now Identity) error {
	return nodes.Refuse(nodes.Path{Field},
		"%s now leads to a different cluster (%s, kube-system UID %s) than the recorded one (%s, UID %s): "+
			"point it at the recorded cluster, or, if that is gone for good, run `orchestrate state forget %s`",
		now.Name, now.Server, now.UID, recorded.Server, recorded.UID, req.Node)
}

func (p *Pool) identify(ctx context.Context, req *nodes.Request) (*Target, error) {
	cluster, err := p.Connect(req)
	if err != nil {
		return nil, err
	}
	uid, err := cluster.UID(ctx)
	if err != nil {
		return nil, err
	}
	return &Target{Cluster: cluster, Identity: Identity{UID: uid, Name: nameOf(req.Inputs), Server: cluster.Config.Host}}, nil
}

// nameOf says how valid inputs name their cluster, without what is volatile.
func nameOf(inputs nodes.Values) string {
	s, _ := parseSpec(inputs.Data[Field], nil)
	name := "the current context"
	switch {
	case s.Host != "":
		return "host " + s.Host
	case s.Context != "":
		name = fmt.Sprintf("context %q", s.Context)
	}
	if s.Kubeconfig != "" && !slices.ContainsFunc(inputs.Volatile, nodes.Path{Field, "kubeconfig"}.Overlaps) {
		name += " of " + s.Kubeconfig
	}
	return name
}

// UID reads the cluster's UID afresh, since a cluster can be rebuilt during a
// run. Its error is never one for which apierrors.IsNotFound holds.
func (c *Cluster) UID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	giveUp := time.Now().Add(identifyPatience)
	for {
		namespace, err := c.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil {
			c.noteUID(string(namespace.UID))
			return string(namespace.UID), nil
		}
		if !IsTransient(err) || time.Now().After(giveUp) || !await.Sleep(ctx, identifyPatience/4) {
			return "", c.explainUnidentified(err)
		}
	}
}

func (c *Cluster) noteUID(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastUID != "" && c.lastUID != uid {
		c.Discovery.Invalidate()
	}
	c.lastUID = uid
}

func (c *Cluster) explainUnidentified(err error) error {
	host := c.Config.Host
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s rejected the credentials", host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("cannot identify the cluster at %s, which takes permission to get the namespace kube-system: %w", host, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s has no namespace kube-system: is it a Kubernetes API server?", host)
	}
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w", host, err)
}

// Claim names an object for Declaration.Claims, whose Within is then Field.
// The namespace is empty for an object that has none.
func Claim(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return kind + " " + name
}

// Claim names an object of this cluster for Plan.Claims.
func (id Identity) Claim(kind, namespace, name string) string {
	return Claim(kind, namespace, name) + " in cluster " + id.UID
}

// A Name is an input that is part of an object's identity. Recorded is empty if nothing is.
type Name struct{ Field, Recorded, Wanted string }

// Replacement returns the plan for inputs that name another object than the
// recorded one, by its cluster or by one of names. Otherwise it returns nil.
func (t *Target) Replacement(recorded Identity, names ...Name) *nodes.Plan {
	var changes []nodes.Change
	if t.Relation == Replaced {
		changes = append(changes, nodes.Change{
			Path: Field, Op: nodes.Recreate, From: recorded.Server, To: t.Identity.Server,
			Destructive: true, Detail: "the file names another cluster",
		})
	}
	for _, name := range names {
		if name.Recorded != "" && name.Recorded != name.Wanted {
			changes = append(changes, nodes.Change{Path: name.Field, Op: nodes.Recreate, From: name.Recorded, To: name.Wanted, Destructive: true})
		}
	}
	if changes == nil {
		return nil
	}
	return &nodes.Plan{Action: nodes.Replace, Changes: changes, Outputs: nodes.Values{Unknown: []nodes.Path{{}}}}
}
