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
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// laterOn changes every part of a date.
const laterOn = (400*24+1)*time.Hour + 61*time.Second

// A renderer renders one revision of a release, as Helm will. Helm's own dry
// run cannot, since it fails on a kind that the chart has yet to define.
type renderer struct {
	site         *site
	chart        *chartFiles
	options      common.ReleaseOptions
	capabilities *common.Capabilities
	// crds are those of the chart's crds/ directories.
	crds []*objects.Object
}

// A rendering holds a revision's objects in the order of their templates, so
// that two renderings can be compared even if names differ.
type rendering struct {
	objects []*objects.Object
	hooks   []*release.Hook
}

func (s *site) newRenderer(files *chartFiles, revision int, upgrade bool) (*renderer, error) {
	r := &renderer{site: s, chart: files, options: common.ReleaseOptions{
		Name: s.name, Namespace: s.namespace, Revision: revision, IsInstall: !upgrade, IsUpgrade: upgrade,
	}}
	loaded, err := files.loadFor(valuesOf(s.req))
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
		return nil, fmt.Errorf("reading the cluster's capabilities: %w", err)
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
	client := r.site.cluster.Discovery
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
		return nil, nodes.Refuse(nodes.Path{"values"}, "%s", strings.TrimSpace(err.Error()))
	}
	templates := engine.New(rest.CopyConfig(r.site.cluster.Config))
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
	result := &rendering{hooks: hooks}
	for _, manifest := range manifests {
		found, err := r.site.parse(manifest.Content)
		if err != nil {
			return nil, refuseChart("%s: %v", manifest.Name, err)
		}
		result.objects = append(result.objects, found...)
	}
	return result, nil
}

// analyse renders the revision, and marks its random and its secret fields.
// Templates cannot be traced, so it renders again to see what differs by
// itself, and once more to see what differs when the secrets do.
func (r *renderer) analyse(ctx context.Context) (*rendering, error) {
	req := r.site.req
	result, err := r.render(ctx, valuesOf(req), false)
	if err != nil {
		return nil, err
	}
	again, err := r.render(ctx, valuesOf(req), true)
	if err != nil {
		return nil, err
	}
	for i, paths := range differences(result.objects, again.objects) {
		result.objects[i].Random = paths
	}
	if !req.Inputs.IsSecret("values") {
		return result, nil
	}
	var others []*objects.Object
	// If the chart will not take other secrets, everything counts as secret.
	if other, err := r.render(ctx, withOtherSecrets(req), true); err == nil {
		others = other.objects
	}
	for i, paths := range differences(result.objects, others) {
		result.objects[i].Secret = paths
	}
	return result, nil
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

// withOtherSecrets returns the values with each secret one changed throughout,
// but in the same shape.
func withOtherSecrets(req *nodes.Request) map[string]any {
	return mapValues(req, func(at nodes.Path, leaf any) any {
		if !req.Inputs.IsSecret(at...) {
			return leaf
		}
		switch leaf := leaf.(type) {
		case bool:
			return !leaf
		case int64:
			return leaf + 1
		case float64:
			return leaf + 1
		case string:
			if other := strings.Map(nextCharacter, leaf); other != leaf {
				return other
			}
			return leaf + "x"
		}
		return leaf
	})
}

func nextCharacter(c rune) rune {
	for _, span := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}} {
		if span[0] <= c && c <= span[1] {
			return span[0] + (c-span[0]+1)%(span[1]-span[0]+1)
		}
	}
	return c
}
