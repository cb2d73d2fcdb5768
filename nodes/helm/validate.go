package helm

import (
	"context"
	"errors"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

// Validate checks the names, and a local chart.
func (d driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{
		Outputs: []string{"chart", kube.Field, "name", "namespace", objects.Output, "revision"},
		Within:  kube.Field, Reruns: true,
	}
	errs := []error{kube.Validate(req), kube.ValidateNamespace(req), objects.ValidateIgnore(req)}
	if req.Inputs.IsKnown("name") {
		recorded, _ := d.Read(req) // Plan reports a record that cannot be read.
		name, namespace, err := releaseName(req, recorded)
		if errs = append(errs, err); err == nil && req.Inputs.IsKnown("namespace") {
			declaration.Claims = []string{kube.Claim(claimKind, namespace, name)}
		}
	}
	values, err := readLayers(req)
	if errs = append(errs, err); req.Inputs.IsKnown("chart") {
		complete := err == nil && req.Inputs.IsKnown(valuesField) && req.Inputs.IsKnown(filesField)
		errs = append(errs, validateChart(req, values, complete, &declaration))
	}
	if paths, files := values.files(req); len(files) > 0 {
		declaration.Files = append(declaration.Files, paths...)
		declaration.Digest = data.Digest([]any{declaration.Digest, files})
	}
	return declaration, errors.Join(errs...)
}

// validateChart checks a local chart, and complete values against its schema.
func validateChart(req *nodes.Request, values layers, complete bool, declaration *nodes.Declaration) error {
	from, err := parseSource(req)
	if err != nil || from.Path == "" {
		return err
	}
	files, err := loadLocal(req.SourceRoot(), from.Path)
	if err != nil {
		return err
	}
	if complete && len(files.missing) == 0 {
		err = files.checkValues(values)
	}
	declaration.Digest, declaration.Files = files.digest(), files.paths
	return err
}
