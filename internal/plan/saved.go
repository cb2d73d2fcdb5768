package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/planfile"
	"github.com/orchestrate/orchestrate/internal/problem"
)

const savedVersion = 2

// Saved is a reviewed plan, with what ties it to one state and one configuration.
// It holds no secret.
type Saved struct {
	Format  string `json:"format"`
	Version int    `json:"version"`

	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
	// Configuration fingerprints the CUE and the tags, and Sources each node's files.
	Configuration string            `json:"configuration"`
	Sources       map[string]string `json:"sources"`

	Selection  Selection `json:"selection"`
	TrustState bool      `json:"trustState,omitempty"`
	Rerun      []string  `json:"rerun,omitempty"`
	Revision   int       `json:"revision,omitempty"`
	// Report is for readers. What is approved is Steps, or in format 1 Bindings.
	Report   *Report            `json:"plan"`
	Steps    []Step             `json:"steps,omitzero"`
	Bindings map[string]binding `json:"bindings,omitzero"`
}

// Save returns a plan in the form that Decode reads. sources has the digest of
// each selected node's files.
func (p *Planner) Save(plan *Plan, sources map[string]string, trustState bool) ([]byte, error) {
	text, err := json.MarshalIndent(Saved{
		Format: planfile.Format, Version: savedVersion,
		Lineage: p.state.Lineage, Serial: p.state.Serial, Configuration: p.env.Digest, Sources: sources,
		Selection: p.options.Selection, TrustState: trustState, Rerun: p.options.Rerun, Revision: p.options.Revision,
		Report: plan.Report(), Steps: append([]Step{}, plan.Steps...),
	}, "", "  ")
	return append(text, '\n'), err
}

// Decode reads a saved plan.
func Decode(text []byte) (*Saved, error) {
	var header struct {
		Format  string
		Version int
	}
	if json.Unmarshal(text, &header) != nil || header.Format != planfile.Format {
		return nil, errors.New("not a saved plan, or damaged; write one with `orchestrate plan --out FILE`")
	}
	if err := checkVersion("the plan", header.Version, savedVersion); err != nil {
		return nil, err
	}
	saved := &Saved{}
	if err := data.Unmarshal(text, saved); err != nil || !saved.whole() {
		return nil, errors.New("the saved plan is damaged; plan again")
	}
	return saved, checkVersion("the plan's report", saved.Report.Version, ReportVersion)
}

func checkVersion(what string, version, newest int) error {
	if version > newest {
		return fmt.Errorf("%s has format version %d and this release reads up to %d; upgrade orchestrate", what, version, newest)
	}
	return nil
}

func (s *Saved) whole() bool {
	if s.Report == nil || slices.Contains(s.Report.Nodes, nil) {
		return false
	}
	if s.Version < savedVersion {
		return s.Bindings != nil && !slices.ContainsFunc(s.Report.Nodes, func(node *NodeReport) bool {
			return len(s.Bindings[node.Name].Changes) > len(node.Changes) && !node.Deposed
		})
	}
	return s.Steps != nil
}

// Open returns a saved plan's steps, unless it was made from another state or
// configuration. source gives the present digest of a node's files.
func (r *Records) Open(saved *Saved, source func(node string) string) (*Plan, error) {
	switch {
	case saved.Report.Environment != r.env.Name:
		return nil, fmt.Errorf("the plan was made for environment %q, not %q", saved.Report.Environment, r.env.Name)
	case saved.Lineage != r.state.Lineage || saved.Serial != r.state.Serial:
		return nil, errors.New("the plan was made from another state, or the state has changed since; plan again")
	case saved.Configuration != r.env.Digest:
		return nil, errors.New("the plan was made from another configuration: the files or the -t tags differ; plan again")
	}
	changed := problem.List{Env: r.env}
	for name, digest := range saved.Sources {
		if digest != source(name) {
			changed.Add(name, errors.New("its source files differ from the configuration that the plan was made from; plan again"))
		}
	}
	plan := &Plan{Environment: r.env.Name, Steps: saved.Steps}
	if saved.Version < savedVersion {
		plan.Steps = r.migrate(saved)
	}
	return plan, changed.Err()
}
