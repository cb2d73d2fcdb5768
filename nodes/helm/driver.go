// Package helm implements the kind "helm": a release, made by Helm's own SDK.
package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	memoVersion = 1
	// fieldManager is the helm command's, so that either can take over from the other.
	fieldManager = "helm"
)

// configureSDK sets what the SDK keeps process-wide. It logs values, which may
// be secret, to the default logger.
var configureSDK = sync.OnceFunc(func() {
	helmkube.ManagedFieldsManager = fieldManager
	slog.SetDefault(slog.New(slog.DiscardHandler))
})

type driver struct {
	pool   *kube.Pool
	charts *fetcher
}

// New returns the driver, which reaches clusters through the pool.
func New(pool *kube.Pool) nodes.Driver {
	configureSDK()
	return driver{pool, &fetcher{}}
}

type memo struct {
	Version   int           `json:"version"`
	Cluster   kube.Identity `json:"cluster"`
	Name      string        `json:"name"`
	Namespace string        `json:"namespace"`
	Pin       pin           `json:"pin,omitzero"`
	// Applied is the digest of the chart and values last applied.
	Applied string `json:"applied,omitempty"`
	// Objects include those of failed revisions, of which Helm loses track.
	Objects []objects.Entry `json:"objects"`
}

func readMemo(req *nodes.Request) (m memo, err error) {
	err = data.ReadMemo(req, memoVersion, &m)
	return m, err
}

func (d driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	declaration := nodes.Declaration{
		Outputs: []string{"chart", kube.Field, "name", "namespace", objects.Output, "revision"},
		Within:  kube.Field,
	}
	errs := []error{kube.Validate(req), kube.ValidateNamespace(req)}
	if req.Inputs.IsKnown("name") {
		recorded, _ := readMemo(req) // Plan reports a record that cannot be read.
		name, namespace, err := releaseName(req, recorded)
		if errs = append(errs, err); err == nil && req.Inputs.IsKnown("namespace") {
			declaration.Claims = []string{kube.Claim(claimKind, namespace, name)}
		}
	}
	if req.Inputs.IsKnown("chart") {
		var err error
		declaration.Digest, err = validateChart(req)
		errs = append(errs, err)
	}
	return declaration, errors.Join(errs...)
}

// validateChart checks a local chart, and the values against its schema.
func validateChart(req *nodes.Request) (digest string, err error) {
	from, err := parseSource(req)
	if err != nil || from.Path == "" {
		return "", err
	}
	files, err := loadLocal(req.Dir, from.Path)
	if err != nil {
		return "", err
	}
	if req.Inputs.IsKnown("values") {
		err = files.checkValues(valuesOf(req))
	}
	return files.digest(), err
}

func (d driver) Await(ctx context.Context, req *nodes.Request, plan *nodes.Plan) (nodes.Values, error) {
	if plan == nil {
		return d.probe(ctx, req)
	}
	w, _ := plan.Private.(*work)
	values, err := w.site(req).set().Await(ctx, w.after.Objects)
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req, w.after, w.chart.metadata, w.revision), nil
}

func (d driver) probe(ctx context.Context, req *nodes.Request) (nodes.Values, error) {
	s, recorded, err := d.openRecorded(ctx, req)
	if err != nil {
		return nodes.Values{}, err
	}
	var past history
	if s != nil {
		if past, err = s.history(); err != nil {
			return nodes.Values{}, err
		}
	}
	last := past.last()
	if last == nil {
		return nodes.Values{}, errors.New("the release is not installed")
	}
	if !past.isDeployed() {
		return nodes.Values{}, fmt.Errorf("revision %d is %s: %s", last.Version, last.Info.Status, last.Info.Description)
	}
	live, err := s.storedObjects(last)
	if err != nil {
		return nodes.Values{}, err
	}
	values, err := s.set().Probe(ctx, entriesOf(live, recorded.Objects))
	if err != nil {
		return nodes.Values{}, err
	}
	return outputs(values, req, recorded, last.Chart.Metadata, last.Version), nil
}

// openRecorded returns no site if nothing is recorded, or its cluster is gone.
func (d driver) openRecorded(ctx context.Context, req *nodes.Request) (*site, memo, error) {
	recorded, err := readMemo(req)
	if err != nil || recorded.Version == 0 {
		return nil, recorded, err
	}
	cluster, gone, err := d.pool.OpenRecorded(ctx, req, recorded.Cluster)
	if err != nil || gone {
		return nil, recorded, err
	}
	return &site{cluster, req, recorded.Name, recorded.Namespace}, recorded, nil
}

// entriesOf records objects, with the secret fields that known gives them.
func entriesOf(all []*objects.Object, known []objects.Entry) []objects.Entry {
	entries := make([]objects.Entry, len(all))
	for i, object := range all {
		entries[i] = object.Entry()
		if j := slices.IndexFunc(known, func(e objects.Entry) bool { return e.Claim() == entries[i].Claim() }); j >= 0 {
			entries[i].Secret = known[j].Secret
		}
	}
	return entries
}

func outputs(values nodes.Values, req *nodes.Request, m memo, metadata *chart.Metadata, revision int) nodes.Values {
	values.Data["name"], values.Data["namespace"] = m.Name, m.Namespace
	values.Data["revision"] = json.Number(strconv.Itoa(revision))
	values.Data["chart"] = map[string]any{"name": metadata.Name, "version": metadata.Version, "appVersion": metadata.AppVersion}
	return kube.WithClusterOutput(values, req)
}

// Close drops the pool's connections.
func (d driver) Close() error { return d.pool.Close() }
