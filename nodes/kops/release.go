package kops

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/orchestrate/orchestrate/nodes"
)

const supportedReleases = "orchestrate supports kops 1.32.4 to 1.37"

func (n *node) release(ctx context.Context) (*version.Version, error) {
	out, err := n.store().run(ctx, "version", "--short")
	if err != nil {
		return nil, err
	}
	release, err := version.ParseGeneric(strings.TrimSpace(out))
	return release, unrecognised("version", err)
}

// checkRelease refuses a kops that cannot do the work, and returns a warning for one
// that may not.
func (n *node) checkRelease(ctx context.Context) (warning string, err error) {
	release, err := n.release(ctx)
	if err != nil {
		return "", err
	}
	before := func(other string) bool { return release.LessThan(version.MustParseGeneric(other)) }
	switch {
	case before("1.31"):
		return "", nodes.Refuse(nodes.Path{"binary"}, "kops %s cannot update the control plane before the workers; %s, "+
			"so install one of those, or set binary to its path", release, supportedReleases)
	case before("1.32.1") && n.in.APIServer != "":
		return "", nodes.Refuse(nodes.Path{"apiServer"}, "kops %s has no --api-server; %s", release, supportedReleases)
	case before("1.32.4"):
		return fmt.Sprintf("with kops %s, the roll of a group may fail after an hour; %s", release, supportedReleases), nil
	case !before("1.38"):
		return fmt.Sprintf("kops %s may print what is not understood, which is then an error; %s", release, supportedReleases), nil
	}
	return "", nil
}
