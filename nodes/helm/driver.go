// Package helm implements the kind "helm": a release, made by Helm's own SDK.
//
// A release is a history of revisions, which Helm stores in the cluster. A revision
// has a manifest, whose objects are the release's, and hooks, which are objects that
// Helm creates at an event such as pre-upgrade and by default deletes first. The
// inventory, in the memo, lists the objects of every manifest that may still have some.
// A rendering is what a chart's templates give for some values. A pin is the version
// and digest that a remote chart resolved to.
//
// Helm decides for itself what to delete, whoever owns it by then. So the SDK gets a
// guard in place of its client, which writes the manifest's objects as they were planned,
// and lets through only the deletions that the plan showed. Say a
// chart has the hook "PersistentVolumeClaim data" at pre-upgrade:
//
//	the claim                 the plan shows           the guard
//	is missing                the hook                 lets Helm create it
//	exists                    a destructive recreate   lets Helm delete it
//	is marked keep            the hook                 has Helm update it in place
//	appears after the plan    the hook                 fails the revision
package helm

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/kube/kind"
	"github.com/orchestrate/orchestrate/internal/kube/objects"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	// memoVersion 2 added what version 1 reads as not known: the pins of dependencies,
	// the runs of Jobs, what hooks patched, and the healthy revision.
	memoVersion = 2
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
	kind.Base[memo]
	charts *fetcher
}

// New returns the driver, which reaches clusters through the pool.
func New(pool *kube.Pool) nodes.Driver {
	configureSDK()
	pinned := func(recorded memo) memo { return memo{pins: recorded.pins} }
	return driver{kind.Base[memo]{Pool: pool, Version: memoVersion, Pins: pinned}, &fetcher{}}
}

type memo struct {
	kind.Header
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	pins
	// Applied is the digest of the chart and values last applied.
	Applied string `json:"applied,omitempty"`
	// Objects is the inventory. It includes those of failed revisions, of which Helm loses track.
	Objects []objects.Entry `json:"objects"`
	// Patched is the revision whose hooks' patches the inventory has, and Healthy the last
	// one that was seen to be so.
	Patched int `json:"patched,omitempty"`
	Healthy int `json:"healthy,omitempty"`
}

// entriesOf records objects, with the secret fields and the runs that known gives them.
func entriesOf(all []*objects.Object, known []objects.Entry) []objects.Entry {
	entries := make([]objects.Entry, len(all))
	for i, object := range all {
		entries[i] = object.Entry()
		if j := slices.IndexFunc(known, func(e objects.Entry) bool { return e.Claim() == entries[i].Claim() }); j >= 0 {
			entries[i].Secret, entries[i].Run = known[j].Secret, known[j].Run
		}
	}
	return entries
}

func outputs(values nodes.Values, req *nodes.Request, m memo, metadata *chart.Metadata, revision int) nodes.Values {
	values.Data["name"], values.Data["namespace"] = m.Name, m.Namespace
	values.Data["revision"] = json.Number(strconv.Itoa(revision))
	values.Data["chart"] = map[string]any{
		"name": metadata.Name, "version": metadata.Version, "appVersion": metadata.AppVersion,
	}
	return kube.WithClusterOutput(values, req)
}
