package helm

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	ociScheme       = "oci://"
	maxArchiveBytes = 100 << 20
	maxIndexBytes   = 256 << 20
)

// A pin is what a remote source resolved to. It holds until the source is edited.
type pin struct {
	Source  string `json:"source"`
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

// A fetcher downloads each chart once for a command, so that all the members
// of a fleet resolve a range to the same version.
type fetcher struct{ downloads await.Once[source, []byte] }

// fetch returns the chart and its pin. Where the source names no version,
// preferred, if set, is taken instead of the latest.
func (f *fetcher) fetch(ctx context.Context, req *nodes.Request, from source, pinned pin, preferred string) (*chartFiles, pin, error) {
	if from.Path != "" {
		files, err := loadLocal(req.Dir, from.Path)
		return files, pin{}, err
	}
	key, cache := from.key(), filepath.Join(req.CacheDir, "helm")
	if pinned.Source == key {
		from.Version = pinned.Version
	} else if pinned = (pin{}); from.Version == "" {
		from.Version = preferred
	}
	archive, err := os.ReadFile(filepath.Join(cache, filepath.Base(pinned.SHA256)+".tgz"))
	if err != nil || data.Checksum(archive) != pinned.SHA256 {
		archive, err = f.downloads.Get(from, func() ([]byte, error) { return download(ctx, req, from, cache) })
		if err != nil {
			return nil, pin{}, err
		}
	}
	sum := data.Checksum(archive)
	if pinned.SHA256 != "" && sum != pinned.SHA256 {
		return nil, pin{}, refuseChart("chart %s, version %s, has other content than when it was pinned: "+
			"if you trust it, edit the chart's version or address to pin it again", from, pinned.Version)
	}
	files, err := loadArchive(from.String(), archive)
	if err != nil {
		return nil, pin{}, err
	}
	return files, pin{key, files.metadata.Version, sum}, nil
}

func download(ctx context.Context, req *nodes.Request, from source, cache string) ([]byte, error) {
	req.Progress("downloading chart " + from.String())
	r := newRemote(ctx, from, cache)
	defer r.client.CloseIdleConnections()
	archive, err := r.archive(ctx)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", from, err)
	}
	if err := localfs.Replace(filepath.Join(cache, data.Checksum(archive)+".tgz"), archive); err != nil {
		return nil, fmt.Errorf("caching chart %s: %w", from, err)
	}
	return archive, nil
}

// A remote is a repository, a registry or a plain web server.
type remote struct {
	source
	client  *http.Client
	scratch string
}

// bound gives a context to the requests of Helm's registry client, which takes none.
type bound struct {
	*http.Transport
	bind func(*http.Request) *http.Request
}

func (b bound) RoundTrip(request *http.Request) (*http.Response, error) {
	return b.Transport.RoundTrip(b.bind(request))
}

func newRemote(ctx context.Context, from source, scratch string) remote {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority, ok := kube.DecodePEM(from.CACertificate); ok {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authority)
	}
	// Some servers label an archive as gzip-encoded, and Go would then unpack it.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableCompression: true}
	bind := func(request *http.Request) *http.Request { return request.WithContext(ctx) }
	return remote{from, &http.Client{Transport: bound{transport, bind}}, scratch}
}

func (r remote) archive(ctx context.Context) ([]byte, error) {
	switch {
	case r.isOCI():
		return r.pull()
	case r.URL != "":
		return r.get(ctx, r.URL, maxArchiveBytes)
	}
	entry, err := r.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	address, err := repo.ResolveReferenceURL(r.Repo, entry.URLs[0])
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(address, ociScheme) {
		if !r.isOrigin(address) {
			r.Username, r.Password = "", ""
		}
		r.URL, r.Version = address, entry.Version
		return r.pull()
	}
	archive, err := r.get(ctx, address, maxArchiveBytes)
	if want := strings.TrimPrefix(entry.Digest, "sha256:"); err == nil && want != "" && want != data.Checksum(archive) {
		return nil, refuseChart("version %s does not have the digest that the repository's index gives", entry.Version)
	}
	return archive, err
}

func (r remote) lookUp(ctx context.Context) (*repo.ChartVersion, error) {
	address, err := repo.ResolveReferenceURL(r.Repo, "index.yaml")
	if err != nil {
		return nil, err
	}
	text, err := r.get(ctx, address, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(r.scratch, "index-"+rand.Text()) // Helm parses an index only from a file.
	if err := localfs.Write(file, text); err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file) }()
	index, err := repo.LoadIndexFile(file)
	if err != nil {
		return nil, refuseChart("%s is not a chart repository's index: %v", address, errors.Unwrap(err))
	}
	versions := index.Entries[r.Name]
	if len(versions) == 0 {
		return nil, refuseChart("the repository has no chart %q", r.Name)
	}
	entry, err := index.Get(r.Name, r.Version)
	if err != nil || len(entry.URLs) == 0 {
		return nil, refuseChart("no version matches %q; the newest is %s", r.Version, versions[0].Version)
	}
	return entry, nil
}

// isOrigin reports whether an address is on the server that the user named,
// which alone is given the credentials.
func (r remote) isOrigin(address string) bool {
	origin, err := url.Parse(r.Repo + r.URL)
	other, otherErr := url.Parse(address)
	return err == nil && otherErr == nil && origin.Scheme == other.Scheme && origin.Host == other.Host
}

func (r remote) get(ctx context.Context, address string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", kube.Manager)
	if r.Username+r.Password != "" && r.isOrigin(address) {
		request.SetBasicAuth(r.Username, r.Password)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", address, response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", address, limit>>20)
	}
	return body, err
}

// pull uses the logins of helm and docker unless the source has its own.
func (r remote) pull() ([]byte, error) {
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(r.client), registry.ClientOptEnableCache(true),
		registry.ClientOptBasicAuth(r.Username, r.Password),
	}
	if r.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	reference := strings.TrimPrefix(r.URL, ociScheme)
	if !strings.ContainsAny(path.Base(reference), ":@") {
		tag, err := r.resolveTag(client, reference)
		if err != nil {
			return nil, err
		}
		reference += ":" + tag
	}
	result, err := client.Pull(reference)
	if err != nil {
		return nil, err
	}
	return result.Chart.Data, nil
}

func (r remote) resolveTag(client *registry.Client, reference string) (string, error) {
	if _, err := semver.StrictNewVersion(r.Version); err == nil {
		return r.Version, nil
	}
	tags, err := client.Tags(reference)
	if err != nil {
		return "", err
	}
	tag, err := registry.GetTagMatchingVersionOrConstraint(tags, r.Version)
	if err != nil {
		return "", refuseChart("no version matches %q; the registry has %q", r.Version, tags[:min(len(tags), 5)])
	}
	return tag, nil
}
