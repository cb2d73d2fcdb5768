package graph

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Secret says where a secret value is read. Exactly one source is set.
type Secret struct {
	Env  string   `json:"env"`
	File string   `json:"file"`
	Pos  Position `json:"-"`

	Exec           *ExecSecret `json:"exec,omitempty"`
	SOPS           *SOPSSecret `json:"sops,omitempty"`
	SecretsManager *AWSSecret  `json:"secretsManager,omitempty"`
	SSM            *AWSSecret  `json:"ssm,omitempty"`
}

// An ExecSecret is what a program prints.
type ExecSecret struct {
	Command []string
	Env     map[string]string
}

// UnmarshalJSON also takes the command alone.
func (e *ExecSecret) UnmarshalJSON(text []byte) error {
	type fields ExecSecret
	if json.Unmarshal(text, &e.Command) == nil {
		return nil
	}
	return json.Unmarshal(text, (*fields)(e))
}

// A SOPSSecret is a file that sops decrypts, or a value in it.
type SOPSSecret struct {
	File string
	Key  KeyPath
}

// An AWSSecret is kept by Secrets Manager or Systems Manager.
type AWSSecret struct {
	Name, Region, Profile, VersionStage string
	Key                                 KeyPath
}

// A KeyPath leads into a document. It is empty for the whole.
type KeyPath nodes.Path

// UnmarshalJSON takes "a.b" or ["a", "b"].
func (k *KeyPath) UnmarshalJSON(text []byte) error {
	var given any
	err := data.Unmarshal(text, &given)
	if dotted, _ := given.(string); dotted != "" {
		*k = strings.Split(dotted, ".")
	}
	labels, _ := given.([]any)
	for _, label := range labels {
		*k = append(*k, fmt.Sprint(label))
	}
	return err
}

func (l *loader) readSecret(name string) (secret Secret) {
	l.cue.Decode(&secret.Env, "secrets", name, "env")
	l.cue.Decode(&secret.File, "secrets", name, "file")
	l.cue.Decode(&secret.Exec, "secrets", name, "exec")
	l.cue.Decode(&secret.SOPS, "secrets", name, "sops")
	l.cue.Decode(&secret.SecretsManager, "secrets", name, "secretsManager")
	l.cue.Decode(&secret.SSM, "secrets", name, "ssm")
	if !l.cue.HasProblem("secrets", name) {
		l.checkSecret(nodes.Path{"secrets", name}, &secret, "env, file, exec, sops, secretsManager and ssm")
	}
	return secret
}

func (l *loader) checkSecret(path nodes.Path, s *Secret, choices string) {
	s.Pos = Position(l.cue.Position(path))
	sources := 0
	for _, isSet := range []bool{s.Env != "", s.File != "", s.Exec != nil, s.SOPS != nil, s.SecretsManager != nil, s.SSM != nil} {
		if isSet {
			sources++
		}
	}
	if sources != 1 {
		l.cue.Reportf(path, "%s needs exactly one of %s", path, choices)
	}
}
