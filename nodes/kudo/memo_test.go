package kudo

import (
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestAVersion1MemoOpens(t *testing.T) {
	const released = `{"version":1,"cluster":{"uid":"u1","name":"the current context","server":"https://blue"},` +
		`"namespace":"n","name":"db","unnamed":true,"uid":"u2","operator":"store","operatorVersion":"store-1.0.0",` +
		`"digest":"d","runs":[{"instance":"db","plan":"deploy","uid":"u3"}],"hasChildren":true,"children":["db-1"]}`
	recorded, err := New(nil).(*driver).Read(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(released)}})
	if err != nil {
		t.Fatal(err)
	}
	if got := data.Text(recorded); got != released {
		t.Errorf("it reads as %s", got)
	}
}
