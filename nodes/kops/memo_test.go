package kops

import (
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

func TestAReleasedMemoLosesNoField(t *testing.T) {
	const released = `{"version":1,"name":"a.k8s.local","stateStore":"s3://b","target":"direct","stage":"running",` +
		`"deleting":true,"authority":"ca","kubernetes":"1.34.3","cluster":{"spec":{"kubelet":{}}},` +
		`"groups":{"nodes":{}},"key":true,"intent":"digest","ids":{"vpc":"vpc-1"}}`
	n, err := decode(&nodes.Request{Prior: &nodes.Prior{Memo: []byte(released)}})
	if err != nil {
		t.Fatal(err)
	}
	if again, err := n.memo.encode(); err != nil || string(again) != released {
		t.Errorf("got %s, %v", again, err)
	}
}
