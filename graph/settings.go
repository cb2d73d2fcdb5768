package graph

import (
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// readIdentity reads what locates the state, and says what is kept there.
func (l *loader) readIdentity() {
	if !l.cue.Has("name") {
		l.cue.Reportf(nil, `the environment has no name; add name: "staging" at the top level`)
	} else if l.cue.Decode(&l.env.Name, "name") && strings.TrimSpace(l.env.Name) == "" {
		l.cue.Reportf(nodes.Path{"name"}, "name is empty")
	}
	l.readHistory()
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
			l.checkSecret(nodes.Path{"state", "encryption", key}, secret, "env and file")
		}
	}
}

const defaultKeptRuns = 100

func (l *loader) readHistory() {
	var settings struct{ History struct{ Keep int } }
	settings.History.Keep = defaultKeptRuns
	l.cue.Decode(&settings, "orchestrate")
	l.env.KeptRuns = settings.History.Keep
}

func (l *loader) readSettings() {
	l.env.Groups, l.env.Secrets = map[string]Group{}, map[string]Secret{}
	l.hasGroups = l.cue.Decode(&l.env.Groups, "groups") || !l.cue.Has("groups")
	for _, name := range l.cue.Secrets() {
		l.env.Secrets[name] = l.readSecret(name)
	}
}
