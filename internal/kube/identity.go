package kube

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	identifyTimeout = 90 * time.Second // Leaves room for a slow credential plugin.
	identifyRetry   = 2 * time.Second
)

// An Identity says which cluster a node lives in. It belongs in the node's
// memo, and holds no credential.
type Identity struct {
	// UID is that of the namespace kube-system. It is empty for a user who may not read
	// that, and the cluster is then known by Server and Authority alone.
	UID string `json:"uid"`
	// Authority is a digest of the certificates that the server is trusted by.
	Authority string `json:"authority,omitempty"`
	// Name is how the file named the cluster.
	Name string `json:"name"`
	// Server is the API server's address.
	Server string `json:"server"`
}

// Identify connects to the cluster that a node's inputs name, and asks which it is.
func (p *Pool) Identify(ctx context.Context, req *nodes.Request) (*Cluster, Identity, error) {
	cluster, err := p.Connect(req)
	if err != nil {
		return nil, Identity{}, err
	}
	uid, err := cluster.UID(ctx)
	if err != nil {
		return nil, Identity{}, err
	}
	return cluster, Identity{UID: uid, Authority: cluster.authority(), Name: nameOf(req.Inputs), Server: cluster.Config.Host}, nil
}

// Is reports whether two identities are one cluster's, by the best proof that both have.
func (id Identity) Is(other Identity) bool {
	if id.UID != "" && other.UID != "" {
		return id.UID == other.UID
	}
	return id.Server == other.Server && (id.Authority == other.Authority || id.Authority == "" || other.Authority == "")
}

// Proof says in words what the cluster is known by.
func (id Identity) Proof() string {
	if id.UID == "" {
		return "certificate authority " + id.Authority
	}
	return "kube-system UID " + id.UID
}

// authority is empty for a server that the system's authorities vouch for.
func (c *Cluster) authority() string {
	config, err := c.transport.load()
	if err != nil || rest.LoadTLSFiles(config) != nil {
		return ""
	}
	var certificates []byte
	for block, more := pem.Decode(config.CAData); block != nil; block, more = pem.Decode(more) {
		certificates = append(certificates, block.Bytes...)
	}
	if certificates == nil {
		return ""
	}
	return data.Checksum(certificates)[:16]
}

// Confirm checks that the address still leads to the cluster that was planned
// for. A plan may wait a long time for its turn.
func (c *Cluster) Confirm(ctx context.Context, req *nodes.Request, planned Identity) error {
	return Retry(ctx, req, func() error {
		uid, err := c.UID(ctx)
		if err == nil && !planned.Is(Identity{UID: uid, Authority: c.authority(), Server: c.Config.Host}) {
			return fmt.Errorf("the cluster at %s is no longer the one that was planned for: run the command again",
				planned.Server)
		}
		return err
	})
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
// run. It is empty for a user who may not read it. Its error is never one for which apierrors.IsNotFound holds.
func (c *Cluster) UID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	giveUp := time.Now().Add(identifyRetry)
	for {
		namespace, err := c.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil && namespace.UID == "" {
			return "", fmt.Errorf("%s does not answer as a Kubernetes API server", c.Config.Host)
		}
		if err == nil {
			c.noteUID(string(namespace.UID))
			return string(namespace.UID), nil
		}
		if forbidsUser(err) {
			return "", nil
		}
		if !IsTransient(err) || time.Now().After(giveUp) || !await.Sleep(ctx, identifyRetry/4) {
			return "", c.explainUnidentified(err)
		}
	}
}

// forbidsUser tells the API server's own refusal of someone it knows from a gateway's,
// and from the refusal of a request that had no credentials.
func forbidsUser(err error) bool {
	return apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err) && !strings.Contains(err.Error(), "system:anonymous")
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
		return fmt.Errorf("the cluster at %s refuses access: %w", host, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s has no namespace kube-system: is it a Kubernetes API server?", host)
	}
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w", host, err)
}

// Claim names an object of this cluster for Plan.Claims.
func (id Identity) Claim(kind, namespace, name string) string {
	return Claim(kind, namespace, name) + " in cluster " + cmp.Or(id.UID, id.Server)
}
