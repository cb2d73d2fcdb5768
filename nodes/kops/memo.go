package kops

import (
	"encoding/json"

	"github.com/orchestrate/orchestrate/internal/tf"
)

const memoVersion = 1

// A stage is how far the cluster's life has come.
type stage string

const (
	// creating lasts until the first Apply has finished. No dependent has started
	// yet, so machines may be replaced without a drain.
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
	// Authority is a digest of the cluster's CA, which tells it from a namesake.
	Authority string `json:"authority,omitempty"`
	// Kubernetes is the version that the control plane was last known to run.
	Kubernetes string `json:"kubernetes,omitempty"`

	// Cluster, Groups and Key say which fields the environment has set.
	Cluster shape            `json:"cluster,omitempty"`
	Groups  map[string]shape `json:"groups,omitempty"`
	Key     bool             `json:"key,omitempty"`
	// Intent is a digest of the last intent that was carried out in full.
	Intent string `json:"intent,omitempty"`

	// IDs is nil while they may be out of date.
	IDs *cloudIDs `json:"ids,omitempty"`
	// Terraform is nil until Terraform has been run on the cluster.
	Terraform *tf.Record `json:"terraform,omitempty"`
}

func (m memo) recorded() bool { return m.Name != "" }

func (m memo) encode() (json.RawMessage, error) {
	m.Version = memoVersion
	return json.Marshal(m)
}

func (s *session) save() error {
	text, err := s.memo.encode()
	if err != nil {
		return err
	}
	return s.req.Save(text)
}
