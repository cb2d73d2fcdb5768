package kops

import (
	"encoding/json"
	"maps"

	"github.com/orchestrate/orchestrate/internal/tf"
)

const memoVersion = 1

// A stage is how far the cluster's life has come.
type stage string

const (
	// creating lasts until the first Apply has finished. The cluster may work all the same.
	creating stage = "creating"
	running  stage = "running"
	// destroyed means that Terraform's part of the deletion is over.
	destroyed stage = "destroyed"
)

// A memo is what is recorded about a cluster. It holds no value of the spec.
type memo struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Store   string `json:"stateStore"`
	Target  string `json:"target"`
	Stage   stage  `json:"stage"`
	// Deleting is set from when a deletion begins until the cluster is whole again.
	Deleting bool `json:"deleting,omitempty"`
	// CA is a digest of the cluster's CA, which tells it from another of its name.
	CA string `json:"authority,omitempty"`
	// Created is the Cluster's creationTimestamp, which outlasts a rotation of the CA.
	Created string `json:"created,omitempty"`
	// Kubernetes is the version that the control plane was last known to run.
	Kubernetes string `json:"kubernetes,omitempty"`

	// Cluster, Groups, SSHKey and Objects say which fields the environment has set.
	Cluster fieldSet            `json:"cluster,omitempty"`
	Groups  map[string]fieldSet `json:"groups,omitempty"`
	SSHKey  bool                `json:"key,omitempty"`
	Objects bool                `json:"objects,omitempty"`
	// Applied is a digest of the last patch that was carried out in full.
	Applied string `json:"intent,omitempty"`

	// Promised holds, by group, the rolls that nothing else would remember.
	Promised map[string]promise `json:"promised,omitempty"`

	// IDs is nil while they may be out of date.
	IDs *cloudIDs `json:"ids,omitempty"`
	// Terraform is nil until Terraform has been run on the cluster.
	Terraform *tf.Record `json:"terraform,omitempty"`
}

func (m memo) recorded() bool { return m.Name != "" }

func (m memo) hasTerraformResources() bool { return m.Terraform != nil && m.Stage != destroyed }

func (m memo) encode() (json.RawMessage, error) {
	m.Version = memoVersion
	return json.Marshal(m)
}

func (n *node) save() error {
	text, err := n.memo.encode()
	if err != nil {
		return err
	}
	return n.req.Save(text)
}

// recordFields notes that the store holds the patch. A removed group
// stays recorded until it is gone.
func (m *memo) recordFields(w *work) {
	m.Cluster, m.Groups, m.SSHKey = fieldSetOf(w.patch.cluster), maps.Clone(w.groupFields), w.patch.sshKey != ""
	m.Objects = len(w.patch.objects) > 0
	for _, name := range w.removed {
		m.Groups[name] = fieldSet{}
	}
}
