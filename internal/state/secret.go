package state

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

const maxSecretSize = 1 << 20

// ReadSecret reads a variable, or a file, which loses its final newline if it is
// text. A relative path starts at dir. The caller adds the secret's name and position to an error.
func ReadSecret(dir string, s graph.Secret) (string, error) {
	switch {
	case s.Env != "":
		value, set := os.LookupEnv(s.Env)
		if !set {
			return "", fmt.Errorf("environment variable %s is not set", s.Env)
		}
		if value == "" {
			return "", fmt.Errorf("environment variable %s is empty", s.Env)
		}
		return value, nil
	case s.File == "":
		return "", errors.New("set either env or file")
	default:
		return readSecretFile(localfs.Resolve(dir, s.File))
	}
}

func readSecretFile(path string) (string, error) {
	content, err := readFile(path, maxSecretSize)
	if err != nil {
		return "", err
	}
	value := string(content)
	// In a key store or a keytab, a last byte that looks like a newline is data.
	if line, cut := strings.CutSuffix(value, "\n"); cut && utf8.ValidString(value) && !strings.ContainsRune(value, 0) {
		value = strings.TrimSuffix(line, "\r")
	}
	if value == "" {
		return "", fmt.Errorf("file %s is empty", path)
	}
	return value, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readLimited(file, path, info.Size(), limit)
}

// readLimited refuses an oversized file, unread if its stated size shows it.
func readLimited(r io.Reader, name string, size, limit int64) (content []byte, err error) {
	if size <= limit {
		content, err = io.ReadAll(io.LimitReader(r, limit+1))
	}
	if max(size, int64(len(content))) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return content, err
}
