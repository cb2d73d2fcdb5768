package export

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

const longestValue = 200

// A field is one input or output on the page.
type field struct {
	path  nodes.Path
	Path  string `json:"path"`
	Value string `json:"value,omitempty"`
	// Note stands in for a value that is not shown.
	Note  string `json:"note,omitempty"`
	Links []link `json:"links,omitempty"`
}

// A link leads to the node at the other end of a flow.
type link struct {
	Node int    `json:"node"`
	Text string `json:"text"`
}

// A sheet lists the fields of some Values. Only what the file itself says can be
// on it: secrets and outputs are never read, so what uses them is unknown. A page
// travels further than the file, so what looks like a credential is left out too.
type sheet struct {
	values     nodes.Values
	fields     []field
	credential *credentials
}

// credentials recognises a field, or a text, that may be one.
type credentials struct{ name, text *regexp.Regexp }

func newCredentials() *credentials {
	const words = `pass(word|wd|phrase)?($|[^a-z])|password|pwd|secret|token|credential|auth|cert|key|private|jaas|dsn`
	return &credentials{
		name: regexp.MustCompile(`(?i)` + words + `|^(env|backendConfig|headers|data|stringData|binaryData)$`),
		text: regexp.MustCompile(`(?i)\n|-----BEGIN|://[^/]*@|(` + words + `|sig\w*)["']?\s*[=:]`),
	}
}

func (c *credentials) covers(path nodes.Path, value any) bool {
	text, _ := value.(string)
	return slices.ContainsFunc(path, c.name.MatchString) || c.text.MatchString(text)
}

func (s *sheet) walk(path nodes.Path) {
	value, _ := s.values.Get(path...)
	covered := func(marks []nodes.Path) bool {
		return slices.ContainsFunc(marks, func(mark nodes.Path) bool { return mark.Covers(path) })
	}
	switch keys := s.keys(path, value); {
	case len(path) == 0 && len(keys) == 0:
	case len(path) > 0 && covered(s.values.Secret):
		s.add(path).Note = "secret"
	case len(path) > 0 && covered(s.values.Unknown):
		s.add(path).Note = "known at run time"
	case len(path) == 1 && path[0] == "cluster":
		s.add(path).Note = "not shown"
	case len(keys) > 0:
		for _, key := range keys {
			s.walk(data.Below(path, key))
		}
	case s.credential.covers(path, value):
		s.add(path).Note = "not shown"
	default:
		s.add(path).Value = ui.Shorten(ui.Line(data.Text(value)), longestValue)
	}
}

// keys lists what is below a path, known or not.
func (s *sheet) keys(path nodes.Path, value any) []string {
	var keys []string
	if list, ok := value.([]any); ok {
		for i := range list {
			keys = append(keys, strconv.Itoa(i))
		}
		return keys
	}
	return data.Fields(s.values, path...)
}

func (s *sheet) add(path nodes.Path) *field {
	s.fields = append(s.fields, field{path: path, Path: ui.Line(path.String())})
	return &s.fields[len(s.fields)-1]
}

// at returns the field that holds a path, and adds one if none does.
func (s *sheet) at(path nodes.Path) *field {
	if i := slices.IndexFunc(s.fields, func(f field) bool { return f.path.Covers(path) }); i >= 0 {
		return &s.fields[i]
	}
	return s.add(path)
}

func (f *field) link(other *node, path nodes.Path) {
	l := link{Node: other.index, Text: ui.Line(strings.TrimSuffix(other.name+"."+path.String(), "."))}
	if !slices.Contains(f.Links, l) {
		f.Links = append(f.Links, l)
	}
}

func inputFields(n *node, inputs nodes.Values, c *credentials) []field {
	s := sheet{values: inputs, credential: c}
	s.walk(nil)
	for _, e := range n.needs {
		for _, flow := range e.flows {
			f := s.at(flow.Field)
			f.link(e.from, flow.Source)
			f.Note = ""
		}
	}
	return s.fields
}

// outputFields lists the outputs that the kind declares, that the file derives,
// and that other nodes use.
func (g *Graph) outputFields(n *node, feeds []*edge, c *credentials) []field {
	s := sheet{credential: c}
	if result, err := g.env.Result(n.name, graph.Known{}); err == nil {
		s.values = result.Derived
		s.walk(nil)
	}
	for _, name := range n.outputs {
		s.at(nodes.Path{name})
	}
	for _, e := range feeds {
		for _, flow := range e.flows {
			if len(flow.Source) > 1 && flow.Source[0] == "outputs" {
				f := s.at(flow.Source[1:])
				f.link(e.to, flow.Field)
				f.Note = ""
			}
		}
	}
	slices.SortStableFunc(s.fields, func(a, b field) int { return slices.Compare(a.path[:1], b.path[:1]) })
	return s.fields
}
