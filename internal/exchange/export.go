package exchange

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// An Export is what a producer has published.
type Export struct {
	Values map[string]any `json:"values"`
	Secret []nodes.Path   `json:"secret,omitempty"`
	// Editions has one for each of Values.
	Editions map[string]Edition `json:"editions"`
	// Encryption is what the store demands of each write, a reader's too.
	Encryption graph.ServerSideEncryption `json:"serverSideEncryption,omitzero"`
}

// An Edition says when a value last changed, and why.
type Edition struct {
	// Time tells one edition from the next without showing the value.
	Time time.Time `json:"time"`
	// Run is the producer's, as in "revision 7, commit 1a2b3c4".
	Run string `json:"run,omitempty"`
	// Because is a trail of causes: "vpc.outputs.id ← vpc: cidr changed".
	Because string `json:"because,omitempty"`
}

// Marked returns the values with their marks.
func (e *Export) Marked() nodes.Values { return nodes.Values{Data: e.Values, Secret: e.Secret} }

func (p Place) exportFile() string {
	return state.ExportsDir + "/" + state.SafeName(p.Export) + ".json"
}

// Location is the export's path or URL. Two addresses of one export give the same.
func (p Place) Location() string { return p.area.Locate(p.exportFile()) }

// Read returns nil if the store says that there is no such export.
func (p Place) Read(ctx context.Context) (*Export, error) {
	export := &Export{}
	switch err := p.read(ctx, p.exportFile(), export); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return export, nil
}

// Publish replaces the export, atomically.
func (p Place) Publish(ctx context.Context, export *Export) error {
	return p.write(ctx, p.exportFile(), export, export.Encryption)
}

// Remove deletes the export. Registrations stay until their readers withdraw them.
func (p Place) Remove(ctx context.Context) error { return p.area.Remove(ctx, p.exportFile()) }

// MovedTo says where the producer's state has been moved from this place, if it has.
func (p Place) MovedTo(ctx context.Context) string { return p.area.MovedTo(ctx) }

// NameOf returns the name of the export that a node's inputs declare.
func NameOf(node string, inputs nodes.Values) string {
	name, _ := inputs.Data["name"].(string)
	return cmp.Or(name, node)
}
