package helm

import (
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestAVersion1MemoOpens(t *testing.T) {
	const released = `{"version":1,"cluster":{"uid":"u1","name":"the current context","server":"https://blue"},` +
		`"name":"app","namespace":"n","pin":{"source":"s","version":"1.0.0","sha256":"f"},"applied":"a",` +
		`"objects":[{"apiVersion":"batch/v1","kind":"Job","namespace":"n","name":"j","digest":"d","expires":true}]}`
	recorded, err := New(nil).(driver).Read(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(released)}})
	if err != nil {
		t.Fatal(err)
	}
	if got := data.Text(recorded); got != released {
		t.Errorf("it reads as %s", got)
	}
}
