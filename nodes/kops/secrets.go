package kops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// These are the secrets that kops takes from its user.
const (
	encryptionConfig = "encryptionconfig"
	dockerConfig     = "dockerconfig"
	ciliumPassword   = "ciliumpassword"
)

// readSecrets takes each value for the secret itself if it is a YAML or JSON object,
// and otherwise for the path of a file. No message quotes it, since it may be neither.
func (t *patch) readSecrets(req *nodes.Request, in inputs) error {
	t.secrets = map[string]string{}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(in.Secrets)) {
		field := nodes.Path{"secrets", name}
		if !req.Inputs.IsKnown(field...) {
			continue
		}
		content, err := strings.TrimPrefix(in.Secrets[name], "\ufeff"), error(nil)
		inline := decodeSecret(content) != nil
		if !inline {
			content, err = readText(localfs.ResolveHome(req.Dir, content))
		}
		switch {
		case inline && !req.Inputs.IsSecret(field...):
			errs = append(errs, nodes.Refuse(field, "this text is not marked as secret, so plans and state would show it; "+
				"give the path of a file, or a value of the top-level secrets"))
		case err != nil:
			errs = append(errs, nodes.Refuse(field, "this is neither a YAML or JSON object nor a file that can be read: %v",
				errors.Unwrap(err)))
		case decodeSecret(content) == nil, name == dockerConfig && !json.Valid([]byte(content)):
			errs = append(errs, nodes.Refuse(field,
				"this is not what `kops create secret %s --filename` takes; its --help shows the format", name))
		default:
			t.secrets[name] = content
			errs = append(errs, checkEncryptionKeys(field, content))
		}
	}
	return errors.Join(errs...)
}

func readText(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	content, _ := io.ReadAll(data.Decoded(bytes.NewReader(raw))) // Bad UTF-16 is replaced, not refused.
	return string(content), nil
}

// decodeSecret returns nil for a text that is no object.
func decodeSecret(content string) object {
	var o object
	if yaml.Unmarshal([]byte(content), &o) != nil {
		return nil
	}
	return o
}

// switchFor returns the field for whose sake kops insists on a secret, if it is on.
func switchFor(secret string, cluster object) nodes.Path {
	cilium := child(cluster, "spec", "networking", "cilium")
	switch {
	case secret == encryptionConfig && at(cluster, "spec", "encryptionConfig") == true:
		return nodes.Path{"spec", "encryptionConfig"}
	case secret == ciliumPassword && cilium["enableEncryption"] == true && cilium["encryptionType"] != "wireguard":
		return nodes.Path{"spec", "networking", "cilium", "enableEncryption"}
	}
	return nil
}

// readSecret returns "" for a secret that the store lacks.
func (st store) readSecret(ctx context.Context, name string) (string, error) {
	out, err := st.run(ctx, "get secrets", name, "--output=plaintext")
	if failedWith(err, "no secrets found") {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}

// planSecrets finds the secrets to store, and returns a store to preview from. kops
// looks for secrets only in the real store, so in that one the fields are off whose
// secrets are not there yet.
func (p *planner) planSecrets(ctx context.Context, scratch store) (_ store, err error) {
	var off []nodes.Path
	for _, name := range []string{ciliumPassword, dockerConfig, encryptionConfig} {
		wanted, needs, stored := p.patch.secrets[name], switchFor(name, p.desired.cluster), ""
		if p.stored != nil && (wanted != "" || needs != nil) {
			if stored, err = p.store().readSecret(ctx, name); err != nil {
				return scratch, err
			}
		}
		if needs != nil && stored == "" {
			if off = append(off, needs); wanted == "" {
				return scratch, p.patch.refuse("", needs, "%s needs a secret that the store lacks; give it as secrets.%s", needs, name)
			}
		}
		if wanted != "" && !data.Equal(decodeSecret(wanted), decodeSecret(stored)) {
			p.planSecret(name, stored, wanted)
		}
	}
	if len(off) == 0 {
		return scratch, nil
	}
	m, err := scratch.mustRead(ctx)
	if err != nil {
		return scratch, err
	}
	for _, field := range off {
		// kops accepts Cilium's encryptionType only beside its switch.
		m.cluster = without(without(m.cluster, field...), data.Below(field[:len(field)-1], "encryptionType")...)
	}
	return p.scratchStore(m)
}

func (p *planner) planSecret(name, stored, wanted string) {
	change := nodes.Change{Path: "secrets." + name, Op: nodes.Modify, Secret: true, To: data.Checksum([]byte(wanted))}
	if stored == "" {
		change.Op = nodes.Add
	}
	const reason = "its machines read secrets."
	switch inUse := switchFor(name, p.desired.cluster) != nil; {
	case name == dockerConfig:
		p.expectRolls(forced, reason+name+" only as they start", func(r role) bool { return r != bastion })
	case name == encryptionConfig && inUse:
		p.expectRolls(promised, reason+name+" only as they start", role.upgradesFirst)
	case name == ciliumPassword && inUse:
		p.expectAddon("networking.cilium.io")
	}
	if name == encryptionConfig && losesKey(stored, wanted) {
		change.Destructive, change.Detail = true, "a resource loses a key, and "+unreadable
	}
	p.plan.Changes, p.changedSecrets = append(p.plan.Changes, change), append(p.changedSecrets, name)
}

func (a applier) storeSecrets(ctx context.Context) error {
	for _, name := range a.changedSecrets {
		a.progress("storing the secret %s", name)
		if err := a.store().runOnFile(ctx, a.patch.secrets[name], "create secret "+name, "--force"); err != nil {
			return err
		}
	}
	return nil
}
