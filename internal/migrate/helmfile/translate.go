package helmfile

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

// translate returns the fields of the release's node.
func (r *release) translate() map[string]any {
	fields := map[string]any{"kind": "helm", "name": r.Name, "cluster": r.cluster(), "namespace": r.namespace(), "chart": r.chart()}
	layers := r.layers()
	if len(layers) > 0 {
		fields["valuesFiles"] = each(layers, func(l layer) any { return l.value })
	}
	if values := r.setValues(layers); len(values) > 0 {
		fields["values"] = values
	}
	if needs := r.needs(); len(needs) > 0 {
		fields["dependsOn"] = migrate.List(needs)
	}
	if r.flag("atomic", false) {
		fields["rollback"] = true
	}
	if r.flag("skipCRDs", false) {
		fields["crds"] = "skip"
	}
	if n := cmp.Or(r.get("timeout"), r.state.get("helmDefaults", "timeout")); !n.isEmpty() {
		if seconds, err := strconv.Atoi(r.marks.insist(n.at, "timeout", n.text)); err != nil {
			fields["timeout"] = r.draft.Todo(n.at, "timeout", `this is not a number of seconds. Write a duration such as "5m" here`)
		} else if fields["timeout"] = (time.Duration(seconds) * time.Second).String(); seconds%60 == 0 {
			fields["timeout"] = strconv.Itoa(seconds/60) + "m"
		}
	}
	r.review()
	return fields
}

// todoFor lists an error in one of the release's files, so that the others are still imported.
func (r *release) todoFor(at migrate.Position, err error) *migrate.Todo {
	if placed, ok := errors.AsType[*located](err); ok {
		return r.draft.Todo(placed.at, r.Name, "%s. Then import again, or write the value here", placed.text)
	}
	return r.draft.Todo(at, r.Name, "%v. Then import again, or write the value here", err)
}

func (r *release) cluster() any {
	if context := cmp.Or(r.context(), os.Getenv("HELM_KUBECONTEXT")); context != "" {
		r.draft.Reveal(r.marks.text(context))
		return map[string]any{"context": r.marks.text(context)}
	}
	r.draft.Note(migrate.Position{File: r.state.file}, "no kubeContext is set, so the nodes use whichever context is current, as helmfile does. "+
		"To name one, import with --kube-context")
	return map[string]any{"current": true}
}

// namespace is that of the context if the release names none. A node's default is "default".
func (r *release) namespace() string {
	if name := cmp.Or(r.Namespace, os.Getenv("HELM_NAMESPACE")); name != "" {
		return name
	}
	name, why := "default", "no kubeconfig here has its context"
	if config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load(); err == nil {
		context, _ := r.marks.sample(cmp.Or(r.context(), os.Getenv("HELM_KUBECONTEXT"), config.CurrentContext))
		if found := config.Contexts[context]; found != nil {
			name, why = cmp.Or(found.Namespace, name), "that is the one of the context "+context
		}
	}
	r.draft.NoteEach(r.at, "these releases name no namespace, and were given "+name+" because "+why, r.Name)
	return name
}

// needs names the releases that this one needs, and those of the helmfile before its own.
func (r *release) needs() []string {
	stage := slices.IndexFunc(r.stages, func(releases []*release) bool { return slices.Contains(releases, r) })
	direct := r.directNeeds()
	names := each(direct, func(other *release) string { return other.nodeName })
	// It is enough for the first of one helmfile to wait for the last of the one before.
	if slices.ContainsFunc(direct, func(other *release) bool { return other.state == r.state }) {
		return data.Union(names)
	}
	for _, releases := range slices.Backward(r.stages[:stage]) {
		last := slices.DeleteFunc(slices.Clone(releases), func(other *release) bool { return !other.wanted })
		for _, other := range slices.Clone(last) {
			last = slices.DeleteFunc(last, func(one *release) bool { return slices.Contains(other.directNeeds(), one) })
		}
		if len(last) > 0 {
			return data.Union(names, each(last, func(other *release) string { return other.nodeName }))
		}
	}
	return data.Union(names)
}

func (r *release) directNeeds() []*release {
	if r.needed != nil {
		return r.needed
	}
	r.needed = []*release{}
	for _, entry := range r.get("needs").list() {
		text, err := r.rendered(entry)
		if err != nil {
			r.draft.Require(r.todoFor(entry.at, err), r.nodeName)
			continue
		}
		text = r.marks.insist(entry.at, "what a release needs", text)
		switch other := r.find(text); {
		case other == nil:
			r.draft.Require(r.draft.Todo(entry.at, "needs "+text, "there is no release %s. Name the node that is meant in dependsOn", text), r.nodeName)
		case !other.wanted:
			r.draft.Note(entry.at, "%s needs %s, which is not a node, so it does not wait for it", r.Name, text)
		default:
			r.needed = append(r.needed, other)
		}
	}
	return r.needed
}

// find returns the release that [[CONTEXT/]NAMESPACE/]NAME means.
func (r *release) find(reference string) *release {
	parts := strings.Split(reference, "/")
	context, _ := r.marks.sample(r.context())
	namespace, name := r.Namespace, parts[len(parts)-1]
	if len(parts) > 1 {
		namespace = parts[len(parts)-2]
	}
	if len(parts) > 2 {
		context = strings.Join(parts[:len(parts)-2], "/")
	}
	var found *release
	for _, other := range slices.Concat(r.stages...) {
		if theirs, _ := r.marks.sample(other.context()); other.Name == name && other.Namespace == namespace &&
			(theirs == context || len(parts) < 3 && other.context() == r.context()) && (found == nil || other.wanted) {
			found = other
		}
	}
	return found
}
