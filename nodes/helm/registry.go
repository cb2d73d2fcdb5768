package helm

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// pull uses the logins of helm and docker unless the source has its own.
func (r remote) pull() ([]byte, error) {
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(r.client), registry.ClientOptEnableCache(true),
		registry.ClientOptBasicAuth(r.Username, r.Password), registry.ClientOptCredentialsFile(registryLogins()),
	}
	if r.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	result, err := r.pullVersion(client, strings.TrimPrefix(r.URL, ociScheme))
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok && answer.StatusCode == http.StatusUnauthorized ||
		errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = fmt.Errorf("%w; give the chart a username and a password, or run `helm registry login`", err)
	}
	if err != nil {
		return nil, err
	}
	return result.Chart.Data, nil
}

func (r remote) pullVersion(client *registry.Client, reference string) (*registry.PullResult, error) {
	if strings.ContainsAny(path.Base(reference), ":@") {
		return client.Pull(reference)
	}
	// A tag may have a "v" that the version in its Chart.yaml, which is pinned, lacks.
	bare := strings.TrimPrefix(r.Version, "v")
	if _, err := semver.StrictNewVersion(bare); err == nil {
		result, err := client.Pull(reference + ":" + r.Version)
		if other := strings.TrimPrefix("v"+r.Version, "vv"); errors.Is(err, errdef.ErrNotFound) {
			if result, errOther := client.Pull(reference + ":" + other); errOther == nil {
				return result, nil
			}
		}
		return result, err
	}
	tags, err := client.Tags(reference)
	if err != nil {
		return nil, err
	}
	tag, err := registry.GetTagMatchingVersionOrConstraint(tags, r.Version)
	if err != nil {
		return nil, refuseChart("no version matches %q; the registry has %q, and a tag with a \"v\" has to be named exactly",
			r.Version, tags[:min(len(tags), 5)])
	}
	return client.Pull(reference + ":" + tag)
}
