package objects

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// IgnoreField is the input that lists the fields which something else manages.
const IgnoreField = "ignore"

// anyLabel in a path stands for every key of a struct, or element of a list.
const anyLabel = "*"

// An ignoreRule is one element of that input. An empty Kind, Name or Namespace matches any.
type ignoreRule struct {
	Kind, Name, Namespace string
	Fields                []string
	paths                 []nodes.Path
}

func (r ignoreRule) matches(ref kube.Ref) bool {
	return (r.Kind == "" || r.Kind == ref.Kind) && (r.Name == "" || r.Name == ref.Name) &&
		(r.Namespace == "" || r.Namespace == ref.Namespace)
}

// ValidateIgnore checks a node's rules.
func ValidateIgnore(req *nodes.Request) error {
	_, err := ignoreRules(req)
	return err
}

func ignoreRules(req *nodes.Request) ([]ignoreRule, error) {
	var inputs struct{ Ignore []ignoreRule }
	if err := (nodes.Values{Data: map[string]any{IgnoreField: req.Inputs.Data[IgnoreField]}}).Decode(&inputs); err != nil {
		return nil, nodes.Refuse(nodes.Path{IgnoreField}, "ignore is malformed: %v", err)
	}
	var errs []error
	for i, rule := range inputs.Ignore {
		for j, text := range rule.Fields {
			at := nodes.Path{IgnoreField, strconv.Itoa(i), "fields", strconv.Itoa(j)}
			if path, ok := parsePath(text); ok {
				inputs.Ignore[i].paths = append(inputs.Ignore[i].paths, path)
			} else if req.Inputs.IsKnown(at...) {
				errs = append(errs, nodes.Refuse(at, "%q is not the path of a field; write it as a plan does, "+
					`such as spec.replicas, webhooks.*.clientConfig or metadata.annotations."example.com/key"`, text))
			}
		}
	}
	return inputs.Ignore, errors.Join(errs...)
}

var pathLabel = regexp.MustCompile(`^([\pL\pN_-]+|\*|"(?:\\.|[^"\\])*")\.`)

// parsePath reads what Path.String writes.
func parsePath(text string) (path nodes.Path, ok bool) {
	for rest := text + "."; rest != ""; {
		match := pathLabel.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		label, err := strconv.Unquote(match[1])
		if err != nil {
			label = match[1]
		}
		path, rest = append(path, label), rest[len(match[0]):]
	}
	return path, true
}

// ignored lists the paths that the node's rules give for an object.
func (s *Set) ignored(ref kube.Ref) []nodes.Path {
	rules, _ := ignoreRules(s.Request) // Validate has refused what is malformed.
	var paths []nodes.Path
	for _, rule := range rules {
		if rule.matches(ref) {
			paths = append(paths, rule.paths...)
		}
	}
	return paths
}

func isIgnored(patterns []nodes.Path, path nodes.Path) bool {
	return slices.ContainsFunc(patterns, func(pattern nodes.Path) bool {
		return slices.EqualFunc(pattern, path, func(want, label string) bool { return want == label || want == anyLabel })
	})
}

// idleRules warns of each rule that fits no object, which is likely to be misspelt.
func (p *Plan) idleRules() []string {
	rules, _ := ignoreRules(p.set.Request)
	var warnings []string
	for i, rule := range rules {
		if !slices.ContainsFunc(p.steps, func(st *step) bool { return rule.matches(st.ref) }) {
			warnings = append(warnings, fmt.Sprintf("%s.%d matches none of the node's objects", IgnoreField, i))
		}
	}
	return warnings
}
