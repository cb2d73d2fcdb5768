package kudopkg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/internal/suggest"
)

// An index is a repository's index.yaml.
type index struct {
	APIVersion string               `json:"apiVersion"`
	Entries    map[string][]release `json:"entries"`
}

type release struct {
	Version    string   `json:"operatorVersion"`
	AppVersion string   `json:"appVersion"`
	URLs       []string `json:"urls"`
	Digest     string   `json:"digest"`
	Removed    bool     `json:"removed"`
}

func (r release) String() string {
	if r.AppVersion == "" {
		return r.Version
	}
	return fmt.Sprintf("%s (app %s)", r.Version, r.AppVersion)
}

// parseIndex returns the index with each operator's newest release first. As in
// KUDO, the application's version counts before the operator's.
func parseIndex(text []byte) (*index, error) {
	var parsed index
	if err := yaml.Unmarshal(cleanText(text), &parsed); err != nil {
		return nil, fmt.Errorf("not a repository index: %w", err)
	}
	if parsed.APIVersion == "" {
		return nil, errors.New("not a repository index: it has no apiVersion")
	}
	for name, releases := range parsed.Entries {
		releases = slices.DeleteFunc(releases, func(r release) bool { return r.Removed || r.Version == "" || len(r.URLs) == 0 })
		slices.SortStableFunc(releases, func(a, b release) int {
			return cmp.Or(CompareVersions(b.AppVersion, a.AppVersion), CompareVersions(b.Version, a.Version))
		})
		parsed.Entries[name] = releases
	}
	return &parsed, nil
}

// find returns the newest release that matches. An empty version matches any.
func (i *index) find(name, version, appVersion string) (release, error) {
	releases := i.Entries[name]
	if len(releases) == 0 {
		return release{}, fmt.Errorf("the repository has no operator %q%s", name, suggest.DidYouMean(name, slices.Sorted(maps.Keys(i.Entries))))
	}
	var offered []string
	for _, r := range releases {
		if allows(version, r.Version) && allows(appVersion, r.AppVersion) {
			return r, nil
		}
		offered = append(offered, r.String())
	}
	wanted := release{Version: cmp.Or(version, "any version"), AppVersion: appVersion}
	return release{}, fmt.Errorf("the repository has no %s %s; it has %s", name, wanted, strings.Join(offered[:min(len(offered), 10)], ", "))
}

func allows(wanted, version string) bool { return wanted == "" || wanted == version }

// CompareVersions orders versions semantically, after any that are not semantic.
func CompareVersions(a, b string) int {
	x, errX := semver.NewVersion(a)
	y, errY := semver.NewVersion(b)
	switch {
	case errX == nil && errY == nil:
		return x.Compare(y)
	case errX == nil:
		return 1
	case errY == nil:
		return -1
	}
	return strings.Compare(a, b)
}
