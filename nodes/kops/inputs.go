package kops

import (
	"fmt"
	"strings"
	"time"

	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	targetDirect    = "direct"
	targetTerraform = "terraform"
)

// inputs are the node's fields, which schemas/kops.cue describes.
type inputs struct {
	Name           string            `json:"name"`
	StateStore     string            `json:"stateStore"`
	Zones          []string          `json:"zones"`
	Spec           object            `json:"spec"`
	InstanceGroups map[string]object `json:"instanceGroups"`
	ControlPlane   object            `json:"controlPlane"`
	SSHPublicKey   string            `json:"sshPublicKey"`
	Manifest       string            `json:"manifest"`
	CreateFlags    []string          `json:"createFlags"`
	Secrets        map[string]string `json:"secrets"`
	UpdateImages   bool              `json:"updateImages"`
	AllowCloud     bool              `json:"allowUnsafeCloud"`

	Target    string `json:"target"`
	Overlay   string `json:"overlay"`
	Terraform struct {
		tf.Settings
		OutDir string `json:"outDir"`
	} `json:"terraform"`

	RollingUpdate rollOptions `json:"rollingUpdate"`
	Validation    struct {
		Count           int    `json:"count"`
		Interval        string `json:"interval"`
		MaxUnreadyNodes int    `json:"maxUnreadyNodes"`
	} `json:"validation"`

	APIServer          string            `json:"apiServer"`
	CredentialLifetime string            `json:"credentialLifetime"`
	Env                map[string]string `json:"env"`
	Binary             string            `json:"binary"`
}

func decodeInputs(values nodes.Values) (inputs, error) {
	var in inputs
	if err := values.Decode(&in); err != nil {
		return in, fmt.Errorf("reading the node's fields: %w", err)
	}
	in.StateStore = strings.TrimRight(in.StateStore, "/")
	return in, nil
}

// configBase is the cluster's own area of the state store.
func (in inputs) configBase() string { return in.StateStore + "/" + in.Name }

// duration parses a text that Validate has accepted. An absent one is zero.
func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}
