package tf

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// A State is what a Terraform state holds, without the resources' attributes.
type State struct {
	// Resources are the addresses of the managed resource instances, sorted.
	Resources []string
	// Tainted are those among them that a failed apply left half made.
	Tainted []string
	// Outputs has those that are null only if the last apply finished, because
	// Terraform does not tell them from those that it never reached.
	Outputs nodes.Values

	lineage string
	serial  uint64
	// contents is a digest of the resources' addresses and ids.
	contents string
	hasData  bool
}

func (s *State) empty() bool { return len(s.Resources) == 0 && len(s.Outputs.Data) == 0 }

var errEncrypted = errors.New("it is encrypted")

// stateFormat is version 4 of the state file, which `state pull` prints too.
// terraform-json describes only `show -json`, which would cost a process.
type stateFormat struct {
	Version   int             `json:"version"`
	Lineage   string          `json:"lineage"`
	Serial    uint64          `json:"serial"`
	Encrypted json.RawMessage `json:"encrypted_data"`
	Outputs   map[string]struct {
		Value     any
		Sensitive bool
	} `json:"outputs"`
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Key        any `json:"index_key"`
			Status     string
			Attributes struct{ ID any }
		}
	} `json:"resources"`
}

// parseState reads a state file. No text at all is an empty state.
func parseState(text []byte) (*State, error) {
	state := &State{Outputs: nodes.Values{Data: map[string]any{}}}
	if len(bytes.TrimSpace(text)) == 0 {
		return state, nil
	}
	var stored stateFormat
	switch err := data.Unmarshal(text, &stored); {
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case stored.Encrypted != nil:
		return nil, errEncrypted
	case stored.Version != 4:
		return nil, fmt.Errorf("it has format %d, and only format 4 is understood", stored.Version)
	}
	state.lineage, state.serial = stored.Lineage, stored.Serial
	for _, name := range slices.Sorted(maps.Keys(stored.Outputs)) {
		state.Outputs.Data[name] = stored.Outputs[name].Value
		if stored.Outputs[name].Sensitive {
			state.Outputs.Secret = append(state.Outputs.Secret, nodes.Path{name})
		}
	}
	state.readResources(stored)
	return state, nil
}

func (s *State) readResources(stored stateFormat) {
	ids := map[string]any{}
	for _, resource := range stored.Resources {
		if resource.Mode != "managed" {
			s.hasData = true
			continue
		}
		for _, instance := range resource.Instances {
			address := resource.Type + "." + resource.Name
			if resource.Module != "" {
				address = resource.Module + "." + address
			}
			if instance.Key != nil {
				address += "[" + data.Text(instance.Key) + "]"
			}
			ids[address] = instance.Attributes.ID
			if instance.Status == "tainted" {
				s.Tainted = append(s.Tainted, address)
			}
		}
	}
	if s.Resources = slices.Sorted(maps.Keys(ids)); len(ids) > 0 {
		s.contents = data.Digest(ids)
	}
}

// State reads the module's state as it is stored, without refreshing it. It
// refuses a state that is not the recorded one.
func (m *Module) State(ctx context.Context) (*State, error) {
	s, err := m.open(ctx, forReading)
	if err != nil {
		return nil, err
	}
	defer s.close()
	state, err := s.state(ctx)
	if err == nil {
		err = s.check(state)
	}
	if err != nil {
		return nil, err
	}
	s.exposed = s.hidesValues()
	if m.Record.Applied != "" {
		state.Outputs = s.complete(state.Outputs, state)
	} else if s.exposed {
		state.Outputs.Secret = []nodes.Path{{}}
	}
	for i, address := range state.Tainted {
		state.Tainted[i] = s.shown(address)
	}
	return state, nil
}

// state needs a process only if the state is remote or encrypted.
func (s *session) state(ctx context.Context) (*State, error) {
	if s.place.file != "" {
		text, err := os.ReadFile(s.place.file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		state, err := parseState(text)
		if err == nil {
			return state, nil
		}
		if !errors.Is(err, errEncrypted) {
			return nil, fmt.Errorf("reading %s: %w; restore it, perhaps from the .backup file beside it", s.place.file, err)
		}
	}
	var text []byte
	err := s.whenReady(ctx, func() (err error) {
		text, err = s.capture(ctx, s.backendWorkspace(), append([]string{"state", "pull"}, s.earlyVars()...)...)
		return err
	})
	if err != nil && !errors.Is(err, errNoWorkspace) {
		return nil, err
	}
	state, err := parseState(text)
	if err != nil {
		return nil, fmt.Errorf("reading the Terraform state in %s: %w", s.place.name, err)
	}
	return state, nil
}

// complete adds to outputs those that are null, and marks what is secret.
func (s *session) complete(outputs nodes.Values, state *State) nodes.Values {
	all := nodes.Values{Data: map[string]any{}, Unknown: outputs.Unknown}
	for _, name := range slices.Sorted(maps.Keys(s.config.outputs)) {
		if value, ok := outputs.Data[name]; ok || outputs.IsKnown(name) {
			all.Data[name] = value
		}
		sensitive := s.config.outputs[name] || outputs.IsSecret(name)
		if sensitive || s.exposed {
			all.Secret = append(all.Secret, nodes.Path{name})
		}
		// A data source may hand out a credential that soon expires.
		if sensitive && state.hasData {
			all.Volatile = append(all.Volatile, nodes.Path{name})
		}
	}
	return all
}
