package tf

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/orchestrate/orchestrate/internal/localfs"
)

// A version manager puts a shim on PATH, which finds the pinned version by walking
// up from its working directory. That is the working copy, so what is pinned above
// the user's directory is repeated above the copy.

const asdfFile, miseFile = ".tool-versions", "mise.toml"

// wholeVersionFiles are those of tfenv, tofuenv, tenv and tfswitch. The nearest counts.
func wholeVersionFiles() []string {
	return []string{".terraform-version", ".opentofu-version", ".tfswitchrc"}
}

// miseFiles are one directory's, the strongest first.
func miseFiles() []string {
	return []string{
		".mise.local.toml", "mise.local.toml", ".mise.toml", miseFile,
		".mise/config.toml", "mise/config.toml", ".config/mise.toml", ".config/mise/config.toml",
	}
}

// versionFiles holds the files to write, by name.
type versionFiles map[string][]byte

// findVersionFiles looks from the module's directory, or else the environment's.
// For asdf and mise, the nearest file that names a tool counts for that tool.
func findVersionFiles(m *Module) versionFiles {
	files, asdf, mise := versionFiles{}, map[string][]string{}, map[string][]string{}
	usesMise := false
	for dir := cmp.Or(m.Dir, m.Request.Dir); dir != ""; dir = strings.TrimSuffix(filepath.Dir(dir), "/") {
		for _, name := range wholeVersionFiles() {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil && files[name] == nil {
				files[name] = text
			}
		}
		for _, name := range miseFiles() {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				usesMise = true
				addMissing(mise, miseTools(text))
			}
		}
		if text, err := os.ReadFile(filepath.Join(dir, asdfFile)); err == nil {
			addMissing(asdf, asdfTools(text))
			addMissing(mise, asdfTools(text))
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(asdf)) {
		files[asdfFile] = append(files[asdfFile], tool+" "+strings.Join(asdf[tool], " ")+"\n"...)
	}
	if usesMise {
		files[miseFile], _ = toml.Marshal(map[string]any{"tools": mise}) // Strings always encode.
	}
	return files
}

func addMissing(to, from map[string][]string) {
	for tool, versions := range from {
		if to[tool] == nil {
			to[tool] = versions
		}
	}
}

func asdfTools(text []byte) map[string][]string {
	tools := map[string][]string{}
	for line := range strings.Lines(withoutBOM(text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 {
			tools[words[0]] = words[1:]
		}
	}
	return tools
}

func withoutBOM(text []byte) string { return string(bytes.TrimPrefix(text, []byte("\ufeff"))) }

// miseTools keeps only versions. The rest of such a file can run commands, and mise
// has trusted it only where it is.
func miseTools(text []byte) map[string][]string {
	var parsed struct{ Tools map[string]any }
	_ = toml.Unmarshal([]byte(withoutBOM(text)), &parsed) // mise itself reports a broken file.
	tools := map[string][]string{}
	for tool, given := range parsed.Tools {
		list, isList := given.([]any)
		if !isList {
			list = []any{given}
		}
		for _, each := range list {
			if options, ok := each.(map[string]any); ok {
				each = options["version"]
			}
			if version, ok := each.(string); ok && !strings.Contains(version, "{") {
				tools[tool] = append(tools[tool], version)
			}
		}
	}
	return tools
}

// write puts the files in dir, and has mise trust ours.
func (v versionFiles) write(dir string, env map[string]string) error {
	for _, name := range append(wholeVersionFiles(), asdfFile, miseFile) {
		err := localfs.Remove(filepath.Join(dir, name))
		if text, pinned := v[name]; pinned && err == nil {
			err = localfs.Write(filepath.Join(dir, name), text)
		}
		if err != nil {
			return err
		}
	}
	if v[miseFile] != nil {
		const trusted = "MISE_TRUSTED_CONFIG_PATHS"
		env[trusted] = strings.TrimPrefix(env[trusted]+":"+filepath.Join(dir, miseFile), ":")
	}
	return nil
}
