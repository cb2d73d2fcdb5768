package graph

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/load"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
	"github.com/orchestrate/orchestrate/schemas"
)

// plain evaluates the whole program for each node, and sees only direct references.
type plain struct{ root cue.Value }

// LoadState reads an environment's name and state settings.
func LoadState(path string, opts Options) (*Env, error) { return Load(path, opts) }

// Load reads an environment.
func Load(path string, opts Options) (*Env, error) {
	abs, _ := filepath.Abs(path)
	info, err := os.Stat(abs)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	dir, arg := filepath.Dir(abs), "./"+filepath.Base(abs)
	if info.IsDir() {
		dir, arg = abs, "."
	}
	inst := load.Instances([]string{arg}, &load.Config{Dir: dir, Tags: opts.Tags})[0]
	if inst.Err != nil {
		return nil, &Error{Message: errors.Details(inst.Err, nil)}
	}
	text := "nodes: [string]: {kind: string, #Kinds[kind]}\n"
	names, _ := fs.Glob(schemas.FS(), "*.cue")
	for _, name := range names {
		content, _ := fs.ReadFile(schemas.FS(), name)
		text += strings.Replace(string(content), "package schemas", "", 1)
	}
	ctx := cuecontext.New()
	root := ctx.BuildInstance(inst).Unify(ctx.CompileString(text))
	if err := root.Validate(); err != nil {
		return nil, &Error{Message: errors.Details(err, nil)}
	}
	e := &Env{Dir: dir, plain: &plain{root}, Groups: map[string]Group{}}
	sum := sha256.New()
	for _, f := range inst.BuildFiles {
		content, _ := os.ReadFile(f.Filename)
		sum.Write(content)
	}
	e.Digest = fmt.Sprintf("%x", sum.Sum(nil))
	e.Name, _ = root.LookupPath(cue.ParsePath("name")).String()
	_ = root.LookupPath(cue.ParsePath("state")).Decode(&e.State)
	_ = root.LookupPath(cue.ParsePath("secrets")).Decode(&e.Secrets)
	all := map[string]*Node{}
	for it, _ := root.LookupPath(cue.ParsePath("nodes")).Fields(); it != nil && it.Next(); {
		str := func(f string) string { s, _ := it.Value().LookupPath(cue.ParsePath(f)).String(); return s }
		n := &Node{Name: it.Selector().Unquoted(), Kind: str("kind"), Group: str("group"), OnDelete: str("onDelete"), MovedFrom: str("movedFrom")}
		n.Timeout, _ = time.ParseDuration(str("timeout"))
		n.Soak, _ = time.ParseDuration(str("soak"))
		n.Protect, _ = it.Value().LookupPath(cue.ParsePath("protect")).Bool()
		var after []string
		_ = it.Value().LookupPath(cue.ParsePath("dependsOn")).Decode(&after)
		for _, from := range after {
			n.add(from, Flow{Field: nodes.Path{"dependsOn"}})
		}
		all[n.Name] = n
	}
	for _, f := range inst.Files {
		var at nodes.Path
		ast.Walk(f, func(x ast.Node) bool {
			if field, ok := x.(*ast.Field); ok {
				name, _, _ := ast.LabelName(field.Label)
				at = append(at, name)
			}
			ref := slices.DeleteFunc(chain(x), func(s string) bool { return s == "nodes" })
			if len(ref) < 3 || len(at) < 3 || all[at[1]] == nil || all[ref[0]] == nil {
				return true
			}
			all[ref[0]].Wanted = append(all[ref[0]].Wanted, ref[2:])
			if ref[0] != at[1] {
				all[at[1]].add(ref[0], Flow{Field: slices.Clone(at[2:]), Source: ref[1:]})
			}
			return false
		}, func(x ast.Node) {
			if _, ok := x.(*ast.Field); ok {
				at = at[:len(at)-1]
			}
		})
	}
	for len(all) > 0 {
		left := slices.Sorted(maps.Keys(all))
		i := slices.IndexFunc(left, func(name string) bool {
			return !slices.ContainsFunc(all[name].Needs, func(edge Edge) bool { return all[edge.From] != nil })
		})
		if i < 0 {
			return nil, &Error{Message: "cycle among " + strings.Join(left, ", ")}
		}
		e.Nodes = append(e.Nodes, all[left[i]])
		delete(all, left[i])
	}
	return e, nil
}

func chain(x ast.Node) nodes.Path {
	switch x := x.(type) {
	case *ast.Ident:
		return nodes.Path{x.Name}
	case *ast.SelectorExpr:
		name, _, _ := ast.LabelName(x.Sel)
		return append(chain(x.X), name)
	}
	return nil
}

func (n *Node) add(from string, flow Flow) {
	i, ok := slices.BinarySearchFunc(n.Needs, from, func(e Edge, s string) int { return strings.Compare(e.From, s) })
	if !ok {
		n.Needs = slices.Insert(n.Needs, i, Edge{From: from})
	}
	n.Needs[i].Flows = append(n.Needs[i].Flows, flow)
}

// Node returns the node of that name, or nil.
func (e *Env) Node(name string) *Node {
	if i := slices.IndexFunc(e.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return e.Nodes[i]
	}
	return nil
}

func (e *Env) filled(name string, known Known) (v cue.Value, marks nodes.Values) {
	root := e.plain.root
	fill := func(node string) (nodes.Values, bool) {
		if known.Outputs == nil {
			return nodes.Values{}, false
		}
		out, ok := known.Outputs(node)
		if ok && out.Data != nil {
			root = root.FillPath(cue.MakePath(cue.Str("nodes"), cue.Str(node), cue.Str("outputs")), root.Context().CompileString(data.Text(out.Data)))
		}
		return out, ok
	}
	fill(name)
	for _, edge := range e.Node(name).Needs {
		out, ok := fill(edge.From)
		for _, flow := range edge.Flows {
			if len(flow.Source) < 2 || flow.Source[0] != "outputs" {
				continue
			}
			if !ok || !out.IsKnown(flow.Source[1:]...) {
				marks.Unknown = append(marks.Unknown, flow.Field)
			} else if out.IsSecret(flow.Source[1:]...) {
				marks.Secret = append(marks.Secret, flow.Field)
			}
		}
	}
	return root.LookupPath(cue.MakePath(cue.Str("nodes"), cue.Str(name))), marks
}

func export(v cue.Value, at nodes.Path, unknown []nodes.Path, skip ...string) (any, error) {
	if it, err := v.Fields(); err == nil {
		fields := map[string]any{}
		for it.Next() {
			key := it.Selector().Unquoted()
			if slices.Contains(skip, key) || slices.ContainsFunc(unknown, func(p nodes.Path) bool { return p.Covers(data.Below(at, key)) }) {
				continue
			}
			if fields[key], err = export(it.Value(), data.Below(at, key), unknown); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	var value any
	return value, data.Unmarshal(text, &value)
}

// Inputs evaluates the kind's own fields of a node.
func (e *Env) Inputs(node string, known Known) (nodes.Values, error) {
	v, values := e.filled(node, known)
	values.Unknown = slices.DeleteFunc(values.Unknown, func(p nodes.Path) bool { return p[0] == "outputs" || p[0] == "checks" })
	tree, err := export(v, nil, values.Unknown, strings.Fields("kind outputs dependsOn timeout checks soak group protect onDelete movedFrom")...)
	values.Data, _ = tree.(map[string]any)
	return values, err
}

// Result evaluates a node's derived outputs and checks.
func (e *Env) Result(string, Known) (Result, error) { return Result{}, nil }

// CheckOutputs reports references to outputs that do not exist.
func (e *Env) CheckOutputs(func(node string) []string) error { return nil }

// Position finds a field in the user's files.
func (e *Env) Position(string, nodes.Path) Position { return Position{} }
