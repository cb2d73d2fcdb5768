package kubernetes

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// A loader gathers a node's objects, and every problem with them.
type loader struct {
	req     *nodes.Request
	files   reader
	objects []*objects.Object
	errs    []error
}

// load returns the node's objects, and the Digest and Files of its declaration.
// Of an object with unknown fields it returns the name alone, if that is known.
func load(req *nodes.Request) ([]*objects.Object, nodes.Declaration, error) {
	l := &loader{req: req, files: reader{dir: req.SourceRoot()}}
	files, hasFiles := req.Inputs.Data["files"].([]any)
	for i, file := range files {
		if path, known := file.(string); known {
			l.addFiles(nodes.Path{"files", strconv.Itoa(i)}, path)
		}
	}
	var read []any
	for _, object := range l.objects {
		read = append(read, object.Object)
	}
	if value, ok := req.Inputs.Data["objects"]; ok {
		l.addValue(nodes.Path{"objects"}, value)
	} else if !hasFiles && req.Inputs.IsKnown("objects") && req.Inputs.IsKnown("files") {
		l.refuse(nil, "a kubernetes node needs objects or files; for none at all, write objects: []")
	}
	return l.objects, nodes.Declaration{Digest: data.Digest(read), Files: l.files.paths}, errors.Join(l.errs...)
}

func (l *loader) refuse(at nodes.Path, format string, args ...any) {
	l.errs = append(l.errs, nodes.Refuse(at, format, args...))
}

// addValue descends through lists and structs until it meets objects.
func (l *loader) addValue(at nodes.Path, value any) {
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			l.addValue(data.Below(at, strconv.Itoa(i)), element)
		}
	case map[string]any:
		_, hasVersion := value["apiVersion"].(string)
		_, hasKind := value["kind"].(string)
		if metadata, _ := value["metadata"].(map[string]any); hasVersion || hasKind || metadata["name"] != nil {
			l.addObject(at, value)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			l.addValue(data.Below(at, key), value[key])
		}
	case nil: // An element that is unknown, or an empty YAML document.
	default:
		if l.req.Inputs.IsKnown(at[:len(at)-1]...) {
			l.refuse(at, "%s is not a Kubernetes object, which has an apiVersion, a kind and a metadata.name", at)
		}
	}
}

func (l *loader) addObject(at nodes.Path, fields map[string]any) {
	inputs := l.req.Inputs
	naming := []nodes.Path{{"apiVersion"}, {"kind"}, {"items"}, objects.NamePath(), objects.NamespacePath()}
	for _, path := range naming {
		if !inputs.IsKnown(data.Below(at, path...)...) {
			return
		}
	}
	found, err := objects.FromJSON([]byte(data.Text(fields)))
	if err != nil {
		l.refuse(at, "%s: %v", at, err)
		return
	}
	_, isList := fields["items"]
	for _, one := range found {
		object := &objects.Object{Unstructured: one, Origin: at}
		for _, path := range inputs.Secret {
			switch {
			case path.Covers(at):
				object.Secret = append(object.Secret, nodes.Path{})
			case !at.Covers(path):
			case isList:
				object.Secret = append(object.Secret, nodes.Path{})
				// Which item a secret name is in is not traced, so it hides that of each.
				if tail := path[max(0, len(path)-2):]; slices.Equal(tail, objects.NamePath()) {
					object.Secret = append(object.Secret, tail)
				}
			default:
				object.Secret = append(object.Secret, objects.ByName(one, path[len(at):]))
			}
		}
		l.objects = append(l.objects, object)
	}
}
