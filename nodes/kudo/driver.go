// Package kudo implements the kind "kudo": one Instance of a KUDO operator.
//
// KUDO answers each write to an Instance by executing one of the operator's
// plans. A step is one such write, and a run is one such execution. An edit that
// needs several plans becomes several steps, each waiting for the run before it.
//
// An Instance's family is itself and the child Instances that its operator starts.
// The catalog is the Operators and OperatorVersions of a namespace, which the nodes
// there share. To sweep it is to delete what we made and nothing uses. Drift is a
// change to the cluster and not to the file.
package kudo

import (
	"cmp"
	"sync"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kudopkg"
	"github.com/orchestrate/orchestrate/nodes"
)

type driver struct {
	kind.Base[memo]
	loader kudopkg.Loader
	// catalogs holds a *catalogState for each namespace of each cluster.
	catalogs sync.Map
}

// New returns the driver.
func New(pool *kube.Pool) nodes.Driver {
	pins := func(recorded memo) memo { return memo{Pins: recorded.Pins} }
	return &driver{Base: kind.Base[memo]{Pool: pool, Version: memoVersion, Pins: pins}}
}

type inputs struct {
	Name          string            `json:"name"`
	Namespace     string            `json:"namespace"`
	Operator      kudopkg.Source    `json:"operator"`
	Parameters    map[string]any    `json:"parameters"`
	Labels        map[string]string `json:"labels"`
	DeleteVolumes bool              `json:"deleteVolumes"`
}

const memoVersion = 1

type memo struct {
	kind.Header
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Unnamed means that Name came from the node's, which may since have changed.
	Unnamed bool `json:"unnamed,omitempty"`
	// UID is the Instance's, once it exists.
	UID string `json:"uid,omitempty"`

	Operator        string        `json:"operator"`
	OperatorVersion string        `json:"operatorVersion"`
	Digest          string        `json:"digest"`
	Pins            []kudopkg.Pin `json:"pins,omitempty"`

	// Runs must all be complete for the node to be healthy.
	Runs []run `json:"runs,omitempty"`
	// EarlierFailures are the UIDs of the family's runs that had gone wrong before we last started one.
	EarlierFailures []string `json:"earlierFailures,omitempty"`
	// Stalled is the UID of a run that outlasted the node's timeout.
	Stalled string `json:"stalled,omitempty"`
	// Secret names the parameters whose value in the cluster may be a secret.
	Secret []string `json:"secret,omitempty"`
	// HasChildren is set when the operator depends on others.
	HasChildren bool `json:"hasChildren,omitempty"`
	// Children names the child Instances, from when a deletion begins.
	Children []string `json:"children,omitempty"`
}

// A node is the subject of one call to the driver.
type node struct {
	driver  *driver
	req     *nodes.Request
	inputs  inputs
	memo    memo
	cluster *kube.Cluster
}

// node decodes a request. The memo is zero when nothing is recorded.
func (d *driver) node(req *nodes.Request) (n *node, err error) {
	n = &node{driver: d, req: req}
	if err := req.Inputs.Decode(&n.inputs); err != nil {
		return nil, nodes.Refuse(nil, "malformed inputs: %v", err)
	}
	n.memo, err = d.Read(req)
	return n, err
}

// nodeIn is node for a cluster that has been opened.
func (d *driver) nodeIn(req *nodes.Request, target *kind.Target[memo]) (*node, error) {
	n, err := d.node(req)
	if err != nil {
		return nil, err
	}
	n.cluster, n.memo = target.Cluster, target.Recorded
	return n, nil
}

// instanceName is the name that the inputs ask for.
func (n *node) instanceName() string {
	if n.inputs.Name == "" && n.memo.Unnamed {
		return n.memo.Name
	}
	return cmp.Or(n.inputs.Name, n.req.Node)
}

// title names the Instance in messages.
func (n *node) title() string { return kube.Claim("Instance", n.memo.Namespace, n.memo.Name) }

func (n *node) save() error { return kind.Save(n.req, n.memo) }
