package tf

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/orchestrate/orchestrate/internal/data"
)

// Fetch downloads a module from any address that a module block takes, and
// returns it with the version that a registry chose. It does not use m.Source.
//
// `init -from-module` takes no version and drops the rest of a repository, so
// the module is fetched as the child of an otherwise empty one.
func (m *Module) Fetch(ctx context.Context, address, constraint string) (source *Source, version string, err error) {
	t, err := m.findTool()
	if err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(m.workDir(), 0o700); err != nil {
		return nil, "", err
	}
	dir, err := os.MkdirTemp(m.workDir(), "fetch-")
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	call := map[string]string{"source": address}
	if constraint != "" {
		call["version"] = constraint
	}
	caller := data.Text(map[string]any{"module": map[string]any{"module": call}})
	if err := os.WriteFile(filepath.Join(dir, "main.tf.json"), []byte(caller), 0o600); err != nil {
		return nil, "", err
	}
	m.Request.Progress("downloading the module")
	failed := m.get(ctx, t, dir)
	// What only a root module may hold is an error in a child, but by then the
	// download is complete and listed.
	where, version, err := fetched(dir)
	if err != nil || ctx.Err() != nil {
		if failed != nil {
			err = failed
		}
		return nil, "", fmt.Errorf("downloading the module: %w", errors.Join(err, ctx.Err()))
	}
	source, err = ReadSource(filepath.Join(dir, where))
	if err != nil {
		return nil, "", err
	}
	source.dir = ""
	return source, version, nil
}

func (m *Module) get(ctx context.Context, t tool, dir string) error {
	client, err := tfexec.NewTerraform(dir, t.path)
	if err != nil {
		return err
	}
	env := m.environment()
	env["GIT_TERMINAL_PROMPT"] = "0"
	if err := client.SetEnv(tfexec.CleanEnv(env)); err != nil {
		return err
	}
	client.SetStdout(m.Request.Log)
	if err := client.Get(ctx); err != nil {
		_, reason, found := strings.Cut(err.Error(), "Error: ")
		if found {
			return errors.New(strings.Join(strings.Fields(reason), " "))
		}
		return err
	}
	return nil
}

func fetched(dir string) (where, version string, err error) {
	text, err := os.ReadFile(filepath.Join(dir, ".terraform", "modules", "modules.json"))
	if err != nil {
		return "", "", err
	}
	var list struct {
		Modules []struct{ Key, Dir, Version string }
	}
	if err := json.Unmarshal(text, &list); err != nil {
		return "", "", err
	}
	for _, module := range list.Modules {
		if module.Key == "module" {
			return module.Dir, module.Version, nil
		}
	}
	return "", "", errors.New("the tool did not say where it put it")
}
