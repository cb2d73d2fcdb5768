package kops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// A patch is the fields that the environment sets, as partial kops objects.
type patch struct {
	cluster object
	groups  map[string]object
	// controlPlane applies to each control-plane group, under that group's own.
	controlPlane object
	sshKey       string
	// objects are the manifest's of other APIs, and secrets are kops's, by name.
	objects []object
	secrets map[string]string

	values nodes.Values
	// file is the user's manifest, if any, with its name and text. paths has the file's,
	// unless the text was given.
	file               *manifest
	fileName, fileText string
	paths              []string
}

func readPatch(req *nodes.Request, in inputs) (*patch, error) {
	t := &patch{values: req.Inputs}
	err := t.readFile(req.SourceRoot(), in)
	t.layOverFile(in)
	return t, errors.Join(err, t.readSSHKey(req.Dir, in.SSHPublicKey), t.readSecrets(req, in))
}

func (t *patch) layOverFile(in inputs) {
	t.cluster, t.groups = object{}, map[string]object{}
	if t.file != nil {
		t.cluster, t.objects = respell(settable(t.file.cluster)), t.file.objects
		for name, group := range t.file.groups {
			t.groups[name] = settable(group)
		}
	}
	t.cluster = combine(t.cluster, respell(object{"spec": orEmpty(in.Spec)}))
	for name, fields := range in.InstanceGroups {
		t.groups[name] = combine(t.groups[name], groupObject(fields))
	}
	if len(in.ControlPlane) > 0 {
		t.controlPlane = groupObject(in.ControlPlane)
	}
}

// convertFile has kops translate a manifest that is not in the API version that it stores.
func (p *planner) convertFile(ctx context.Context) (err error) {
	if p.patch.file == nil || !slices.ContainsFunc(p.patch.file.changedFrom(nil), func(o object) bool {
		return text(o, "apiVersion") == otherAPIVersion
	}) {
		return nil
	}
	if p.patch.file, err = p.reprint(ctx, p.patch.file); err != nil {
		return p.asRefusal(err)
	}
	p.patch.layOverFile(p.in)
	return nil
}

func (t *patch) readFile(dir string, in inputs) error {
	if in.Manifest == "" {
		return nil
	}
	field := nodes.Path{"manifest"}
	t.fileName, t.fileText = "the manifest", in.Manifest
	if !strings.Contains(in.Manifest, "\n") {
		t.paths = []string{localfs.Resolve(dir, in.Manifest)}
		content, err := os.ReadFile(t.paths[0])
		if err != nil {
			return nodes.Refuse(field, "cannot read the manifest: %v", err)
		}
		t.fileName, t.fileText = in.Manifest, string(content)
	}
	m, err := parseManifest(t.fileText)
	switch {
	case err != nil:
		return nodes.Refuse(field, "%s is not a kops manifest: %v", t.fileName, err)
	case in.Name != "" && nameOf(m.cluster) != in.Name:
		return nodes.Refuse(field,
			"%s describes the cluster %q, but name is %q; make them agree", t.fileName, nameOf(m.cluster), in.Name)
	case len(m.sshKeys) > 1:
		return nodes.Refuse(field,
			"%s holds %d SSH keys and kops takes one; remove the others", t.fileName, len(m.sshKeys))
	case len(m.sshKeys) == 1:
		t.sshKey = m.sshKeys[0]
	}
	t.file = m
	return nil
}

// settable leaves out what names an object, and what kops records about it.
func settable(o object) object {
	o = without(withoutHistory(o), "metadata", "labels", clusterLabel)
	for _, path := range []nodes.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		o = without(o, path...)
	}
	for _, path := range []nodes.Path{{"metadata", "labels"}, {"metadata"}} {
		if len(child(o, path...)) == 0 {
			o = without(o, path...)
		}
	}
	return o
}

// groupObject takes a group's fields from beside `spec` and from under it.
func groupObject(fields object) object {
	return object{"spec": combine(without(fields, "spec"), child(fields, "spec"))}
}

// combine merges two patches. Unlike merge, it keeps nulls.
func combine(under, over object) object {
	result := object{}
	maps.Copy(result, under)
	for name, value := range over {
		lower, _ := result[name].(object)
		if upper, ok := value.(object); ok {
			value = combine(lower, upper)
		}
		result[name] = value
	}
	return result
}

func orEmpty(o object) object {
	if o == nil {
		return object{}
	}
	return o
}

func (t *patch) digest() string {
	parts := []any{t.cluster, t.groups, t.controlPlane, t.sshKey, at(t.values.Data, "zones")}
	return data.Digest(append(parts, list(t.objects)...))
}

// inputsFor lists the inputs that can set a path of an object, the strongest
// first. The object is the cluster if group is empty.
func inputsFor(group string, path nodes.Path) []nodes.Path {
	switch {
	case len(path) == 0 || path[0] != "spec":
		return nil
	case group == "" && asWritten(path) != nil:
		return []nodes.Path{path, asWritten(path)}
	case group == "":
		return []nodes.Path{path}
	}
	return []nodes.Path{
		data.Below(nodes.Path{"instanceGroups", group}, path[1:]...),
		data.Below(nodes.Path{"instanceGroups", group}, path...),
		data.Below(nodes.Path{"controlPlane"}, path[1:]...),
		data.Below(nodes.Path{"controlPlane"}, path...),
	}
}

// field returns the input that sets a path of an object, if one does.
func field(values nodes.Values, group string, path nodes.Path) (nodes.Path, bool) {
	for _, input := range inputsFor(group, path) {
		if _, ok := values.Get(input...); ok {
			return input, true
		}
	}
	return nil, false
}

// refuse blames the input, or the line of the manifest, that sets a path of an
// object, or else the nearest that sets something around it.
func (t *patch) refuse(group string, path nodes.Path, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	for ; len(path) > 0; path = path[:len(path)-1] {
		if input, ok := field(t.values, group, path); ok {
			return nodes.Refuse(input, "%s", message)
		}
		if line := t.line(group, path); line > 0 {
			return nodes.Refuse(nodes.Path{"manifest"}, "%s:%d: %s", t.fileName, line, message)
		}
	}
	return nodes.Refuse(nil, "%s", message)
}

// line returns where the user's manifest sets a path of an object, or 0.
func (t *patch) line(group string, path nodes.Path) int {
	documents := yaml.NewDecoder(bytes.NewReader([]byte(t.fileText)))
	for {
		var document yaml.Node
		if documents.Decode(&document) != nil {
			return 0
		}
		var header struct {
			Kind     string
			Metadata struct{ Name string }
		}
		if document.Decode(&header) != nil {
			continue
		}
		if group == "" && header.Kind == "Cluster" || header.Kind == "InstanceGroup" && header.Metadata.Name == group {
			return lineOf(document.Content[0], path)
		}
	}
}

func lineOf(node *yaml.Node, path nodes.Path) int {
	for i, entry := range node.Content {
		value := entry
		switch {
		case node.Kind == yaml.MappingNode && i%2 == 0 && entry.Value == path[0]:
			value = node.Content[i+1]
		case node.Kind != yaml.SequenceNode || strconv.Itoa(i) != path[0]:
			continue
		}
		if len(path) == 1 {
			return entry.Line
		}
		return lineOf(value, path[1:])
	}
	return 0
}

// isSecret reports whether a path of an object may hold a secret.
func (t *patch) isSecret(group string, path nodes.Path) bool {
	return isSecret(t.values, group, path)
}

func isSecret(values nodes.Values, group string, path nodes.Path) bool {
	if values.IsSecret("manifest") || values.IsSecret("stateStore") && slices.Contains(path, "configBase") {
		return true
	}
	return slices.ContainsFunc(inputsFor(group, path), func(input nodes.Path) bool { return values.IsSecret(input...) })
}

// hasSecrets reports whether anything that reaches the manifest is secret.
func hasSecrets(values nodes.Values) bool {
	fields := []string{"stateStore", "spec", "instanceGroups", "controlPlane", "manifest", "sshPublicKey"}
	return slices.ContainsFunc(fields, func(name string) bool { return values.IsSecret(name) })
}
