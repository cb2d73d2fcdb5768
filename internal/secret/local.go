package secret

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

func isLocal(s graph.Secret) bool {
	return s.Exec == nil && s.SOPS == nil && s.SecretsManager == nil && s.SSM == nil
}

// ReadLocal reads a variable, or a file, which loses its final newline if it is text.
// A relative path starts at dir. The caller adds the secret's name and position to an error.
func ReadLocal(dir string, s graph.Secret) (string, error) {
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
	}
	path := localfs.Resolve(dir, s.File)
	content, err := localfs.ReadFile(path, maxSize)
	value := withoutNewline(string(content))
	if err == nil && value == "" {
		err = fmt.Errorf("file %s is empty", path)
	}
	return value, err
}

// Files returns the absolute names of the files that hold an environment's secrets
// and its state's keys in the clear.
func Files(env *graph.Env) (names []string) {
	sources := []*graph.Secret{env.State.Encryption.Identity, env.State.Encryption.Passphrase}
	for _, source := range env.Secrets {
		sources = append(sources, &source)
	}
	for _, source := range sources {
		if source != nil && source.File != "" {
			names = append(names, localfs.Resolve(env.Dir, source.File))
		}
	}
	return names
}

func withoutNewline(value string) string {
	// In a key store or a keytab, a last byte that looks like a newline is data.
	if line, cut := strings.CutSuffix(value, "\n"); cut && utf8.ValidString(value) && !strings.ContainsRune(value, 0) {
		return strings.TrimSuffix(line, "\r")
	}
	return value
}
