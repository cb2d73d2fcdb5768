package kops

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

const unreadable = "what is still encrypted can no longer be read"

// An encryptionKey is one key of an EncryptionConfiguration, for one resource. A key that
// a KMS holds has no secret.
type encryptionKey struct{ resource, provider, name, secret string }

func encryptionKeys(config string) (keys []encryptionKey) {
	for _, entry := range objects(decodeSecret(config), "resources") {
		for _, resource := range texts(entry, "resources") {
			for _, provider := range objects(entry, "providers") {
				for _, kind := range []string{"aescbc", "aesgcm", "secretbox"} {
					for _, key := range objects(provider, kind, "keys") {
						keys = append(keys, encryptionKey{resource, kind, text(key, "name"), text(key, "secret")})
					}
				}
				if name := text(provider, "kms", "name"); name != "" {
					keys = append(keys, encryptionKey{resource: resource, provider: "kms", name: name})
				}
			}
		}
	}
	return keys
}

// losesKey reports whether the API server could no longer decrypt something after a
// change of its configuration. "*.apps" stands for a group's resources, and "*.*" for all.
func losesKey(before, after string) bool {
	kept := encryptionKeys(after)
	return slices.ContainsFunc(encryptionKeys(before), func(key encryptionKey) bool {
		_, group, _ := strings.Cut(key.resource, ".")
		return !slices.ContainsFunc([]string{key.resource, "*." + group, "*.*"}, func(resource string) bool {
			return slices.Contains(kept, encryptionKey{resource, key.provider, key.name, key.secret})
		})
	})
}

// checkEncryptionKeys refuses a key with which the API server would not start. kops does
// not look at them.
func checkEncryptionKeys(field nodes.Path, config string) error {
	for _, key := range encryptionKeys(config) {
		secret, err := base64.StdEncoding.DecodeString(key.secret)
		fits := len(secret) == 32 || key.provider != "secretbox" && (len(secret) == 16 || len(secret) == 24)
		if key.provider != "kms" && (err != nil || !fits) {
			return nodes.Refuse(field, "the API server would not start with one of its %s keys; "+
				"make each secret with `head -c 32 /dev/urandom | base64`", key.provider)
		}
	}
	return nil
}
