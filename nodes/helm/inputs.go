package helm

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const claimKind = "Helm release"

// releaseName prefers the recorded name to the node's, so that renaming the
// node does not replace the release.
func releaseName(req *nodes.Request, recorded memo) (name, namespace string, err error) {
	name, given := req.Inputs.Data["name"].(string)
	if !given {
		name = cmp.Or(recorded.Name, req.Node)
	}
	if chartutil.ValidateReleaseName(name) != nil {
		return "", "", nodes.Refuse(nodes.Path{"name"}, "%q cannot name a release: set name to at most 53 lower-case letters, digits, dashes and dots", name)
	}
	namespace, _ = req.Inputs.Data["namespace"].(string)
	return name, cmp.Or(namespace, "default"), nil
}

// A source is the input "chart". An OCI repo is folded into URL.
type source struct {
	Path          string `json:"path"`
	URL           string `json:"url"`
	Repo          string `json:"repo"`
	Name          string `json:"name"`
	Version       string `json:"version"`
	Username      string `json:"username"`
	Password      string `json:"password"`
	CACertificate string `json:"caCertificate"`
	PlainHTTP     bool   `json:"plainHTTP"`
	// below is the subchart, if any, whose dependency this is, as in "charts/common/".
	below string
}

func refuseChart(format string, args ...any) error {
	return nodes.Refuse(nodes.Path{"chart"}, format, args...)
}

func parseSource(req *nodes.Request) (source, error) {
	var s source
	switch value := req.Inputs.Data["chart"].(type) {
	case string:
		if s.Path = value; strings.Contains(value, "://") {
			s = source{URL: value}
		}
	case map[string]any:
		if err := (nodes.Values{Data: value}).Decode(&s); err != nil {
			return s, refuseChart("chart is malformed: %v", err)
		}
	}
	switch {
	case s.Path != "" && s != source{Path: s.Path}:
		return s, refuseChart("a chart with a path takes no other field")
	case s.Path != "":
		return s, nil
	case (s.URL == "") == (s.Repo == "") || (s.Repo == "") != (s.Name == ""):
		return s, refuseChart("chart needs one of: path, url, or repo with name")
	}
	s = s.withOCIFolded()
	return s, s.validateRemote()
}

func (s source) withOCIFolded() source {
	if strings.HasPrefix(s.Repo, ociScheme) {
		s.URL, s.Repo, s.Name = strings.TrimSuffix(s.Repo, "/")+"/"+s.Name, "", ""
	}
	return s
}

func (s source) validateRemote() error {
	address, err := url.Parse(s.URL + s.Repo)
	switch {
	case err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme):
		return refuseChart("a chart's address must start with https://, http:// or oci://")
	case address.User != nil:
		return refuseChart("give a chart's credentials as username and password, and not in its address")
	case s.Version != "" && s.URL != "" && (!s.isOCI() || strings.ContainsAny(address.Path, ":@")):
		return refuseChart("the chart's url already says which version it is: leave version out")
	}
	if _, err := semver.NewConstraint(cmp.Or(s.Version, "*")); err != nil {
		return refuseChart("%q is not a version or a range, such as \"1.2.3\" or \"^1.2\"", s.Version)
	}
	if _, ok := kube.DecodePEM(s.CACertificate); !ok && s.CACertificate != "" {
		return refuseChart("chart.caCertificate is neither PEM nor base64 of PEM")
	}
	return nil
}

func (s source) isOCI() bool { return strings.HasPrefix(s.URL, ociScheme) }

func (s source) String() string {
	if s.Repo != "" {
		return s.Name + " of " + s.Repo
	}
	return s.URL + s.Path
}

// key changes when the user asks for another chart.
func (s source) key() string { return data.Digest([]string{s.URL, s.Repo, s.Name, s.Version}) }
