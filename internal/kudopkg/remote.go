package kudopkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A Pin is what a URL or a repository gave. It holds for as long as it satisfies
// the Source. One with only a name and versions says which release to prefer.
type Pin struct {
	// Origin is the digest of the URL or the repository's address, which may
	// hold credentials.
	Origin     string `json:"origin,omitempty"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`
	Digest     string `json:"digest,omitempty"`
}

func (r *resolver) remote(ctx context.Context, source Source) (*Package, place, error) {
	address, err := parseURL(cmp.Or(source.URL, source.Repo))
	if err != nil {
		return nil, place{}, err
	}
	fetch := r.fromRepository
	if source.URL != "" {
		fetch = r.fromURL
	}
	origin := data.Checksum([]byte(address.String()))
	archive, err := fetch(ctx, source, address, origin)
	if err != nil {
		return nil, place{}, err
	}
	pkg, at, err := openArchive(archive)
	if err != nil {
		return nil, at, fmt.Errorf("%s: %w", cmp.Or(source.Name, shown(address)), err)
	}
	pin := Pin{origin, pkg.Name(), pkg.Spec.Version, pkg.Spec.AppVersion, data.Checksum(archive)}
	if source.Name != "" && !pin.satisfies(source) {
		return nil, at, fmt.Errorf("the repository's archive for %s holds %s, which is not what its index says", source.Name, pkg.VersionName())
	}
	if !slices.Contains(r.bundle.Pins, pin) {
		r.bundle.Pins = append(r.bundle.Pins, pin)
	}
	return pkg, at, nil
}

func (p Pin) satisfies(source Source) bool {
	return p.Name == source.Name && allows(source.Version, p.Version) && allows(source.AppVersion, p.AppVersion)
}

func (r *resolver) fromURL(ctx context.Context, source Source, address *url.URL, origin string) ([]byte, error) {
	digest, err := parseDigest(source.Checksum)
	if err != nil {
		return nil, err
	}
	expectation := "the checksum is sha256:%s; correct the checksum or the address"
	if i := slices.IndexFunc(r.Pins, func(p Pin) bool { return p.Origin == origin }); digest == "" && i >= 0 {
		digest, expectation = r.Pins[i].Digest, "it had sha256:%s when first used; set checksum to accept the new content"
	}
	return r.fetch(ctx, address, digest, expectation)
}

func (r *resolver) fromRepository(ctx context.Context, source Source, repo *url.URL, origin string) ([]byte, error) {
	var pinned string
	if i := slices.IndexFunc(r.Pins, func(p Pin) bool { return p.satisfies(source) }); i >= 0 {
		source.Version, source.AppVersion = r.Pins[i].Version, r.Pins[i].AppVersion
		if r.Pins[i].Origin == origin {
			pinned = r.Pins[i].Digest
		}
	}
	if archive := cacheIn(r.CacheDir).Get(pinned); archive != nil {
		return archive, nil
	}
	if !strings.HasSuffix(repo.Path, "/index.yaml") {
		repo = repo.JoinPath("index.yaml")
	}
	found, err := r.release(ctx, repo, source)
	if err != nil {
		return nil, err
	}
	digest, err := parseDigest(found.Digest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown(repo), err)
	}
	expectation := "the index says sha256:%s; the repository is damaged"
	if pinned != "" {
		digest, expectation = pinned, "this version had sha256:%s when first used; choose another version, or use url and checksum"
	}
	var failures []error
	for _, mirror := range found.URLs {
		address, err := repo.Parse(mirror)
		if err != nil {
			return nil, fmt.Errorf("%s: %s %s has a malformed address", shown(repo), source.Name, found)
		}
		archive, err := r.fetch(ctx, address, digest, expectation)
		if err == nil {
			return archive, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (r *resolver) release(ctx context.Context, address *url.URL, source Source) (release, error) {
	text, err := r.download(ctx, address)
	if err != nil {
		return release{}, err
	}
	parsed, err := r.indexes.Get(address.String(), func() (*index, error) { return parseIndex(text) })
	if err != nil {
		return release{}, fmt.Errorf("%s: %w", shown(address), err)
	}
	return parsed.find(source.Name, source.Version, source.AppVersion)
}

// fetch returns an archive that has the digest, if one is given. The expectation
// is a format that says where the digest came from and what to do about it.
func (r *resolver) fetch(ctx context.Context, address *url.URL, digest, expectation string) ([]byte, error) {
	if archive := cacheIn(r.CacheDir).Get(digest); archive != nil {
		return archive, nil
	}
	archive, err := r.download(ctx, address)
	if err != nil {
		return nil, err
	}
	if got := data.Checksum(archive); digest != "" && got != digest {
		return nil, fmt.Errorf("%s has sha256:%s, but %s", shown(address), got, fmt.Sprintf(expectation, digest))
	}
	if err := cacheIn(r.CacheDir).Put(archive); err != nil {
		return nil, fmt.Errorf("caching %s: %w", shown(address), err)
	}
	return archive, nil
}
