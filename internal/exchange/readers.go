package exchange

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/state"
	"github.com/orchestrate/orchestrate/nodes"
)

// A Reader is one import node's registration.
type Reader struct {
	Environment string `json:"environment"`
	Node        string `json:"node"`
	// Uses are the paths of the values that the environment refers to.
	Uses []nodes.Path `json:"uses"`
	// Unreadable is set for a registration that is damaged or newer. It is taken to use everything.
	Unreadable error `json:"-"`
}

// NewKey returns the name for a registration. where tells apart environments of one name.
func NewKey(environment, where, nodeID string) string {
	return state.SafeName(environment) + "-" + data.Digest([]string{where, nodeID})[:12]
}

func (p Place) readersDir() string { return state.ReadersDir + "/" + state.SafeName(p.Export) }

func (p Place) readerFile(key string) string { return p.readersDir() + "/" + key + ".json" }

// Readers returns every registration.
func (p Place) Readers(ctx context.Context) (readers []Reader, err error) {
	names, err := p.area.List(ctx, p.readersDir())
	if err != nil {
		return nil, fmt.Errorf("listing the readers in %s: %w", p.area.Locate(p.readersDir()), err)
	}
	for _, name := range names {
		key, isRegistration := strings.CutSuffix(name, ".json")
		if !isRegistration {
			continue
		}
		reader, err := p.Reader(ctx, key)
		if err != nil {
			return nil, err
		}
		if reader != nil {
			readers = append(readers, *reader)
		}
	}
	return readers, nil
}

// Reader returns one registration, or nil.
func (p Place) Reader(ctx context.Context, key string) (*Reader, error) {
	reader := &Reader{}
	err := p.read(ctx, p.readerFile(key), reader)
	if _, unreadable := errors.AsType[*UnreadableError](err); unreadable {
		environment := key[:max(strings.LastIndex(key, "-"), 0)]
		if environment == "" {
			environment = key
		}
		return &Reader{Environment: environment, Uses: []nodes.Path{{}}, Unreadable: err}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return reader, err
}

// Register stores a registration.
func (p Place) Register(ctx context.Context, key string, reader Reader, encryption graph.ServerSideEncryption) error {
	return p.write(ctx, p.readerFile(key), reader, encryption)
}

// Withdraw deletes a registration, if it is there.
func (p Place) Withdraw(ctx context.Context, key string) error {
	return p.area.Remove(ctx, p.readerFile(key))
}
