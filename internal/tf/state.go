package tf

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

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
	// objects gives the id of each current or deposed object, by its address.
	objects map[string]any
	// contents is a digest of the resources' addresses and ids.
	contents            string
	hasData, hasDeposed bool
	// text is the state file, not encrypted.
	text []byte
}

// Edition differs between any two writes of a state. It is empty if there is no state.
func (s *State) Edition() string {
	if s.lineage == "" {
		return ""
	}
	return fmt.Sprintf("%s/%d", s.lineage, s.serial)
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
			Key             any `json:"index_key"`
			Status, Deposed string
			Attributes      struct{ ID any }
		}
	} `json:"resources"`
}

// parseState reads a state file. No text at all is an empty state. With
// errEncrypted it still returns the lineage and the serial, which are in the clear.
func parseState(text []byte) (*State, error) {
	state := &State{Outputs: nodes.Values{Data: map[string]any{}}, objects: map[string]any{}, text: text}
	if len(bytes.TrimSpace(text)) == 0 {
		return state, nil
	}
	var stored stateFormat
	if err := data.Unmarshal(text, &stored); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	state.lineage, state.serial = stored.Lineage, stored.Serial
	switch {
	case stored.Encrypted != nil:
		return state, errEncrypted
	case stored.Version != 4:
		return nil, fmt.Errorf("it has format %d, and only format 4 is understood", stored.Version)
	}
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
		name := resource.Type + "." + resource.Name
		if resource.Module != "" {
			name = resource.Module + "." + name
		}
		for _, instance := range resource.Instances {
			// contents is recorded, so its keys stay in JSON. An address has them in HCL.
			inJSON, address := name, name
			if instance.Key != nil {
				inJSON += "[" + data.Text(instance.Key) + "]"
				address = inJSON
			}
			if key, ok := instance.Key.(string); ok {
				address = name + "[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
			}
			ids[inJSON] = instance.Attributes.ID
			s.objects[objectAddress(address, instance.Deposed)] = instance.Attributes.ID
			s.Resources, s.hasDeposed = append(s.Resources, address), s.hasDeposed || instance.Deposed != ""
			if instance.Status == "tainted" {
				s.Tainted = append(s.Tainted, address)
			}
		}
	}
	if s.Resources = data.Union(s.Resources); len(ids) > 0 {
		s.contents = data.Digest(ids)
	}
}

// objectAddress tells apart the objects of one resource instance.
func objectAddress(instance, deposedKey string) string {
	if deposedKey == "" {
		return instance
	}
	return instance + " (deposed object " + deposedKey + ")"
}

// State reads the module's state as it is stored, without refreshing it. It
// refuses a state that is not the recorded one.
func (m *Module) State(ctx context.Context) (*State, error) {
	o, err := open(ctx, m, forReading)
	if err != nil {
		return nil, err
	}
	defer o.close()
	state, err := o.backend.read(ctx)
	if err == nil {
		err = o.check(state)
	}
	if err != nil {
		return nil, err
	}
	if m.Record.Applied != "" {
		state.Outputs = completeOutputs(o.config, state.Outputs, state, o.run.hides)
	} else if o.run.hides {
		state.Outputs.Secret = []nodes.Path{{}}
	}
	for i, address := range state.Tainted {
		state.Tainted[i] = o.run.shown(address)
	}
	return state, nil
}
