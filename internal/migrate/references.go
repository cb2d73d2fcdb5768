package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// references are what a draft's nodes refer to, and so what the file declares.
type references struct {
	tags    []*Tag
	secrets []*Secret
	todos   []*Todo
	named   []Named
	// names has the label of each, and of a Named by its identity.
	names map[any]string
	// hidden has the hidden fields of the top level.
	hidden nameSet
}

func (d *Draft) references() *references {
	r := &references{names: map[any]string{}, hidden: nameSet{string(unitField): true}, todos: slices.Clone(d.standing)}
	tags, secrets := nameSet{}, nameSet{}
	for _, node := range d.Nodes {
		Walk(node.Fields, func(part any) {
			switch part := part.(type) {
			case *Tag:
				if r.names[part] == "" {
					r.tags, r.names[part] = append(r.tags, part), tags.claim(part.flag())
				}
			case *Secret:
				if r.names[part] == "" {
					r.secrets, r.names[part] = append(r.secrets, part), secrets.claim(identifier(part.name))
				}
			case Named:
				if id := Identity(part); r.names[id] == "" {
					r.named, r.names[id] = append(r.named, part), r.hidden.claim("_"+identifier(part.Name))
				}
			case *Todo:
				if part.concern(node.Name); !slices.Contains(r.todos, part) {
					r.todos = append(r.todos, part)
				}
			}
		})
	}
	// A fixed tag is declared even if no node refers to it, so that another value is refused.
	for _, key := range slices.Sorted(maps.Keys(d.tags)) {
		if tag := d.tags[key]; d.IsFixed(tag) && tag.Value != nil && r.names[tag] == "" {
			r.tags, r.names[tag] = append(r.tags, tag), tags.claim(tag.flag())
		}
	}
	slices.SortFunc(r.tags, func(a, b *Tag) int { return cmp.Compare(r.names[a], r.names[b]) })
	slices.SortFunc(r.secrets, func(a, b *Secret) int { return cmp.Compare(r.names[a], r.names[b]) })
	slices.SortStableFunc(r.todos, func(a, b *Todo) int { return a.compare(b.Note) })
	todos := nameSet{}
	for _, todo := range r.todos {
		r.names[todo] = todos.claim(identifier(todo.name))
	}
	return r
}

// flag is the tag's name after -t.
func (t *Tag) flag() string { return identifier(strings.TrimPrefix(t.Name, "TF_VAR_")) }

func (n Note) compare(other Note) int {
	return cmp.Or(n.At.compare(other.At), cmp.Compare(n.Text, other.Text))
}
