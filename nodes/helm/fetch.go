package helm

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/download"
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

func newPin(from source, version string, archive []byte) pin {
	return pin{from.key(), version, data.Checksum(archive)}
}

// pins are all that a node's chart resolved to.
type pins struct {
	Pin pin `json:"pin,omitzero"`
	// Dependencies are those that were downloaded for a local chart.
	Dependencies []pin `json:"dependencies,omitempty"`
}

// fetch returns the chart and its pins. Where the source names no version,
// preferred, if set, is taken instead of the latest.
func (f *fetcher) fetch(ctx context.Context, req *nodes.Request, from source, pinned pins, preferred string) (*chartFiles, pins, error) {
	if from.Path != "" {
		files, err := loadLocal(req.SourceRoot(), from.Path)
		if err != nil {
			return nil, pins{}, err
		}
		dependencies, err := f.complete(ctx, req, files, pinned.Dependencies)
		return files, pins{Dependencies: dependencies}, err
	}
	resolved, known := from, pin{}
	if pinned.Pin.Source == from.key() {
		resolved.Version, known = pinned.Pin.Version, pinned.Pin
	} else if from.Version == "" {
		resolved.Version = preferred
	}
	archive, err := f.archive(ctx, req, resolved, known)
	if err != nil {
		return nil, pins{}, err
	}
	files, err := loadArchive(from.String(), archive)
	if err != nil {
		return nil, pins{}, err
	}
	return files, pins{Pin: newPin(from, files.metadata.Version, archive)}, nil
}

// archive holds a remote chart to its pin, if that is not zero.
func (f *fetcher) archive(ctx context.Context, req *nodes.Request, from source, pinned pin) ([]byte, error) {
	cache := filepath.Join(req.CacheDir, "helm")
	if archive := download.Cache(cache).Get(pinned.SHA256); archive != nil {
		return archive, nil
	}
	archive, err := f.downloads.Get(from, func() ([]byte, error) { return downloadChart(ctx, req, from, cache) })
	if err == nil && pinned.SHA256 != "" && data.Checksum(archive) != pinned.SHA256 {
		return nil, refuseChart("chart %s, version %s, has other content than when it was pinned: "+
			"if you trust it, edit the chart's version or address to pin it again", from, pinned.Version)
	}
	return archive, err
}

func downloadChart(ctx context.Context, req *nodes.Request, from source, cache string) ([]byte, error) {
	req.Progress("downloading chart " + from.String())
	from = from.withLogin()
	req.Conceal(from.Password)
	r := newRemote(ctx, from, cache)
	defer r.client.CloseIdleConnections()
	archive, err := r.archive(ctx)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", from, err)
	}
	if err := download.Cache(cache).Put(archive); err != nil {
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
	body, err := download.Get(r.client, request, limit)
	if err != nil && !errors.As(err, new(*url.Error)) { // That one names the address itself.
		return nil, fmt.Errorf("GET %s: %w", address, err)
	}
	return body, err
}
