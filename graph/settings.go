package graph

import (
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// readIdentity reads what locates the state.
func (l *loader) readIdentity() {
	if !l.cue.Has("name") {
		l.cue.Reportf(nil, `the environment has no name; add name: "staging" at the top level`)
	} else if l.cue.Decode(&l.env.Name, "name") && strings.TrimSpace(l.env.Name) == "" {
		l.cue.Reportf(nodes.Path{"name"}, "name is empty")
	}
	if !l.cue.Decode(&l.env.State, "state") {
		return
	}
	switch at, asked := (nodes.Path{"state", "serverSideEncryption"}), l.env.State.ServerSideEncryption; {
	case asked.Algorithm != "" && l.env.State.URL == "":
		l.cue.Reportf(at, "%s is for state on S3; set state.url, or use state.encryption", at)
	case asked.KMSKeyID != "" && asked.Algorithm != "aws:kms":
		l.cue.Reportf(append(at, "kmsKeyID"), `kmsKeyID needs algorithm: "aws:kms"`)
	}
	encryption := l.env.State.Encryption
	for key, secret := range map[string]*Secret{"identity": encryption.Identity, "passphrase": encryption.Passphrase} {
		if secret != nil {
			l.checkSecret(nodes.Path{"state", "encryption", key}, secret)
		}
	}
}

func (l *loader) readSettings() {
	l.env.Groups, l.env.Secrets = map[string]Group{}, map[string]Secret{}
	l.cue.Decode(&struct{}{}, "orchestrate")
	l.hasGroups = l.cue.Decode(&l.env.Groups, "groups") || !l.cue.Has("groups")
	for _, name := range l.cue.Secrets() {
		var secret Secret
		l.cue.Decode(&secret.Env, "secrets", name, "env")
		l.cue.Decode(&secret.File, "secrets", name, "file")
		if !l.cue.HasProblem("secrets", name) {
			l.checkSecret(nodes.Path{"secrets", name}, &secret)
		}
		l.env.Secrets[name] = secret
	}
}

func (l *loader) checkSecret(path nodes.Path, secret *Secret) {
	secret.Pos = Position(l.cue.Position(path))
	if (secret.Env == "") == (secret.File == "") {
		l.cue.Reportf(path, "%s needs exactly one of env and file", path)
	}
}
