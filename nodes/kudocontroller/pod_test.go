package kudocontroller

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestOnlyKUDOsOwnImagesHaveAKnownArchitecture(t *testing.T) {
	for image, want := range map[string]string{
		"kudobuilder/controller:v0.19.0":                 "amd64",
		"kudobuilder/controller":                         "amd64",
		"kudobuilder/controller@sha256:00":               "amd64",
		"mirror.test:5000/hub/kudobuilder/controller:v1": "amd64",
		"kudobuilder/controller-arm64:v0.19.0":           "arm64",
		"kudobuilder/controller-patched:v0.19.0":         "",
		"notkudobuilder/controller:v0.19.0":              "",
		"controller:v0.19.0":                             "",
	} {
		if got := publishedArchitecture(image); got != want {
			t.Errorf("%s is for %q, want %q", image, got, want)
		}
	}
}

func TestThePodKeepsRootWhereItMightNotStartWithout(t *testing.T) {
	const published = "kudobuilder/controller:v0.19.0"
	for _, c := range []struct {
		given      inputs
		kubernetes string
		restricted bool
	}{
		{inputs{Image: published}, "v1.22.0", true},
		{inputs{Image: published}, "v1.21.14", false},
		{inputs{Image: published, Restricted: new(false)}, "v1.34.3", false},
		{inputs{Image: "own"}, "v1.34.3", false},
		{inputs{Image: "own", Restricted: new(true)}, "v1.34.3", true},
	} {
		_, got := c.given.pod(version.MustParseGeneric(c.kubernetes))["securityContext"]
		if got != c.restricted {
			t.Errorf("%+v on %s: restricted is %t", c.given, c.kubernetes, got)
		}
	}
}
