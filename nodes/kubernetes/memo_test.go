package kubernetes

import (
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestAVersion1MemoOpens(t *testing.T) {
	const released = `{"version":1,"cluster":{"uid":"u1","name":"the current context","server":"https://blue"},` +
		`"objects":[{"apiVersion":"v1","kind":"Secret","namespace":"n","name":"s","digest":"d",` +
		`"secret":[["data","key"]]}]}`
	recorded, err := New(nil).(driver).Read(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(released)}})
	if err != nil {
		t.Fatal(err)
	}
	if got := data.Text(recorded); got != released {
		t.Errorf("it reads as %s", got)
	}
}
