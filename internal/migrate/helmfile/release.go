package helmfile

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A release is an entry of `releases`, with what it inherits.
type release struct {
	*reader
	*node
	state *state
	// releaseData has the fields that may be templates, rendered.
	releaseData
	// wanted is set if helmfile would install it.
	wanted   bool
	nodeName string
	// needed is nil until its `needs` have been looked up.
	needed []*release
}

func (r *reader) releasesOf(s *state, selectors []string) ([]*release, error) {
	var releases []*release
	for _, entry := range s.get("releases").list() {
		if entry.fields == nil {
			return nil, entry.at.Errorf("a release has to be a mapping with a name and a chart")
		}
		spec, err := s.inherited(s.withDefaultInherit(entry), nil)
		if err != nil {
			return nil, err
		}
		one := &release{reader: r, node: spec, state: s}
		if err := one.identify(); err != nil {
			return nil, err
		}
		if err := one.decide(selectors); err != nil {
			return nil, err
		}
		releases = append(releases, one)
	}
	r.reviewState(s, slices.ContainsFunc(releases, func(one *release) bool { return one.wanted }))
	return releases, nil
}

func (s *state) withDefaultInherit(spec *node) *node {
	own := spec.get("inherit").list()
	var all []*node
	for _, name := range s.get("defaultInherit").list() {
		if !slices.ContainsFunc(own, func(n *node) bool { return n.get("template").String() == name.text }) {
			all = append(all, (&node{at: name.at}).with("template", name))
		}
	}
	return spec.with("inherit", &node{items: append(append([]*node{}, all...), own...)})
}

func (s *state) inherited(spec *node, trail []string) (merged *node, err error) {
	for _, entry := range spec.get("inherit").list() {
		name := entry.get("template").String()
		if !slices.Contains(s.get("templates").keys(), name) || slices.Contains(trail, name) {
			return nil, entry.at.Errorf("the template %q does not exist, or inherits from itself; correct its name", name)
		}
		base, err := s.inherited(s.get("templates", name), append(slices.Clone(trail), name))
		if err != nil {
			return nil, err
		}
		for _, left := range entry.get("except").list() {
			base = base.with(left.text, nil)
		}
		merged = overlay(merged, base, true)
	}
	return overlay(merged, spec, true).with("inherit", nil), nil
}

func (r *release) data() templateData {
	data := r.templateData(r.state.env)
	data.Namespace = cmp.Or(r.options.Namespace, r.state.get("namespace").String())
	data.KubeContext = cmp.Or(r.options.KubeContext, r.state.get("kubeContext").String())
	data.Chart, data.Release = r.state.get("chart").String(), new(r.releaseData)
	return data
}

// rendered returns a field that is a template in any helmfile, whatever its extension.
func (r *release) rendered(n *node) (string, error) {
	if !strings.Contains(n.String(), "{{") {
		return n.String(), nil
	}
	text, err := r.render(r.state.dir, n.at, n.text, r.data())
	return text.text, err
}

// identify renders the fields that may refer to each other, until they no longer change.
func (r *release) identify() (err error) {
	const mostRounds = 6
	labels := overlay(r.get("labels"), r.state.get("commonLabels"), false)
	chart := cmp.Or(r.get("chart"), r.get("directory"))
	r.releaseData = releaseData{
		Name: r.get("name").String(), Namespace: r.get("namespace").String(), Chart: chart.String(), ChartVersion: r.get("version").String(),
		KubeContext: cmp.Or(r.get("kubeContext").String(), r.state.get("helmDefaults", "kubeContext").String()), Labels: map[string]string{},
	}
	for _, key := range labels.keys() {
		r.Labels[key] = labels.get(key).String()
	}
	settled := func(n *node, what string) string {
		text, failed := r.rendered(n)
		if err = cmp.Or(err, failed); n == nil {
			return ""
		}
		return r.marks.insist(n.at, what, strings.TrimSpace(text))
	}
	for range mostRounds {
		next := r.releaseData
		next.Name, next.Namespace = settled(r.get("name"), "a release's name"), settled(r.get("namespace"), "a namespace")
		next.Chart, next.Labels = settled(chart, "a chart"), maps.Clone(r.Labels)
		for _, key := range labels.keys() {
			text, failed := r.rendered(labels.get(key))
			next.Labels[key], _ = r.marks.sample(text)
			err = cmp.Or(err, failed)
		}
		done := reflect.DeepEqual(next, r.releaseData)
		if r.releaseData = next; done || err != nil {
			return cmp.Or(err, r.complete())
		}
	}
	return r.at.Errorf("this release's name, namespace, chart and labels refer to each other without end; write one of them out")
}

func (r *release) complete() (err error) {
	data := r.data()
	r.Namespace = r.marks.insist(r.at, "a namespace", cmp.Or(data.Namespace, r.Namespace))
	r.KubeContext = cmp.Or(data.KubeContext, r.KubeContext)
	r.Chart = cmp.Or(data.Chart, r.Chart)
	if r.ChartVersion, err = r.rendered(r.get("version")); err == nil && (r.Name == "" || r.Chart == "") {
		return r.at.Errorf("a release needs a name and a chart; add what is missing")
	}
	r.ChartVersion = strings.TrimSpace(r.ChartVersion)
	return err
}

// context is the one that Helm is given. It may hold tokens.
func (r *release) context() string {
	return cmp.Or(r.KubeContext, r.state.get("environments", r.state.env.Name, "kubeContext").String())
}

func (r *release) path() []string {
	context, _ := r.marks.sample(r.context())
	return []string{context[strings.LastIndex(context, "/")+1:], r.Namespace, r.Name}
}

func (r *release) id() string {
	return strings.Join([]string{migrate.Identity(r.marks.text(r.context())), r.Namespace, r.Name}, "/")
}

// flag reads a setting that the release may take from helmDefaults.
func (r *release) flag(name string, byDefault bool) bool {
	n := cmp.Or(r.get(name+"Template"), r.get(name), r.state.get("helmDefaults", name))
	if n == nil {
		return byDefault
	}
	text, err := r.rendered(n)
	text = strings.ToLower(strings.TrimSpace(r.marks.insist(n.at, name, text)))
	if value := slices.Contains([]string{"true", "yes", "on", "y"}, text); err == nil && (value || slices.Contains([]string{"false", "no", "off", "n", ""}, text)) {
		return value
	}
	r.draft.Require(r.draft.Todo(n.at, name, "%s is neither true nor false, and was taken as %t. Correct it and import again", name, byDefault))
	return byDefault
}

func (r *release) decide(selectors []string) error {
	enabled, err := r.isEnabled()
	switch {
	case err != nil:
		return err
	case len(selectors) > 0 && !slices.ContainsFunc(selectors, r.matches):
		r.draft.NoteEach(r.at, "these releases were left out, since no selector of their parent matches them", r.Name)
	case !enabled:
		r.draft.NoteEach(r.at, "these releases were left out, since their conditions are false", r.Name)
	case !r.flag("installed", true):
		r.draft.NoteEach(r.at, "these releases are not to be installed, so they were left out, and nothing will uninstall them", r.Name)
	default:
		r.wanted = true
	}
	return nil
}

func (r *release) isEnabled() (bool, error) {
	condition := r.get("condition")
	if condition.isEmpty() {
		return true, nil
	}
	holder, ok := strings.CutSuffix("."+condition.text, ".enabled")
	found, err := get(strings.TrimPrefix(holder, "."), r.state.env.merged())
	fields, isMap := found.(map[string]any)
	if !ok || err != nil || !isMap {
		return false, condition.at.Errorf("a condition has to be NAME.enabled, where NAME is among the state's values; correct it")
	}
	if text, _ := fields["enabled"].(string); isToken(text) && r.marks.of(text).typed != nil {
		r.draft.Require(r.draft.Obstacle(condition.at, "this condition", r.marks.text(text)))
		return true, nil
	}
	return fields["enabled"] == any(true), nil
}

// matches reports whether the release has all the labels of a selector such as "a=b,c!=d".
func (r *release) matches(selector string) bool {
	labels := map[string]string{"name": r.Name, "namespace": r.Namespace, "chart": path.Base(r.Chart)}
	for term := range strings.SplitSeq(selector, ",") {
		key, value, _ := strings.Cut(term, "=")
		key, negated := strings.CutSuffix(key, "!")
		if (cmp.Or(labels[key], r.Labels[key]) == value) == negated {
			return false
		}
	}
	return true
}
