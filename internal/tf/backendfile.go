package tf

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// The backend file is where init repeats the backend's settings, credentials
// included. If some are secret, it is whole only during an operation. In between
// it is redacted, and the whole is kept sealed
// under the settings themselves, which spares an init in every run.
const sealedBackendFile = ".terraform/orchestrate-backend"

func backendFile(dir string) string { return filepath.Join(dir, ".terraform", stateName) }

// A settingFilter picks top-level settings of a backend. Nil picks none.
type settingFilter func(name string) bool

func (f settingFilter) has(name string) bool { return f != nil && f(name) }

// secretSettings picks those that the node or, in OpenTofu, a variable gives a
// secret. Of a block in a secret file, that is all but those which locate the state.
// It returns nil if there are none.
func secretSettings(s scope) settingFilter {
	m, block := s.module, s.config.backend
	if block == nil {
		return nil
	}
	fromVariable := slices.ContainsFunc(block.references, s.isSecret)
	inSecretFile := m.Source.generated.files[block.at.Filename].secret
	if !fromVariable && !inSecretFile && !m.secret(m.backendField()...) {
		return nil
	}
	return func(name string) bool {
		if _, given := m.backendSettings()[name]; given {
			return m.secret(m.backendField(name)...)
		}
		if inSecretFile {
			required, optional := locatingSettings(block.kind)
			return !slices.Contains(append(required, optional...), name) || mayHoldPassword(name, block.settings[name])
		}
		_, isConstant := block.settings[name]
		return fromVariable && !isConstant
	}
}

// readBackendFile returns the file and the settings in it, which are nil unless
// it is for the module's own backend.
func readBackendFile(b *backend) (whole, settings map[string]any) {
	text, err := os.ReadFile(backendFile(b.copy.dir))
	if err != nil || data.Unmarshal(text, &whole) != nil || b.config.backend == nil {
		return nil, nil
	}
	if saved, _ := whole["backend"].(map[string]any); saved["type"] == b.config.backend.kind {
		settings, _ = saved["config"].(map[string]any)
	}
	return whole, settings
}

// redactedBackendFile returns the file without secrets, and names those it had.
func redactedBackendFile(b *backend) (text []byte, names []string) {
	if b.secrets == nil {
		return nil, nil
	}
	whole, settings := readBackendFile(b)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name] != nil && b.secrets.has(name) {
			settings[name], names = nil, append(names, name)
		}
	}
	if settings == nil {
		return nil, nil
	}
	return []byte(data.Text(whole)), names
}

func redactBackendFile(b *backend) {
	if b.secrets == nil {
		return
	}
	text, names := redactedBackendFile(b)
	if text == nil || len(names) > 0 && os.WriteFile(backendFile(b.copy.dir), text, 0o600) != nil {
		_ = forgetInit(b.copy.dir) // Nothing more could be done about a failure.
	}
}

func backendSealKey(b *backend) string {
	secrets := map[string]any{}
	for name := range b.config.variables {
		if len(b.config.backend.references) > 0 && secretVariable(b.module, name) {
			secrets[name] = []any{b.module.Vars[name], b.module.Env["TF_VAR_"+name]}
		}
	}
	return data.Digest([]any{b.module.backendSettings(), secrets, b.config.backend.text})
}

func sealBackendFile(b *backend) error {
	if b.secrets == nil {
		return nil
	}
	text, err := os.ReadFile(backendFile(b.copy.dir))
	if err == nil {
		text, err = seal(text, backendSealKey(b))
	}
	if err != nil {
		return err
	}
	b.unsealed = true
	return localfs.Write(filepath.Join(b.copy.dir, sealedBackendFile), text)
}

// unsealBackendFile reports whether the file is now whole, so that no init is needed.
func unsealBackendFile(b *backend) bool {
	sealed := filepath.Join(b.copy.dir, sealedBackendFile)
	if b.secrets == nil {
		return !localfs.Exists(sealed)
	}
	if !b.unsealed {
		text, err := os.ReadFile(sealed)
		if err == nil {
			text, err = unseal(text, backendSealKey(b))
		}
		b.unsealed = err == nil && os.WriteFile(backendFile(b.copy.dir), text, 0o600) == nil
	}
	return b.unsealed
}
