// Package exchange holds the files by which environments share values.
//
// A producer publishes an Export in its own area of the state store. A Reader is an import
// node of another environment, which registers beside it what it uses:
//
//	network/exports/shared.json          written by network, read by app
//	network/readers/shared/app-1a2b.json written by app, read by network
//
// Each file has one writer, which holds its own environment's lock. Neither is encrypted
// with the state's keys, since the other side does not have those.
package exchange

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/state"
)

const formatVersion = 1

// An Address names an export.
type Address struct {
	Environment string `json:"environment"`
	Export      string `json:"export"`
	// State is the environment's state URL, or its directory.
	State string `json:"state"`
	// Profile, if set, is the AWS profile that reaches the store.
	Profile string `json:"profile,omitempty"`
}

// String gives the address as plans show it: "network/shared".
func (a Address) String() string { return a.Environment + "/" + a.Export }

// IsRemote reports whether State is a URL.
func (a Address) IsRemote() bool { return strings.Contains(a.State, "://") }

// A Client opens each store once. The zero value is ready, and safe to share.
type Client struct {
	areas await.Once[string, *state.Area]
}

// A Place is where one export and its readers' registrations lie.
type Place struct {
	Address
	area *state.Area
}

// Open finds an export's place. A relative directory starts at dir.
func (c *Client) Open(ctx context.Context, dir string, address Address) (Place, error) {
	config := state.Config{Dir: dir, Name: address.Environment, Profile: address.Profile}
	if address.IsRemote() {
		config.State = graph.State{URL: address.State}
	} else {
		config.Dir = localfs.Resolve(dir, address.State)
	}
	key := data.Text([]string{config.Dir, config.Name, config.Profile, config.State.URL})
	area, err := c.areas.Get(key, func() (*state.Area, error) { return state.OpenArea(ctx, config) })
	return Place{address, area}, err
}

// An envelope is a whole file.
type envelope struct {
	Version int `json:"version"`
	// Sum covers the meaning of Data, and not its layout.
	Sum  string `json:"sha256"`
	Data any    `json:"data"`
}

func seal(content any) ([]byte, error) {
	plain, err := data.Plain(content)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(envelope{formatVersion, data.Digest(plain), plain}, "", "  ")
	return append(text, '\n'), err
}

// An UnreadableError is for a file that is damaged or, if Newer is set, has that format version.
type UnreadableError struct {
	Where string
	Newer int
}

func (e *UnreadableError) Error() string {
	if e.Newer > 0 {
		return fmt.Sprintf("%s has format version %d, which is newer than the %d that this release reads; upgrade orchestrate",
			e.Where, e.Newer, formatVersion)
	}
	return e.Where + " is damaged: it is cut short, or fails its checksum"
}

func (p Place) read(ctx context.Context, name string, into any) error {
	text, err := p.area.Get(ctx, name)
	if err != nil {
		return err
	}
	var head struct{ Version int }
	if data.Unmarshal(text, &head) == nil && head.Version > formatVersion {
		return &UnreadableError{Where: p.area.Locate(name), Newer: head.Version}
	}
	var e envelope
	if data.Unmarshal(text, &e) != nil || e.Version < 1 || e.Sum != data.Digest(e.Data) ||
		data.Unmarshal([]byte(data.Text(e.Data)), into) != nil {
		return &UnreadableError{Where: p.area.Locate(name)}
	}
	return nil
}

func (p Place) write(ctx context.Context, name string, content any, encryption graph.ServerSideEncryption) error {
	text, err := seal(content)
	if err != nil {
		return err
	}
	return p.area.Put(ctx, name, text, encryption)
}
