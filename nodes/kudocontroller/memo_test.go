package kudocontroller

import (
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

func TestAVersion1MemoOpens(t *testing.T) {
	const released = `{"version":1,"cluster":{"uid":"u1","name":"the current context","server":"https://blue"},` +
		`"namespaces":["new","old"]}`
	recorded, err := New(nil).(*driver).Read(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(released)}})
	if err != nil {
		t.Fatal(err)
	}
	inventory := recorded.inventory()
	for _, ref := range append(installationIn("new").refs(), installationIn("old").refs()...) {
		if !lists(inventory, ref) {
			t.Errorf("the inventory lacks %s", ref)
		}
	}
	if len(inventory) != 13 || recorded.Cluster.UID != "u1" {
		t.Errorf("it reads as cluster %q with %v", recorded.Cluster.UID, inventory)
	}
}
