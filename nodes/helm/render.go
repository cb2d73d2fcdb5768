package helm

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const floatAdvice = "the chart needs a float, as `helm -f` gives it, and in values an integer stays one, as with `--set`: " +
	"write values: {…} as valuesFiles: [{…}]"

// laterOn changes every part of a date.
const laterOn = (400*24+1)*time.Hour + 61*time.Second

// A renderer renders one revision of a release, as Helm will. Helm's own dry
// run cannot, since it fails on a kind that the chart has yet to define.
type renderer struct {
	client       *releaseClient
	chart        *chartFiles
	values       layers
	options      common.ReleaseOptions
	capabilities *common.Capabilities
	// crds are those of the chart's crds/ directories.
	crds []*objects.Object
	// offline makes every `lookup` find nothing.
	offline bool
}

// A rendering holds a revision's objects in the order of their templates, so
// that two renderings can be compared even if names differ.
type rendering struct {
	objects []*objects.Object
	hooks   []*hook
	public  *vocabulary
	// garbled is set if a template printed an integer with a verb for floats.
	garbled bool
}

func (rc *releaseClient) newRenderer(files *chartFiles, values layers, revision int, upgrade bool) (*renderer, error) {
	r := &renderer{client: rc, chart: files, values: values, options: common.ReleaseOptions{
		Name: rc.name, Namespace: rc.namespace, Revision: revision, IsInstall: !upgrade, IsUpgrade: upgrade,
	}}
	loaded, err := files.loadFor(values.merged())
	if err != nil {
		return nil, refuseChart("%v", err)
	}
	for _, file := range loaded.CRDObjects() {
		found, err := objects.Parse(bytes.NewReader(file.File.Data))
		if err != nil {
			return nil, refuseChart("%s: %v", file.Filename, err)
		}
		for _, crd := range found {
			r.crds = append(r.crds, &objects.Object{Unstructured: crd, Origin: nodes.Path{"chart"}})
		}
	}
	if err := r.discover(); err != nil {
		return nil, fmt.Errorf("reading the cluster's capabilities: %w", kube.ExplainDiscovery(err))
	}
	if needs, has := loaded.Metadata.KubeVersion, r.capabilities.KubeVersion.String(); needs != "" && !chartutil.IsCompatibleRange(needs, has) {
		return nil, &nodes.Refusal{
			Field: nodes.Path{"chart"}, Provisional: true,
			Message: fmt.Sprintf("the chart needs Kubernetes %s, and the cluster runs %s", needs, has),
		}
	}
	return r, nil
}

func (r *renderer) discover() error {
	client := r.client.cluster.Discovery
	client.Invalidate() // An upstream node may just have added kinds.
	server, err := client.ServerVersion()
	if err != nil {
		return err
	}
	served, err := action.GetVersionSet(client)
	r.capabilities = &common.Capabilities{
		APIVersions: append(served, objects.DefinedVersions(r.crds)...),
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	}
	return err
}

// render with trial set renders at another time and without the values' schema.
func (r *renderer) render(ctx context.Context, values map[string]any, trial bool) (*rendering, error) {
	loaded, err := r.chart.loadFor(values)
	if err != nil {
		return nil, refuseChart("%v", err)
	}
	scope, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, values, r.options, r.capabilities, trial)
	if err != nil {
		return nil, nodes.Refuse(r.values.field(), "%s", strings.TrimSpace(err.Error()))
	}
	templates := engine.New(rest.CopyConfig(r.client.cluster.Config))
	if r.offline {
		templates = engine.Engine{}
	}
	if trial {
		templates.CustomTemplateFuncs = template.FuncMap{"now": func() time.Time { return time.Now().Add(laterOn) }}
	}
	files, err := templates.RenderWithContext(ctx, loaded, scope)
	if err != nil {
		return nil, &nodes.Refusal{Field: nodes.Path{"chart"}, Message: err.Error(), Provisional: r.chart.readsCluster()}
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, refuseChart("%v", err)
	}
	result := &rendering{hooks: parseHooks(hooks), public: newVocabulary(r.client, loaded)}
	for _, manifest := range manifests {
		found, err := r.client.parse(manifest.Content)
		if err != nil {
			return nil, refuseChart("%s: %v", manifest.Name, err)
		}
		result.objects = append(result.objects, found...)
		result.garbled = result.garbled || strings.Contains(manifest.Content, "(int64=")
	}
	return result, nil
}

// analyse renders the revision, and marks its random and its secret fields.
// Templates cannot be traced, so it renders again to see what differs by
// itself, and once more to see what differs when the secrets do.
func (r *renderer) analyse(ctx context.Context) (*rendering, error) {
	req := r.client.req
	result, err := r.render(ctx, r.values.merged(), false)
	if err != nil {
		if _, errAsFloats := r.render(ctx, r.values.asFloats(), false); errAsFloats == nil {
			return nil, nodes.Refuse(nodes.Path{valuesField}, "%v\n%s", err, floatAdvice)
		}
		return nil, err
	}
	again, err := r.render(ctx, r.values.merged(), true)
	if err != nil {
		return nil, err
	}
	markRandom(result.objects, again.objects)
	markRandom(hookObjects(result.hooks), hookObjects(again.hooks))
	if !hasSecretValues(req) {
		return result, nil
	}
	other, err := r.render(ctx, r.values.withOtherSecrets(req), true)
	if err != nil { // The chart will not take other secrets, so nothing can be traced.
		other = &rendering{}
	}
	result.public.trace(result.objects, other.objects)
	result.public.trace(hookObjects(result.hooks), hookObjects(other.hooks))
	return result, nil
}

// markOnceRandom also marks the fields that were random when the release was installed.
// A chart may draw a password once and look it up ever after, while the checksum that
// its pods carry is of another draw.
func (r *renderer) markOnceRandom(ctx context.Context, all []*objects.Object) {
	install := *r
	install.offline, install.options.IsInstall, install.options.IsUpgrade = true, true, false
	first, errFirst := install.render(ctx, r.values.merged(), false)
	again, errAgain := install.render(ctx, r.values.merged(), true)
	if errFirst != nil || errAgain != nil {
		return // The chart needs the cluster even then.
	}
	markRandom(first.objects, again.objects)
	for i, other := range counterparts(all, first.objects) {
		if other != nil {
			all[i].Random = append(all[i].Random, other.Random...)
		}
	}
}

func markRandom(all, again []*objects.Object) {
	for i, paths := range differences(all, again) {
		all[i].Random = paths
	}
}

// differences lists, for each object, the fields in which its counterpart
// differs. One without a counterpart differs wholly.
func differences(all, others []*objects.Object) [][]nodes.Path {
	found := make([][]nodes.Path, len(all))
	for i, other := range counterparts(all, others) {
		found[i] = []nodes.Path{{}}
		if other != nil {
			found[i] = objects.Differences(all[i].Unstructured, other.Unstructured)
		}
	}
	return found
}

// counterparts pairs the objects of two renderings: by position if their kinds
// line up, and otherwise by name.
func counterparts(all, others []*objects.Object) []*objects.Object {
	if slices.EqualFunc(all, others, func(a, b *objects.Object) bool { return a.GetKind() == b.GetKind() }) {
		return others
	}
	paired := make([]*objects.Object, len(all))
	for i, object := range all {
		for _, other := range others {
			if other.GetKind() == object.GetKind() && other.GetName() == object.GetName() {
				paired[i] = other
			}
		}
	}
	return paired
}
