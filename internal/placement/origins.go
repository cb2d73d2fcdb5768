package placement

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// shortestPart keeps a short value from being found inside an input by chance.
const shortestPart = 8

// Upstream returns the record ID and the outputs of a node of the file.
type Upstream func(node string) (id string, outputs nodes.Values)

// A source is a value that may change by itself, and where it is to be had.
type source struct {
	from   string
	output nodes.Path
	text   string
}

// Origins finds the inputs that hold a secret, a field of a secret document, or an
// upstream's secret or volatile output.
func (c *Credentials) Origins(node *graph.Node, inputs nodes.Values, upstream Upstream) []state.Origin {
	found := tracer{inputs: inputs, traced: map[string]bool{}}
	for _, edge := range node.Needs {
		id, outputs := upstream(edge.From)
		var sources []source
		marks := slices.Concat(outputs.Volatile, outputs.Secret)
		for i, mark := range marks {
			if !slices.ContainsFunc(marks[:i], func(earlier nodes.Path) bool { return earlier.Covers(mark) }) {
				marked, _ := outputs.Get(mark...)
				sources = appendSources(sources, id, mark, marked)
			}
		}
		for _, flow := range edge.Flows {
			if id != "" {
				found.trace(flow.Field, namedBy(flow, sources))
				found.trace(flow.Field, sources)
			}
		}
	}
	for _, mark := range inputs.Secret {
		found.trace(mark, c.secretSources())
	}
	return found.origins
}

// namedBy returns the sources that a flow reads directly, and not through a derived output.
func namedBy(flow graph.Flow, sources []source) []source {
	return slices.DeleteFunc(slices.Clone(sources), func(s source) bool {
		return !flow.Source.Overlaps(data.Below(nodes.Path{"outputs"}, s.output...))
	})
}

// secretSources lists each top-level secret, and then the strings inside them.
func (c *Credentials) secretSources() []source {
	c.secretsMu.Lock()
	defer c.secretsMu.Unlock()
	known := c.Values.Secrets.Known()
	if len(known) == c.secretsRead {
		return c.secrets
	}
	c.secrets, c.secretsRead = nil, len(known)
	names := slices.Sorted(maps.Keys(known))
	for _, name := range names {
		c.secrets = appendSources(c.secrets, "", nodes.Path{name}, known[name])
	}
	for _, name := range names {
		// JSON is YAML. What is neither has no fields.
		var document map[string]any
		if yaml.Unmarshal([]byte(known[name]), &document) == nil {
			c.secrets = appendSources(c.secrets, "", nodes.Path{name}, document)
		}
	}
	return c.secrets
}

func appendSources(sources []source, from string, path nodes.Path, value any) []source {
	data.Leaves(path, value, func(output nodes.Path, leaf any) {
		if text, _ := leaf.(string); text != "" {
			sources = append(sources, source{from, output, text})
		}
	})
	return sources
}

// A tracer gives each input the sources that it is a copy of, or else those that it
// contains. A text that one call of trace has found is not looked for by the next.
type tracer struct {
	inputs  nodes.Values
	origins []state.Origin
	traced  map[string]bool
}

func (t *tracer) trace(within nodes.Path, sources []source) {
	if len(sources) == 0 {
		return
	}
	field, _ := t.inputs.Get(within...)
	data.Leaves(within, field, func(input nodes.Path, leaf any) {
		text, _ := leaf.(string)
		if text == "" || t.traced[input.String()] {
			return
		}
		copied := slices.ContainsFunc(sources, func(s source) bool { return s.text == text })
		t.traced[input.String()] = copied
		earlier := t.origins
		for _, s := range sources {
			origin := state.Origin{Input: input, From: s.from, Output: s.output}
			if !copied {
				origin.Part = s.text
			}
			holds := s.text == text || !copied && len(s.text) >= shortestPart && strings.Contains(text, s.text)
			if holds && !slices.ContainsFunc(earlier, func(o state.Origin) bool { return sameText(o, origin) }) {
				t.origins = append(t.origins, origin)
			}
		}
	})
}

// sameText reports whether two origins are candidates for the same text of an input,
// as two secrets are that had one value when the node was written.
func sameText(a, b state.Origin) bool { return a.Part == b.Part && slices.Equal(a.Input, b.Input) }

// byText groups origins by sameText. The groups point into origins.
func byText(origins []state.Origin) (groups [][]*state.Origin) {
	for i, origin := range origins {
		if g := slices.IndexFunc(groups, func(group []*state.Origin) bool { return sameText(*group[0], origin) }); g >= 0 {
			groups[g] = append(groups[g], &origins[i])
		} else {
			groups = append(groups, []*state.Origin{&origins[i]})
		}
	}
	return groups
}

// withValue returns the inputs with an origin's present value in place, unless that is nil.
func withValue(inputs nodes.Values, origin state.Origin, value any) nodes.Values {
	if value == nil {
		return inputs
	}
	if origin.Part != "" {
		was, _ := inputs.Get(origin.Input...)
		whole, isText := was.(string)
		part, partIsText := value.(string)
		if !isText || !partIsText {
			return inputs
		}
		value = strings.ReplaceAll(whole, origin.Part, part)
	}
	inputs.Data = data.With(inputs.Data, origin.Input, value)
	return inputs
}
