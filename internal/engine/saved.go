package engine

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/orchestrate/orchestrate/internal/data"
)

const (
	savedFormat  = "orchestrate-plan"
	savedVersion = 1
)

// A SavedPlan is a reviewed plan, with what ties it to one state and one
// configuration. It holds no secret.
type SavedPlan struct {
	Format  string `json:"format"`
	Version int    `json:"version"`

	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	// Configuration fingerprints the CUE and the tags, and Sources each node's files.
	Configuration string            `json:"configuration"`
	Sources       map[string]string `json:"sources"`

	Selection  Selection          `json:"selection"`
	TrustState bool               `json:"trustState,omitempty"`
	Plan       *Plan              `json:"plan"`
	Bindings   map[string]Binding `json:"bindings"`
}

// Save returns the plan that Preview gave, in the form that DecodePlan reads.
func (e *Engine) Save(plan *Plan) ([]byte, error) {
	saved := SavedPlan{
		Format: savedFormat, Version: savedVersion,
		Lineage: e.State.Lineage, Serial: e.State.Serial,
		Configuration: e.Env.Digest, Sources: map[string]string{},
		Selection: e.Selection, TrustState: e.TrustState, Plan: plan, Bindings: e.Bindings(),
	}
	for _, m := range e.order {
		saved.Sources[m.Name] = e.Checked[m.Name].Digest
	}
	text, err := json.MarshalIndent(saved, "", "  ")
	return append(text, '\n'), err
}

// DecodePlan reads a saved plan.
func DecodePlan(text []byte) (*SavedPlan, error) {
	var header struct {
		Format  string
		Version int
	}
	if json.Unmarshal(text, &header) != nil || header.Format != savedFormat {
		return nil, errors.New("not a saved plan, or damaged; write one with `orchestrate plan --out FILE`")
	}
	if header.Version > savedVersion {
		return nil, fmt.Errorf("the plan has format version %d and this release reads up to %d; upgrade orchestrate", header.Version, savedVersion)
	}
	saved := &SavedPlan{}
	if err := data.Unmarshal(text, saved); err != nil || !saved.whole() {
		return nil, errors.New("the saved plan is damaged; plan again")
	}
	return saved, nil
}

func (s *SavedPlan) whole() bool {
	if s.Plan == nil || s.Bindings == nil {
		return false
	}
	for _, node := range s.Plan.Nodes {
		if node == nil {
			return false
		}
	}
	return true
}

// Matches refuses a saved plan that was made from another state or configuration.
func (e *Engine) Matches(saved *SavedPlan) error {
	switch {
	case saved.Plan.Environment != e.Env.Name:
		return fmt.Errorf("the plan was made for environment %q, not %q", saved.Plan.Environment, e.Env.Name)
	case saved.Lineage != e.State.Lineage || saved.Serial != e.State.Serial:
		return errors.New("the plan was made from another state, or the state has changed since; plan again")
	case saved.Configuration != e.Env.Digest:
		return errors.New("the plan was made from another configuration: the files or the -t tags differ; plan again")
	}
	changed := refusals{env: e.Env}
	for name, digest := range saved.Sources {
		if digest != e.Checked[name].Digest {
			changed.add(name, errors.New("its source files differ from the configuration that the plan was made from; plan again"))
		}
	}
	return changed.err()
}

// Within refuses, before any write, a preview that goes beyond a saved plan.
func (e *Engine) Within(saved *SavedPlan) error {
	beyond := refusals{env: e.Env}
	for _, m := range e.order {
		if binding := saved.Bindings[m.Name]; !binding.Open && m.preview.decision != nil {
			beyond.add(m.Name, binding.exceeds(m.preview.decision, false))
		}
	}
	return beyond.err()
}
