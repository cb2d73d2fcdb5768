package helmfile

import (
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A node is a piece of YAML with the line that it was written on, before any template was
// rendered. Aliases and merge keys are resolved. Nil stands for null, and for what is absent.
type node struct {
	at migrate.Position
	// text is a scalar as it was written, so that a version 1.10 stays that.
	text   string
	scalar any
	plain  bool
	items  []*node
	fields map[string]*node
}

// A document is YAML that may have come out of a template.
type document struct {
	text string
	// position gives the origin of one of its lines.
	position func(line int) migrate.Position
}

func plainDocument(start migrate.Position, text string) document {
	return document{text, func(line int) migrate.Position {
		return migrate.Position{File: start.File, Line: start.Line + line - 1}
	}}
}

var yamlLine = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unmarshal errors:\s*)?(?:line (\d+): )?([^\n]*)`)

func (d document) failure(message string) error {
	match := yamlLine.FindStringSubmatch(message)
	line, _ := strconv.Atoi(match[1])
	at, hint := d.position(max(line, 1)), "correct it"
	if strings.Contains(d.text, "{{") && !strings.HasSuffix(at.File, templateExtension) {
		hint = "if the file is a template, its name has to end in .gotmpl, or HELMFILE_RENDER_YAML has to be true"
	}
	return &located{at, "this is not valid YAML: " + tokenPattern.ReplaceAllString(match[2], "…") + "; " + hint}
}

// parse returns the mappings in a stream, without the empty documents.
func (m *marks) parse(d document) ([]*node, error) {
	var all []*node
	for decoder := yaml.NewDecoder(strings.NewReader(d.text)); ; {
		var raw yaml.Node
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err == nil {
			// Only this finds a key that is given twice, or an alias that holds itself.
			err = raw.Decode(new(any))
		}
		if err != nil {
			return nil, d.failure(err.Error())
		}
		m.noteScalarsIn(d, &raw)
		if n := d.convert(raw.Content[0]); n != nil && n.fields == nil {
			return nil, n.at.Errorf("this has to be a YAML mapping")
		} else if n != nil {
			all = append(all, n)
		}
	}
}

// noteScalars notes how each token in a document is quoted, as far as it parses.
func (m *marks) noteScalars(d document) {
	decoder := yaml.NewDecoder(strings.NewReader(d.text))
	for raw := new(yaml.Node); decoder.Decode(raw) == nil; raw = new(yaml.Node) {
		m.noteScalarsIn(d, raw)
	}
}

func (m *marks) noteScalarsIn(d document, raw *yaml.Node) {
	if raw.Kind == yaml.ScalarNode && tokenPattern.MatchString(raw.Value) {
		m.noteScalar(d.position(raw.Line), raw.Value, raw.Style == 0, raw.Style&yaml.LiteralStyle != 0)
	}
	for _, inner := range raw.Content {
		m.noteScalarsIn(d, inner)
	}
}

func (d document) convert(raw *yaml.Node) *node {
	n := &node{at: d.position(raw.Line)}
	switch raw.Kind {
	case yaml.AliasNode:
		return d.convert(raw.Alias)
	case yaml.SequenceNode:
		n.items = each(raw.Content, func(item *yaml.Node) *node { return d.convert(item) })
	case yaml.MappingNode:
		n.fields = map[string]*node{}
		for pair := range slices.Chunk(raw.Content, 2) {
			value := d.convert(pair[1])
			if pair[0].Tag == "!!merge" {
				n.inherit(value)
				continue
			}
			if n.fields[pair[0].Value] = value; value != nil && pair[1].Kind != yaml.AliasNode {
				value.at = d.position(pair[0].Line)
			}
		}
	default:
		if raw.Decode(&n.scalar) != nil || n.scalar == nil {
			return nil
		}
		n.text, n.plain = raw.Value, raw.Style == 0
	}
	return n
}

// inherit takes the fields that a merge key offers and the mapping does not have yet.
func (n *node) inherit(from *node) {
	for _, other := range from.list() {
		for _, name := range other.keys() {
			if _, has := n.fields[name]; !has {
				n.fields[name] = other.fields[name]
			}
		}
	}
}

func (n *node) get(path ...string) *node {
	for _, name := range path {
		if n == nil {
			return nil
		}
		n = n.fields[name]
	}
	return n
}

func (n *node) keys() []string {
	if n == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.fields))
}

// list returns the items that are not null. Anything else counts as a list of itself.
func (n *node) list() []*node {
	if n != nil && n.items != nil {
		return slices.DeleteFunc(slices.Clone(n.items), func(item *node) bool { return item == nil })
	}
	if n == nil {
		return nil
	}
	return []*node{n}
}

func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.text
}

// isEmpty reports whether a node is its type's zero, which a merge passes over.
func (n *node) isEmpty() bool {
	return n == nil || len(n.items)+len(n.fields) == 0 && slices.Contains([]any{nil, "", false, 0}, n.scalar)
}

// data returns a node as Go's values, with each scalar as given by a function.
func (n *node) data(scalar func(*node) any) any {
	switch {
	case n == nil:
		return nil
	case n.items != nil:
		return each(n.items, func(item *node) any { return item.data(scalar) })
	case n.fields != nil:
		fields := map[string]any{}
		for _, name := range n.keys() {
			fields[name] = n.fields[name].data(scalar)
		}
		return fields
	}
	return scalar(n)
}

func asParsed(n *node) any { return n.scalar }

// overlay merges settings as helmfile does. What is empty overrides nothing, not even false
// a true. Lists are joined, or else replaced.
func overlay(base, over *node, joinLists bool) *node {
	switch {
	case base == nil:
		return over
	case over.isEmpty():
		return base
	case base.items != nil && over.items != nil && joinLists:
		return &node{at: over.at, items: slices.Concat(base.items, over.items)}
	case base.fields == nil || over.fields == nil:
		return over
	}
	merged := &node{at: over.at, fields: maps.Clone(base.fields)}
	for name, field := range over.fields {
		merged.fields[name] = overlay(base.fields[name], field, joinLists)
	}
	return merged
}

// with returns a mapping in which one field is another.
func (n *node) with(name string, field *node) *node {
	changed := &node{fields: map[string]*node{}}
	if n != nil {
		changed.at = n.at
		maps.Copy(changed.fields, n.fields)
	}
	changed.fields[name] = field
	return changed
}
