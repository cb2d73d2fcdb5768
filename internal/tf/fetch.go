package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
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
	t, err := findTool(m)
	if err != nil {
		return nil, "", err
	}
	env := environment(m)
	if m.secret("source") {
		if address, err = moveCredentials(address, env); err != nil {
			return nil, "", err
		}
	}
	c, err := lockCopy(ctx, m.Request, "", forDownloading)
	if err != nil {
		return nil, "", err
	}
	defer c.close()
	dir := c.private("caller")
	if err := findVersionFiles(m).write(c.top, env); err != nil {
		return nil, "", err
	}

	call := map[string]string{"source": address}
	if constraint != "" {
		call["version"] = constraint
	}
	caller := data.Text(map[string]any{"module": map[string]any{"module": call}})
	if err := localfs.Write(filepath.Join(dir, "main.tf.json"), []byte(caller)); err != nil {
		return nil, "", err
	}
	m.Request.Progress("downloading the module")
	var printed strings.Builder
	failed := get(ctx, t, dir, env, io.MultiWriter(&printed, m.Request.Log))
	// The call lacks the module's required variables, so the tool may well fail,
	// and then writes no modules.json. It does say when the download is whole.
	where := installedIn.FindStringSubmatch(printed.String())
	if where == nil || ctx.Err() != nil {
		cause := cmp.Or(ctx.Err(), failed, errors.New("the tool did not say where it put it"))
		return nil, "", fmt.Errorf("downloading the module: %w", cause)
	}
	if chosen := chosenVersion.FindStringSubmatch(printed.String()); chosen != nil {
		version = chosen[1]
	}
	source, err = ReadSource(filepath.Join(dir, where[1]))
	if err != nil {
		return nil, "", fmt.Errorf("reading the downloaded module: %w", err)
	}
	source.dir = ""
	return source, version, nil
}

func get(ctx context.Context, t tool, dir string, env map[string]string, stdout io.Writer) error {
	client, err := tfexec.NewTerraform(dir, t.path)
	if err != nil {
		return err
	}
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
