package main

import (
	"reflect"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/test/sandbox"
)

func TestLayeredNodesNeedThreeOfTheLayerAbove(t *testing.T) {
	g := newGraph("layered", 50)
	if !reflect.DeepEqual(g, newGraph("layered", 50)) {
		t.Error("two runs get different graphs")
	}
	for i, needs := range g {
		distinct := map[int]bool{}
		for _, upstream := range needs {
			distinct[upstream] = true
			if upstream/5 != i/5-1 {
				t.Errorf("node %d needs %d", i, upstream)
			}
		}
		if len(distinct) != min(i/5, 1)*3 {
			t.Errorf("node %d needs %v", i, needs)
		}
	}
}

func TestAnEdgeIsTimedFromTheWriteThatCompletedThePlan(t *testing.T) {
	at := func(ms int) time.Time { return time.Unix(1, 0).Add(time.Duration(ms) * time.Millisecond) }
	status := func(ms, code int) sandbox.Request {
		return sandbox.Request{Time: at(ms), Verb: "update", Resource: "instances/status", Name: "a", Code: code}
	}
	request, write, err := edgeDelays([]sandbox.Request{
		{Time: at(0), User: kudoUser, Verb: "get", Namespace: "b"},
		status(10, 200), status(20, 200), status(22, 409),
		{Time: at(26), User: kudoUser, Verb: "list", Namespace: "a"},
		status(30, 200),
		{Time: at(35), User: kudoUser, Verb: "get", Namespace: "b"},
		{Time: at(50), User: kudoUser, Verb: "create", Namespace: "b"},
	}, "a", "b", at(25))
	if err != nil || request != 15*time.Millisecond || write != 30*time.Millisecond {
		t.Errorf("got %v, %v, %v", request, write, err)
	}
}
