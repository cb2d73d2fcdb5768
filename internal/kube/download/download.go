// Package download fetches Helm charts and KUDO packages over HTTP, and caches them.
//
// A digest is the SHA-256 of an archive in hexadecimal. A node pins the digest that
// it first resolved, and finds the archive again in a Cache by that alone.
package download

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A TooLargeError is the limit, in bytes, that some content passed.
type TooLargeError int64

func (e TooLargeError) Error() string {
	return fmt.Sprintf("it passes the limit of %d MiB", int64(e)>>20)
}

// Read reads at most limit bytes.
func Read(reader io.Reader, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(content)) > limit {
		return nil, TooLargeError(limit)
	}
	return content, err
}

// Get sends a request, and returns a body of at most limit bytes as it is stored.
func Get(client *http.Client, request *http.Request, limit int64) ([]byte, error) {
	// Some servers label a .tgz as gzip-encoded, and Go would then unzip it.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return Read(response.Body, limit)
}

// A Cache is a directory of archives, each named by its digest.
type Cache string

func (c Cache) path(digest string) string {
	return filepath.Join(string(c), filepath.Base(digest)+".tgz")
}

// Get returns nil if the archive is missing or damaged.
func (c Cache) Get(digest string) []byte {
	archive, err := os.ReadFile(c.path(digest))
	if err != nil || data.Checksum(archive) != digest {
		return nil
	}
	return archive
}

// Put stores an archive.
func (c Cache) Put(archive []byte) error {
	return localfs.Replace(c.path(data.Checksum(archive)), archive)
}
