package data

import (
	"encoding/json"
	"fmt"

	"github.com/orchestrate/orchestrate/nodes"
)

// ReadMemo decodes a node's memo, if it has one. The memo's field "version" is
// read first, since a format after the newest known one may have any other shape.
func ReadMemo(req *nodes.Request, newest int, into any) error {
	if req.Prior == nil || len(req.Prior.Memo) == 0 {
		return nil
	}
	var format struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(req.Prior.Memo, &format)
	if format.Version > newest {
		return nodes.Refuse(nil, "its record has format %d, from a newer orchestrate: upgrade this one", format.Version)
	}
	if err == nil {
		err = json.Unmarshal(req.Prior.Memo, into)
	}
	if err != nil {
		return fmt.Errorf("reading the node's record: %w", err)
	}
	return nil
}
