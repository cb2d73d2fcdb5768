package tf

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

// Preflight refuses a tool that is too old for the place where the state is to be
// kept. It is as nodes.Preflighter has it. Plan finds the same for itself.
func (m *Module) Preflight(ctx context.Context) error {
	if m.Request.Storage.Bucket == "" || !m.known("binary") {
		return nil
	}
	// An upstream node may yet install a tool that is missing.
	t, missing := findTool(m)
	if missing != nil || !m.knowsBackend(m.Source.config(t)) {
		return nil
	}
	if where, err := locate(m, m.Source.config(t)); err != nil || !where.inS3Store() {
		return nil
	}
	pins := findVersionFiles(m)
	version, err := m.shared().versions.Get(data.Digest([]any{t.path, pins}), func() (string, error) { return askVersion(ctx, m, t, pins) })
	if parsed, invalid := semver.NewVersion(version); err == nil && invalid == nil && parsed.LessThan(semver.MustParse("1.10.0-0")) {
		return refuseOldForS3(m, t.String()+" "+version)
	}
	return err
}

func askVersion(ctx context.Context, m *Module, t tool, pins versionFiles) (string, error) {
	dir, err := os.MkdirTemp("", "orchestrate-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	env := environment(m)
	if err := pins.write(dir, env); err != nil {
		return "", err
	}
	var printed strings.Builder
	err = proc.Run(ctx, proc.Command{Path: t.path, Args: []string{"version", "-json"}, Dir: dir, Env: environ(env, dir), Stdout: &printed})
	if err != nil {
		return "", fmt.Errorf("%s version: %w", t, err)
	}
	var answer struct {
		Version string `json:"terraform_version"`
	}
	_ = json.Unmarshal([]byte(printed.String()), &answer) // A version that cannot be read is left to Plan.
	return answer.Version, nil
}

// environ lists the variables of a program that runs in dir.
func environ(env map[string]string, dir string) []string {
	list := []string{"PWD=" + dir}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name != "PWD" {
			list = append(list, name+"="+env[name])
		}
	}
	return list
}

func refuseOldForS3(m *Module, program string) error {
	return nodes.Refuse(m.field("binary"), "%s cannot lock a state on S3 without DynamoDB, which came in 1.10; "+
		"use a later release, give the node a backend of its own, or keep the environment's state local", program)
}
