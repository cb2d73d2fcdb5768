package kops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// generatedName is the file that kops generates. It names the rest, under data/.
const generatedName = "kubernetes.tf"

var dataReference = regexp.MustCompile(`\$\{path\.module\}/(data/[^"/]+)"`)

// generatedFiles lists, given kubernetes.tf, the files that kops made with it.
// It returns none for a file of that name that kops did not make.
func generatedFiles(main []byte) []string {
	if !bytes.HasPrefix(main, []byte("locals {")) || !bytes.Contains(main, []byte(`output "cluster_name"`)) {
		return nil
	}
	names := []string{generatedName}
	for _, m := range dataReference.FindAllSubmatch(main, -1) {
		names = append(names, string(m[1]))
	}
	return data.Union(names)
}

// readOverlay returns the user's own files. An overlay may also be the outDir,
// or a directory into which kops was run by hand, so generated files are left out.
func readOverlay(req *nodes.Request, in inputs) (*tf.Source, error) {
	if in.Overlay == "" {
		return (*tf.Source)(nil).Edit(nil), nil
	}
	source, err := tf.ReadSource(localfs.Resolve(req.SourceRoot(), in.Overlay), req.CacheDir)
	if err != nil {
		return nil, nodes.Refuse(nodes.Path{"overlay"}, "cannot read the overlay: %v", err)
	}
	main, exists := source.File(generatedName)
	stale := map[string][]byte{}
	for _, name := range generatedFiles(main) {
		stale[name] = nil
	}
	if exists && len(stale) == 0 {
		return nil, nodes.Refuse(nodes.Path{"overlay"},
			"%s has a %s, which is the name of the file that kops generates; rename it", in.Overlay, generatedName)
	}
	return source.Edit(stale), nil
}

func newModule(req *nodes.Request, in inputs, source *tf.Source) *tf.Module {
	m := &tf.Module{Source: source, Settings: in.Terraform.Settings, Request: req, Field: nodes.Path{"terraform"}}
	m.Env = in.Env
	if in.Overlay != "" {
		m.Dir = localfs.Resolve(req.Dir, in.Overlay)
	}
	return m
}

// validateOverlay checks the Terraform settings and adds what the overlay declares.
func validateOverlay(req *nodes.Request, in inputs, declaration *nodes.Declaration) error {
	if !req.Inputs.IsKnown("overlay") {
		declaration.Outputs = nil
		return nil
	}
	source, err := readOverlay(req, in)
	if err != nil {
		declaration.Outputs = nil
		return err
	}
	declared, err := newModule(req, in, source).Validate()
	errs := []error{err}
	for _, name := range declared.Outputs {
		if slices.Contains(accessOutputs(), name) || name == "manifest" {
			errs = append(errs,
				nodes.Refuse(nodes.Path{"overlay"}, "its output %q would hide the node's own; rename it", name))
		}
	}
	declaration.Outputs = data.Union(declaration.Outputs, declared.Outputs)
	declaration.Claims = append(declaration.Claims, declared.Claims...)
	declaration.Warnings = declared.Warnings
	if in.Overlay != "" {
		declaration.Files = slices.Concat(declaration.Files, declared.Files, []string{localfs.Resolve(req.SourceRoot(), in.Overlay)})
	}
	declaration.Digest = data.Digest([]string{declaration.Digest, declared.Digest})
	return errors.Join(errs...)
}

// loadOverlay returns the overlay, from the record if the file no longer has the node.
func (n *node) loadOverlay(ctx context.Context, recorded bool) (*tf.Source, error) {
	if !recorded {
		return readOverlay(n.req, n.in)
	}
	archive, err := n.req.Prior.Source(ctx)
	if err != nil {
		return nil, fmt.Errorf("loading the recorded overlay: %w", err)
	}
	if archive == nil {
		return (*tf.Source)(nil).Edit(nil), nil
	}
	return tf.Unpack(archive)
}

// readGenerated returns the files that kops made in dir, by name.
func readGenerated(dir string) (map[string][]byte, error) {
	main, err := os.ReadFile(filepath.Join(dir, generatedName))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range generatedFiles(main) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil {
			files[name] = append([]byte{}, content...)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s is not as kops writes it", generatedName)
	}
	return files, nil
}

// readOutDir returns the generated files that terraform.outDir holds now.
func (n *node) readOutDir() (map[string][]byte, error) {
	files, err := readGenerated(localfs.Resolve(n.req.Dir, n.in.Terraform.OutDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nodes.Refuse(nodes.Path{"terraform", "outDir"},
			"cannot keep the generated files in %s: %v; name another directory", n.in.Terraform.OutDir, err)
	}
	return files, nil
}

// writeOutDir replaces the generated files in terraform.outDir, and touches no other.
func (n *node) writeOutDir(files map[string][]byte) error {
	if n.in.Terraform.OutDir == "" {
		return nil
	}
	old, err := n.readOutDir()
	if err != nil {
		return err
	}
	dir := localfs.Resolve(n.req.Dir, n.in.Terraform.OutDir)
	for name := range old {
		if files[name] == nil {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if old[name] == nil || !bytes.Equal(old[name], files[name]) {
			if err := localfs.Replace(filepath.Join(dir, name), files[name]); err != nil {
				return err
			}
		}
	}
	return nil
}
