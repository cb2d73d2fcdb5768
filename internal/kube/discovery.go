package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/orchestrate/orchestrate/internal/await"
)

// The cached mapper says "no match" both for a kind that does not exist and for
// one whose API is down. What is here asks afresh, and tells the two apart.

// discoveryLag is how long discovery may contradict itself after a CRD comes or goes.
const discoveryLag = 2 * time.Second

// A Resource is where a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// scope drops the namespace for a kind that has none.
func (r Resource) scope(namespace string) string {
	if !r.Namespaced {
		return ""
	}
	return namespace
}

// An inconclusiveError is an answer that proves neither presence nor absence. It
// wraps nothing, so that no caller can take it for a NotFound.
type inconclusiveError string

func (e inconclusiveError) Error() string { return string(e) }

func inconclusive(format string, args ...any) error {
	return inconclusiveError(fmt.Sprintf(format, args...))
}

// untilConclusive repeats an inconclusive question for as long as discovery may lag.
func untilConclusive(ctx context.Context, ask func() error) error {
	for giveUp := time.Now().Add(discoveryLag); ; {
		err := ask()
		if !errors.As(err, new(inconclusiveError)) || time.Now().After(giveUp) || !await.Sleep(ctx, firstPause) {
			return err
		}
	}
}

// Serves asks afresh where a kind is served at exactly that version. It returns
// nil if the cluster says that it is not, and an error if it cannot say.
func (c *Cluster) Serves(ctx context.Context, kind schema.GroupVersionKind) (found *Resource, err error) {
	err = untilConclusive(ctx, func() (err error) {
		if found, err = c.findIn(ctx, kind); !errors.As(err, new(inconclusiveError)) {
			return err
		}
		versions, listErr := c.versionsOf(ctx, kind.Group)
		if listErr != nil || !slices.Contains(versions, kind.Version) {
			return listErr
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("asking whether the cluster serves %s: %w", kind.GroupVersion(), err)
	}
	return found, nil
}

// IsBuiltIn reports whether an object's API group is one of Kubernetes' own.
func (c *Cluster) IsBuiltIn(ref Ref) bool {
	return ref.IsCRD() || c.Client.Scheme().IsGroupRegistered(ref.GVK().Group)
}

// discover finds a kind at any version, the given one first. It returns nil only
// if no object of the kind can exist.
func (c *Cluster) discover(ctx context.Context, kind schema.GroupVersionKind) (*Resource, error) {
	versions, err := c.versionsOf(ctx, kind.Group)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(versions, kind.Version); i > 0 {
		versions[0], versions[i] = versions[i], versions[0]
	}
	var failure error
	for _, version := range versions {
		found, err := c.findIn(ctx, kind.GroupKind().WithVersion(version))
		if found != nil {
			return found, nil
		}
		failure = cmp.Or(failure, err)
	}
	if failure == nil && !slices.Contains(versions, kind.Version) {
		failure = c.checkNoAPIService(ctx, kind)
	}
	if failure != nil {
		return nil, failure
	}
	return nil, c.checkNoCRD(ctx, kind)
}

// versionsOf reads the unaggregated list of groups, which has those that are down too.
func (c *Cluster) versionsOf(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	var list metav1.APIGroupList
	if err := c.readDiscovery(ctx, "/apis", &list); err != nil {
		return nil, err
	}
	if len(list.Groups) == 0 {
		return nil, inconclusive("%s/apis lists no API groups", c.Config.Host)
	}
	var versions []string
	for _, listed := range list.Groups {
		for _, version := range listed.Versions {
			if listed.Name == group {
				versions = append(versions, version.Version)
			}
		}
	}
	return versions, nil
}

// findIn returns nil if the kind's group and version are served without it.
func (c *Cluster) findIn(ctx context.Context, kind schema.GroupVersionKind) (*Resource, error) {
	version := kind.GroupVersion()
	path := "/apis/" + version.String()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	var list metav1.APIResourceList
	if err := c.readDiscovery(ctx, path, &list); err != nil {
		return nil, err
	}
	if list.GroupVersion != version.String() {
		return nil, inconclusive("%s%s does not describe %s", c.Config.Host, path, version)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return &Resource{version.WithResource(resource.Name), resource.Namespaced}, nil
		}
	}
	return nil, nil
}

// Version asks afresh for the API server's version.
func (c *Cluster) Version(ctx context.Context) (*version.Version, error) {
	var info struct {
		GitVersion string `json:"gitVersion"`
	}
	if err := c.readDiscovery(ctx, "/version", &info); err != nil {
		return nil, err
	}
	parsed, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return nil, fmt.Errorf("reading the version of the API server: %w", err)
	}
	return parsed, nil
}

func (c *Cluster) readDiscovery(ctx context.Context, path string, into any) error {
	text, err := c.Typed.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return inconclusive("%s%s answers 404", c.Config.Host, path)
	case err != nil:
		return fmt.Errorf("the API at %s does not answer: %w", path, ExplainDiscovery(err))
	case json.Unmarshal(text, into) != nil:
		return inconclusive("%s%s does not answer as an API server", c.Config.Host, path)
	}
	return nil
}

// ExplainDiscovery words a refusal to list the API, which the client library calls "unknown".
func ExplainDiscovery(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	return Because(errors.New("this user may not list the cluster's APIs; bind it to the ClusterRole system:discovery"), err)
}

// An explainingMapper applies ExplainDiscovery for every client that looks a kind up.
type explainingMapper struct{ meta.RESTMapper }

func (m explainingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	return mapping, ExplainDiscovery(err)
}

// Discovery is incomplete while an API server starts, and omits a CRD that serves
// no version but still has objects. So its silence is checked against what is
// stored, unless we may not read that.

func (c *Cluster) checkNoAPIService(ctx context.Context, kind schema.GroupVersionKind) error {
	services := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	name := kind.Version + "." + kind.Group
	_, err := c.metadata.Resource(services).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return inconclusive("the cluster has the APIService %s, and does not serve it", name)
	case apierrors.IsForbidden(err), saysAbsent(err, name, services.Resource):
		return nil
	}
	return c.doubt(err)
}

func (c *Cluster) checkNoCRD(ctx context.Context, kind schema.GroupVersionKind) error {
	crds := schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
	list, err := c.metadata.Resource(crds).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return c.doubt(err)
	}
	for _, item := range list.Items {
		if _, group, _ := strings.Cut(item.Name, "."); group != kind.Group {
			continue
		}
		crd, err := c.Dynamic.Resource(crds).Get(ctx, item.Name, metav1.GetOptions{})
		if saysAbsent(err, item.Name, crds.Resource) || apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return c.doubt(err)
		}
		// A CRD whose names were never accepted has had no objects.
		accepted, _, _ := unstructured.NestedString(crd.Object, "status", "acceptedNames", "kind")
		if accepted == kind.Kind {
			return inconclusive("the cluster has the CustomResourceDefinition %s, and does not serve it", item.Name)
		}
	}
	return nil
}
