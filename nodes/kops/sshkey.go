package kops

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

func (t *patch) readSSHKey(dir, key string) error {
	field := nodes.Path{"sshPublicKey"}
	if key != "" && !isPublicKey(key) {
		if strings.Contains(key, "PRIVATE KEY") {
			return nodes.Refuse(field, "this is a private key; give the public one")
		}
		content, err := os.ReadFile(localfs.ResolveHome(dir, key))
		if err != nil {
			return nodes.Refuse(field,
				"this is neither an SSH public key nor a file that can be read: %v", errors.Unwrap(err))
		}
		if !isPublicKey(string(content)) {
			return nodes.Refuse(field, "%s does not hold exactly one SSH public key; name a .pub file", key)
		}
		key = string(content)
	}
	t.sshKey = cmp.Or(strings.TrimSpace(key), t.sshKey)
	return nil
}

func isPublicKey(key string) bool {
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	return err == nil && !strings.Contains(strings.TrimSpace(key), "\n")
}

// sameSSHKeys ignores comments, as kops's fingerprints do.
func sameSSHKeys(a, b []string) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool { return fingerprint(x) == fingerprint(y) })
}

func fingerprint(key string) string {
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil {
		return key
	}
	return ssh.FingerprintSHA256(parsed)
}

func fingerprints(keys []string) string {
	var all []string
	for _, key := range keys {
		all = append(all, fingerprint(key))
	}
	return strings.Join(all, ", ")
}
