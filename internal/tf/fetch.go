package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/orchestrate/orchestrate/internal/data"
)

var (
	installedIn   = regexp.MustCompile(`(?m)^- module in (.+)$`)
	chosenVersion = regexp.MustCompile(`(?m)^Downloading \S+ (\S+) for module\.\.\.$`)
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
	if err := os.MkdirAll(m.Request.WorkDir, 0o700); err != nil {
		return nil, "", err
	}
	dir, err := os.MkdirTemp(m.Request.WorkDir, "fetch-")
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
	var report strings.Builder
	failed := m.get(ctx, t, dir, io.MultiWriter(&report, m.Request.Log))
	// The call lacks the module's required variables, so the tool may well fail,
	// and then writes no modules.json. It does say when the download is whole.
	where := installedIn.FindStringSubmatch(report.String())
	if where == nil || ctx.Err() != nil {
		return nil, "", fmt.Errorf("downloading the module: %w", cmp.Or(ctx.Err(), failed, errors.New("the tool did not say where it put it")))
	}
	if chosen := chosenVersion.FindStringSubmatch(report.String()); chosen != nil {
		version = chosen[1]
	}
	source, err = ReadSource(filepath.Join(dir, where[1]))
	if err != nil {
		return nil, "", fmt.Errorf("reading the downloaded module: %w", err)
	}
	source.dir = ""
	return source, version, nil
}

func (m *Module) get(ctx context.Context, t tool, dir string, stdout io.Writer) error {
	client, err := tfexec.NewTerraform(dir, t.path)
	if err != nil {
		return err
	}
	env := m.environment()
	env["GIT_TERMINAL_PROMPT"] = "0"
	if err := client.SetEnv(tfexec.CleanEnv(env)); err != nil {
		return err
	}
	client.SetStdout(stdout)
	err = client.Get(ctx)
	if err != nil {
		if _, reason, found := strings.Cut(quotedLine.ReplaceAllString(err.Error(), ""), "Error: "); found {
			return errors.New(strings.Join(strings.Fields(reason), " "))
		}
	}
	return err
}
