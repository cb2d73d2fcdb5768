package kudopkg

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/orchestrate/orchestrate/internal/kube/download"
)

// A DownloadError is a failure of the network or a server, as opposed to a fault
// in the package or in how it was asked for.
type DownloadError struct {
	address string
	cause   error
}

func (e *DownloadError) Error() string { return fmt.Sprintf("downloading %s: %v", e.address, e.cause) }

// Unwrap returns the cause.
func (e *DownloadError) Unwrap() error { return e.cause }

// parseURL accepts an http or https address. Its errors do not repeat the
// address, which may hold a password.
func parseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("expected an address that starts with https:// or http://")
	}
	return parsed, nil
}

// shown leaves out the parts of an address that may be credentials.
func shown(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

func (l *Loader) download(ctx context.Context, address *url.URL) ([]byte, error) {
	return l.downloads.Get(address.String(), func() ([]byte, error) {
		body, err := get(ctx, address)
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		switch {
		case errors.Is(err, errTooLarge):
			return nil, fmt.Errorf("%s: %w", shown(address), err)
		case err != nil:
			return nil, &DownloadError{shown(address), err}
		}
		return body, nil
	})
}

func get(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	return download.Get(http.DefaultClient, request, maxFile)
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// parseDigest returns the bare hexadecimal form. An empty digest stays empty.
func parseDigest(text string) (string, error) {
	digest := strings.TrimPrefix(strings.ToLower(text), "sha256:")
	if text != "" && !digestPattern.MatchString(digest) {
		return "", fmt.Errorf(`%q is not a SHA-256 digest: expected "sha256:" and 64 hexadecimal digits`, text)
	}
	return digest, nil
}

func cacheIn(dir string) download.Cache { return download.Cache(filepath.Join(dir, "kudo-packages")) }
